//! Bounds what a schema check would cost, before it is begun.
//!
//! The validator cannot be stopped, and explains a fault under a recursive union at a cost that is
//! exponential in its depth. So the bound counts every subschema that could apply to each value.
//! A unit of work is about what reading one byte costs.

use std::collections::HashSet;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The most work for one check: some milliseconds, and some tens of megabytes if all of it fails.
pub const MOST_WORK: usize = 2 << 20;
/// The most times that a pattern with a look-around or a back-reference may backtrack.
pub const BACKTRACKS: usize = 1000;
const MOST_PATTERNS: usize = 64;
/// For all of a schema's patterns together, as [`states`] counts them.
const MOST_STATES: usize = 32 << 10;
/// Subschemas are followed this deep, which also ends a cycle of references.
const MOST_DEPTH: usize = 128;
/// The work for one JSON value, apart from its text.
const VALUE: usize = 16;

/// A schema reduced to which subschema applies to what. The first node is the root.
#[derive(Debug)]
pub struct CostModel(Vec<Node>);

#[derive(Debug, Default)]
struct Node {
    /// The work for its own keywords, whatever the value.
    weight: usize,
    /// The work of its patterns for each byte of a string or a key.
    per_byte: usize,
    /// Whether it compares whole items with each other.
    compares: bool,
    /// Whether it runs its subschemas a second time, to learn what they evaluated.
    repeats: bool,
    on_same: Vec<usize>,
    on_keys: Vec<usize>,
    /// For every member or item, since which of them apply is not worth working out.
    on_children: Vec<usize>,
    on_member: HashMap<String, usize>,
}

impl CostModel {
    /// `None` if the schema costs too much to compile, or has a reference that is not a plain
    /// pointer into itself.
    pub fn of(root: &Value) -> Option<Self> {
        let mut builder = Builder::new(root);
        builder.number(root, 0, 1);
        let mut nodes = Vec::new();
        while let Some(&found) = builder.found.get(nodes.len()) {
            nodes.push(builder.node(found)?);
        }
        let model = Self(nodes);
        // Such a node is compiled together with all that it reaches.
        for at in (0..model.0.len()).filter(|&at| model.0[at].repeats) {
            model.visit(at, &Value::Null, 0, 0, &mut builder.work)?;
        }
        let all_states =
            builder.patterns.iter().map(|it| states(it)).fold(0, usize::saturating_add);
        let has_few_patterns = builder.patterns.len() <= MOST_PATTERNS && all_states <= MOST_STATES;
        // Under an inner `$id`, a pointer starts from there.
        (has_few_patterns && !(builder.has_inner_id && builder.has_reference)).then_some(model)
    }

    /// Whether checking `value` takes no more than `work`. Finding out takes less.
    pub fn allows(&self, value: &Value, mut work: usize) -> bool {
        self.visit(0, value, 0, 0, &mut work).is_some()
    }

    /// `path` is the length of the value's path, which each fault holds a copy of.
    fn visit(
        &self,
        at: usize,
        value: &Value,
        path: usize,
        depth: usize,
        work: &mut usize,
    ) -> Option<()> {
        let node = &self.0[at];
        let text = |text: &str| {
            (text.len() / VALUE).saturating_add(text.len().saturating_mul(node.per_byte))
        };
        let depth = Some(depth + 1).filter(|depth| *depth <= MOST_DEPTH)?;
        spend(work, node.weight.saturating_mul(1 + path / 128 + depth / 16))?;
        for _ in 0..=usize::from(node.repeats) {
            for &next in &node.on_same {
                self.visit(next, value, path, depth, work)?;
            }
            match value {
                Value::String(string) => spend(work, text(string))?,
                Value::Array(items) => {
                    spend(work, if node.compares { size(value) } else { items.len() })?;
                    for &next in &node.on_children {
                        for item in items {
                            self.visit(next, item, path + 8, depth, work)?;
                        }
                    }
                }
                Value::Object(members) => {
                    for (key, member) in members {
                        spend(work, text(key).saturating_add(VALUE + key.len()))?;
                        for &next in node.on_children.iter().chain(node.on_member.get(key)) {
                            self.visit(next, member, path + key.len(), depth, work)?;
                        }
                        for &next in &node.on_keys {
                            self.visit(next, &key.as_str().into(), path, depth, work)?;
                        }
                    }
                }
                _ => {}
            }
        }
        Some(())
    }
}

/// A subschema, the length of its path, and how many times it may be compiled.
type Found<'a> = (&'a Value, usize, usize);

struct Builder<'a> {
    root: &'a Value,
    work: usize,
    found: Vec<Found<'a>>,
    numbers: HashMap<*const Value, usize>,
    patterns: HashSet<&'a str>,
    has_reference: bool,
    has_inner_id: bool,
}

impl<'a> Builder<'a> {
    fn new(root: &'a Value) -> Self {
        Self {
            root,
            work: MOST_WORK * 8,
            found: Vec::new(),
            numbers: HashMap::default(),
            patterns: HashSet::new(),
            has_reference: false,
            has_inner_id: false,
        }
    }

    fn number(&mut self, schema: &'a Value, path: usize, copies: usize) -> usize {
        *self.numbers.entry(schema).or_insert_with(|| {
            self.found.push((schema, path, copies));
            self.found.len() - 1
        })
    }

    fn node(&mut self, (schema, path, copies): Found<'a>) -> Option<Node> {
        let repeats =
            ["unevaluatedProperties", "unevaluatedItems"].iter().any(|key| !schema[key].is_null());
        let copies = copies.saturating_mul(1 + usize::from(repeats));
        let mut node = Node { weight: VALUE, repeats, ..Node::default() };
        for (key, value) in schema.as_object().into_iter().flatten() {
            let path = path + key.len();
            spend(&mut self.work, (path + VALUE).saturating_mul(copies))?;
            let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let listed = listed.iter();
            let named = value.as_object().into_iter().flatten();
            match key.as_str() {
                "$dynamicRef" | "$recursiveRef" => return None,
                "$ref" => {
                    let pointer = value.as_str()?.strip_prefix('#')?;
                    let target =
                        self.root.pointer(&percent_decode_str(pointer).decode_utf8().ok()?)?;
                    self.has_reference = true;
                    node.on_same.push(self.number(target, pointer.len(), 1));
                }
                "$id" | "id" => self.has_inner_id |= !std::ptr::eq(schema, self.root),
                "allOf" | "anyOf" | "oneOf" | "if" | "then" | "else" | "not" => {
                    // The fault for `not` holds a copy of its schema.
                    node.weight += if key == "not" { size(value) } else { 0 };
                    node.on_same.extend(listed.map(|it| self.number(it, path, copies)));
                }
                "items"
                | "prefixItems"
                | "additionalItems"
                | "contains"
                | "unevaluatedItems"
                | "additionalProperties"
                | "unevaluatedProperties" => {
                    node.on_children.extend(listed.map(|it| self.number(it, path, copies)));
                }
                "propertyNames" => node.on_keys.push(self.number(value, path, copies)),
                "properties" | "patternProperties" | "dependentSchemas" | "dependencies"
                | "$defs" | "definitions" => {
                    for (name, member) in named {
                        let number = self.number(member, path + name.len(), copies);
                        match key.as_str() {
                            "properties" => {
                                node.weight += 1 + name.len() / VALUE;
                                node.on_member.insert(name.clone(), number);
                            }
                            "patternProperties" => {
                                self.add_pattern(&mut node, name);
                                node.on_children.push(number);
                            }
                            "$defs" | "definitions" => {}
                            _ if member.is_array() => node.weight += size(member),
                            _ => node.on_same.push(number),
                        }
                    }
                }
                "pattern" => self.add_pattern(&mut node, value.as_str()?),
                "uniqueItems" => node.compares = true,
                "contentMediaType" | "contentEncoding" => node.per_byte += 1,
                "title" | "description" | "default" | "examples" | "$schema" | "$comment" => {}
                _ => node.weight += size(value),
            }
        }
        spend(&mut self.work, (path + node.weight).saturating_mul(copies))?;
        Some(node)
    }

    fn add_pattern(&mut self, node: &mut Node, pattern: &'a str) {
        let mut escapes = pattern.split('\\').skip(1);
        let backtracks = ["(?=", "(?!", "(?<", "(?>"].iter().any(|group| pattern.contains(group))
            || escapes.any(|rest| rest.starts_with(|c| "123456789kbB".contains(c)));
        node.weight += pattern.len();
        node.per_byte += 1 + states(pattern).min(MOST_STATES) / 8;
        node.per_byte += if backtracks { BACKTRACKS / 4 } else { 0 };
        self.patterns.insert(pattern);
    }
}

/// About how large a pattern is once its counted repetitions are written out.
fn states(pattern: &str) -> usize {
    let mut states = pattern.len();
    for (at, _) in pattern.match_indices('{') {
        let bounds = pattern[at + 1..].split(|c: char| !c.is_ascii_digit() && c != ',').next();
        let counts = bounds.unwrap_or_default().split(',').filter_map(|it| it.parse().ok());
        let count: usize = counts.max().unwrap_or(1);
        // Groups that follow each other add up, so only one inside another could multiply.
        let group = pattern[..at].strip_suffix(')').map(last_group);
        states = match group {
            Some(group) if group.contains('{') => states.saturating_mul(count.max(1)),
            Some(group) => states.saturating_add(group.len().saturating_mul(count)),
            None => states.saturating_add(count),
        };
        if states > MOST_STATES {
            break;
        }
    }
    states
}

/// The inside of the group that is still open at the end of `pattern`.
fn last_group(pattern: &str) -> &str {
    let mut open = 1;
    let start = pattern.bytes().rposition(|byte| {
        open += i32::from(byte == b')') - i32::from(byte == b'(');
        open == 0
    });
    &pattern[start.unwrap_or(0)..]
}

fn size(value: &Value) -> usize {
    VALUE
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(members) => members.iter().map(|(key, it)| key.len() + size(it)).sum(),
            _ => 0,
        }
}

fn spend(work: &mut usize, cost: usize) -> Option<()> {
    *work = work.checked_sub(cost)?;
    Some(())
}
