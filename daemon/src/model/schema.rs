//! Adapts a tool's schema to what a provider accepts, since one that it refuses fails the whole
//! request. The result is only ever looser: arguments are checked against the original.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use swb_protocol::{Json, Object};

use super::ToolSpec;
use super::provider::Provider;
use crate::config::Model;

const MAX_DEPTH: usize = 64;
/// The most that references may add to one schema, in bytes.
const MAX_INLINED: usize = 128 << 10;
/// How many references deep to go, each tried when the one before gave too much.
const REACHES: [usize; 3] = [16, 3, 1];
/// llama.cpp writes a bound out as that many repetitions, and refuses a grammar with too many.
const MAX_REPETITIONS: f64 = 1000.0;

/// A part of a schema with none of these needs no change, except for Gemini.
const SUSPECT: [&str; 11] = [
    "$ref",
    "$defs",
    "definitions",
    "\"pattern\"",
    "\"array\"",
    "\"items\"",
    "Length\"",
    "Items\"",
    "true",
    "false",
    "null",
];
const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// The keywords that hold a schema or a list of them, and those that hold schemas by name.
const NESTED: [&str; 14] = [
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "items",
    "prefixItems",
    "contains",
    "propertyNames",
    "additionalProperties",
    "additionalItems",
    "unevaluatedProperties",
];
const NAMED: [&str; 3] = ["properties", "patternProperties", "dependentSchemas"];
const GEMINI_KEYWORDS: [&str; 17] = [
    "type",
    "title",
    "description",
    "nullable",
    "enum",
    "default",
    "properties",
    "required",
    "items",
    "anyOf",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
    "pattern",
];

/// `tool` with its schema adapted for the model's provider, or why it is unusable.
pub fn fit(model: &Model, tool: ToolSpec) -> Result<ToolSpec, String> {
    // Routers pass schemas on to Gemini as they are.
    let provider =
        if model.model.contains("gemini") { Provider::Gemini } else { Provider::of(model) };
    let root = match &tool.parameters {
        schema if schema.is_object() => schema,
        schema if matches!(schema.text(), "null" | "true") => &Json::empty_object(),
        _ => return Err("its input schema is not an object".into()),
    };
    for reach in REACHES {
        let (targets, open) = Default::default();
        let mut adapter = Adapter { provider, root, reach, room: MAX_INLINED, targets, open };
        match adapter.schema(root, 0) {
            Ok(schema) => {
                return Ok(ToolSpec { parameters: as_object(schema.members())?.to_json(), ..tool });
            }
            Err(Stop::Unusable(reason)) => return Err(reason),
            Err(Stop::TooLarge) => {}
        }
    }
    Err("its input schema is too large or too deep once its references are written out".into())
}

enum Stop {
    TooLarge,
    Unusable(String),
}

struct Adapter<'a> {
    provider: Provider,
    root: &'a Json,
    reach: usize,
    room: usize,
    targets: HashMap<String, Json>,
    /// The references that are being written out.
    open: Vec<String>,
}

impl Adapter<'_> {
    /// Adapts a schema, or each of a list.
    fn schema(&mut self, schema: &Json, depth: usize) -> Result<Json, Stop> {
        let text = schema.text();
        if self.provider != Provider::Gemini && !SUSPECT.iter().any(|word| text.contains(word)) {
            return Ok(schema.clone());
        } else if depth > MAX_DEPTH {
            return Err(Stop::TooLarge);
        } else if text == "true" {
            // Ollama and llama.cpp know only the long way to say "anything".
            return Ok(Json::empty_object());
        } else if let Ok(list) = schema.parse::<Vec<Json>>() {
            let list = list.iter().map(|schema| self.schema(schema, depth + 1));
            return Ok(Json::of(&list.collect::<Result<Vec<_>, _>>()?));
        }
        let Ok(members) = schema.parse::<Object>() else { return Ok(schema.clone()) };
        let mut adapted = match members.read::<String>("$ref") {
            Some(reference) => self.inline(reference, depth)?,
            None => Object::default(),
        };
        for (key, value) in members.iter() {
            match key {
                "$ref" | "$defs" | "definitions" => {}
                "additionalProperties" if !value.is_object() => adapted.set(key, value),
                _ if NESTED.contains(&key) => adapted.set(key, &self.schema(value, depth + 1)?),
                _ if NAMED.contains(&key) => {
                    let mut named: Object = adapted.read(key).unwrap_or_default();
                    for (name, schema) in value.members().iter() {
                        named.set(name, &self.schema(schema, depth + 1)?);
                    }
                    adapted.set(key, &named);
                }
                _ => adapted.set(key, value),
            }
        }
        modernise(&mut adapted);
        match self.provider {
            Provider::Gemini if depth == 0 => {
                adapted = for_gemini(as_object(adapted).map_err(Stop::Unusable)?)
            }
            Provider::Gemini => adapted = for_gemini(adapted),
            Provider::Other => for_grammars(&mut adapted),
            _ => {}
        }
        // OpenAI and Gemini refuse an array that does not say what it holds.
        if types(&adapted).contains(&"array") && adapted.get("items").is_none() {
            adapted.set("items", &Object::default());
        }
        Ok(adapted.to_json())
    }

    /// What `reference` points to. In a cycle or out of reach, that is its type alone.
    fn inline(&mut self, reference: String, depth: usize) -> Result<Object, Stop> {
        if !self.targets.contains_key(&reference) {
            let target = resolve(self.root, &reference).ok_or_else(|| {
                Stop::Unusable(format!(
                    "its input schema refers to {reference:?}, which is not in it"
                ))
            })?;
            self.targets.insert(reference.clone(), target);
        }
        let target = self.targets[&reference].clone();
        if self.open.len() == self.reach || self.open.contains(&reference) {
            let mut outline = target.members();
            outline.retain(|key| key == "type");
            return Ok(outline);
        }
        self.room = self.room.checked_sub(target.text().len()).ok_or(Stop::TooLarge)?;
        self.open.push(reference);
        // A root that is a reference stays the root.
        let inlined = self.schema(&target, if depth == 0 { 0 } else { depth + 1 })?;
        self.open.pop();
        Ok(inlined.members())
    }
}

fn resolve(root: &Json, reference: &str) -> Option<Json> {
    let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    let mut steps = pointer.split('/');
    steps.next().filter(|anchor| anchor.is_empty())?;
    steps.try_fold(root.clone(), |json, step| match json.is_object() {
        true => json.members().remove(&step.replace("~1", "/").replace("~0", "~")),
        false => json.parse::<Vec<Json>>().ok()?.into_iter().nth(step.parse().ok()?),
    })
}

fn types(schema: &Object) -> Vec<&str> {
    schema.read("type").map(|one| vec![one]).or_else(|| schema.read("type")).unwrap_or_default()
}

/// Every provider wants the root to be an object with `properties`, and no union.
fn as_object(root: Object) -> Result<Object, String> {
    if !may_be_object(&root) {
        return Err("its input schema does not describe an object".into());
    }
    let mut root = merged(root, 0).with("type", "object");
    root.retain(|key| !matches!(key, "enum" | "const" | "not"));
    if !root.get("properties").is_some_and(Json::is_object) {
        root.set("properties", &Object::default());
    }
    if root.read::<Vec<String>>("required").is_none() {
        root.remove("required");
    }
    Ok(root)
}

fn may_be_object(schema: &Object) -> bool {
    let types = types(schema);
    types.is_empty() || types.contains(&"object")
}

/// One object with the properties of all branches. It requires what every valid value has.
fn merged(mut schema: Object, depth: usize) -> Object {
    let required = |schema: &Object| schema.read::<Vec<String>>("required").unwrap_or_default();
    for union in UNIONS {
        let Some(branches) = schema.remove(union).filter(|_| depth < MAX_DEPTH) else { continue };
        let branches = branches.parse::<Vec<Json>>().unwrap_or_default();
        let branches = branches.iter().map(Json::members).filter(may_be_object);
        let branches: Vec<_> = branches.map(|branch| merged(branch, depth + 1)).collect();

        let mut forms = indexmap::IndexMap::<String, Vec<Json>>::new();
        for part in [&schema].into_iter().chain(&branches) {
            for (name, form) in part.read::<Object>("properties").unwrap_or_default().iter() {
                let known = forms.entry(name.into()).or_default();
                if !known.contains(form) {
                    known.push(form.clone());
                }
            }
        }
        let mut properties = Object::default();
        for (name, forms) in forms {
            match &forms[..] {
                [only] => properties.set(&name, only),
                _ => properties.set(&name, &Object::default().with("anyOf", &forms)),
            }
        }
        let lists: Vec<_> = branches.iter().map(required).collect();
        let always =
            |name: &&String| union == "allOf" || lists.iter().all(|list| list.contains(name));
        let mut names: indexmap::IndexSet<_> = required(&schema).into_iter().collect();
        names.extend(lists.iter().flatten().filter(always).cloned());
        schema = schema.with("properties", &properties).with("required", &names);
    }
    schema
}

/// Rewrites the forms of older drafts, which providers that check against 2020-12 refuse.
fn modernise(schema: &mut Object) {
    let mut is_tuple = false;
    if let Some(mut kinds) = schema.read::<Vec<Json>>("items") {
        is_tuple = true;
        describe(schema, &format!("In this order: {}", Json::of(&kinds)));
        kinds.extend(schema.remove("additionalItems").filter(Json::is_object));
        kinds.dedup();
        match &kinds[..] {
            [] => drop(schema.remove("items")),
            [only] => schema.set("items", only),
            _ => schema.set("items", &Object::default().with("anyOf", &kinds)),
        }
    }
    if is_tuple && types(schema).is_empty() {
        schema.set("type", "array");
    }
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(is_exclusive) = schema.read::<bool>(flag) else { continue };
        schema.remove(flag);
        if is_exclusive && let Some(limit) = schema.remove(bound) {
            schema.insert(flag, limit);
        }
    }
    if schema.read::<bool>("required").is_some() {
        schema.remove("required");
    }
    let is_void = |(key, value): &(&str, &Json)| {
        value.text() == "null" && !matches!(*key, "default" | "const")
    };
    let void: Vec<String> = schema.iter().filter(is_void).map(|(key, _)| key.to_owned()).collect();
    schema.retain(|key| !void.iter().any(|it| it == key));
}

/// An unknown host may be llama.cpp, which compiles schemas into a grammar.
fn for_grammars(schema: &mut Object) {
    if let Some(pattern) = schema.read::<String>("pattern") {
        let beyond = ["(?", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\b", r"\p"];
        let anchored = pattern.starts_with('^') && pattern.ends_with('$');
        if !anchored || beyond.iter().any(|syntax| pattern.contains(syntax)) {
            schema.remove("pattern");
            describe(schema, &format!("Must match the pattern {pattern}"));
        }
    }
    for bound in ["minLength", "maxLength", "minItems", "maxItems"] {
        if schema.read::<f64>(bound).is_some_and(|count| count > MAX_REPETITIONS) {
            schema.remove(bound);
        }
    }
}

/// Gemini takes a subset of OpenAPI's schemas, and refuses any keyword outside it.
fn for_gemini(mut schema: Object) -> Object {
    if let Some(branches) = schema.remove("oneOf") {
        schema.set("anyOf", &branches);
    }
    if let Some([mut only]) = schema.read::<[Object; 1]>("allOf") {
        only.extend(schema);
        schema = only;
    }
    if let Some(value) = schema.remove("const") {
        schema.set("enum", &[value]);
    }
    if let Some(values) =
        schema.get("enum").filter(|it| it.parse::<Vec<String>>().is_err()).cloned()
    {
        schema.remove("enum");
        describe(&mut schema, &format!("One of {values}"));
    }
    if let Some(mut types) = schema.read::<Vec<String>>("type") {
        if types.extract_if(.., |kind| kind == "null").count() > 0 {
            schema.set("nullable", &true);
        }
        match &types[..] {
            [only] => schema.set("type", only),
            _ => drop(schema.remove("type")),
        }
    }
    let kind: Option<String> = schema.read("type");
    if kind.as_ref().is_some_and(|kind| kind != "object") {
        schema.retain(|key| !matches!(key, "properties" | "required"));
    } else if schema.get("properties").is_some() {
        schema.set("type", "object");
    }
    if kind.is_some_and(|kind| kind != "array") || !schema.get("items").is_some_and(Json::is_object)
    {
        schema.remove("items");
    }
    if let Some(mut required) = schema.read::<Vec<String>>("required") {
        let properties: Object = schema.read("properties").unwrap_or_default();
        required.retain(|name| properties.get(name).is_some());
        schema.set("required", &required);
    }
    schema.retain(|key| GEMINI_KEYWORDS.contains(&key));
    schema
}

/// Tells the model in words of a rule that its provider cannot be given.
fn describe(schema: &mut Object, rule: &str) {
    let description: String = schema.read("description").unwrap_or_default();
    schema.set("description", format!("{description}\n{rule}").trim_start());
}
