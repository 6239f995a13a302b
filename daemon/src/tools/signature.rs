//! What a JSON Schema says about a value's type, and the one-line signatures made from that.

use std::collections::HashSet;

use serde_json::Value;

use crate::upstream::Item;

const PURPOSE_BYTES: usize = 240;
/// References and unions are followed this deep, which also ends a cycle.
const DEPTH: usize = 4;
/// No more branches than this are read from one union.
const BRANCHES: usize = 8;
/// The steps that finding one value's branches may take. A signature gets as many again for each
/// sixteen parameters, and a type that they do not reach is `any`.
const STEPS: usize = 512;
/// No more than this many of an `enum`'s choices are read for their types.
const CHOICES: usize = 256;

/// How many levels of objects and arrays a signature opens.
const LEVELS: usize = 4;
/// An object with more members than this shows the first of them.
const MEMBERS: usize = 12;
const LONGEST_DEFAULT: usize = 24;

/// For example `add(a: integer, b?: integer = 1)`.
pub fn of_tool(name: &str, schema: &Value) -> String {
    let count = schema["properties"].as_object().map_or(0, |properties| properties.len());
    let mut steps = STEPS + count * STEPS / 16;
    let parameters = members(schema, schema, LEVELS, &mut steps);
    format!("{name}({})", parameters.collect::<Vec<_>>().join(", "))
}

/// A tool in one line for a model that is choosing among many, under the name that it knows.
pub fn summary(name: &str, tool: &Item) -> String {
    let description = tool.description().unwrap_or_default();
    let purpose = description.split_whitespace().collect::<Vec<_>>().join(" ");
    let purpose = &purpose[..purpose.floor_char_boundary(PURPOSE_BYTES)];
    format!("{} - {purpose}", of_tool(name, &tool.schema()))
}

/// The plain schemas that `schema` allows, with local references and unions opened.
pub fn branches<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let mut found = Vec::new();
    let mut steps = STEPS;
    collect(root, schema, DEPTH, &mut steps, &mut found);
    found
}

/// The JSON types that one plain schema allows. None means any.
pub fn types(schema: &Value) -> Vec<&str> {
    let mut types: Vec<&str> = match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().take(BRANCHES).filter_map(Value::as_str).collect(),
        _ => choices(schema).iter().take(CHOICES).map(type_of).collect(),
    };
    types.dedup();
    types
}

fn collect<'a>(
    root: &'a Value,
    schema: &'a Value,
    depth: usize,
    steps: &mut usize,
    found: &mut Vec<&'a Value>,
) {
    let reference = schema["$ref"].as_str();
    if !spend(steps, reference.map_or(0, str::len) + choices(schema).len().min(CHOICES)) {
        return;
    }
    let target = reference.and_then(|path| root.pointer(path.strip_prefix('#')?));
    let union = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
    match (target, union) {
        _ if depth == 0 || schema.get("type").is_some() => found.push(schema),
        (Some(target), _) => collect(root, target, depth - 1, steps, found),
        (_, Some(union)) => {
            for branch in union.iter().take(BRANCHES) {
                collect(root, branch, depth - 1, steps, found);
            }
        }
        _ => found.push(schema),
    }
}

/// Each property of an object. Inside a parameter, one that is a string goes by its key alone.
fn members<'a>(
    root: &'a Value,
    object: &'a Value,
    levels: usize,
    steps: &'a mut usize,
) -> impl Iterator<Item = String> + 'a {
    let required = object["required"].as_array().map(Vec::as_slice).unwrap_or_default();
    spend(steps, if levels < LEVELS { required.len() } else { 0 });
    let required: HashSet<&str> = required.iter().filter_map(Value::as_str).collect();
    object["properties"].as_object().into_iter().flatten().map(move |(key, property)| {
        let default = property.get("default");
        let optional = if required.contains(key.as_str()) && default.is_none() { "" } else { "?" };
        let is_scalar = |it: &&Value| it.is_boolean() || it.is_number() || it.is_string();
        let default = default.filter(is_scalar).map(|it| format!(" = {it}"));
        let default = default.filter(|it| it.len() <= LONGEST_DEFAULT).unwrap_or_default();
        match type_name(root, property, levels, steps) {
            name if name == "string" && levels < LEVELS => format!("{key}{optional}{default}"),
            name => format!("{key}{optional}: {name}{default}"),
        }
    })
}

fn type_name(root: &Value, schema: &Value, levels: usize, steps: &mut usize) -> String {
    let mut branches = Vec::new();
    collect(root, schema, DEPTH, steps, &mut branches);
    let mut names: Vec<String> = Vec::new();
    for branch in branches {
        let choices = choices(branch);
        let own: Vec<String> = if (1..=BRANCHES).contains(&choices.len()) {
            choices.iter().map(Value::to_string).collect()
        } else {
            let name = |name| match name {
                "object"
                    if levels > 0
                        && let Some(all) =
                            branch["properties"].as_object().filter(|it| !it.is_empty()) =>
                {
                    let shown: Vec<_> =
                        members(root, branch, levels - 1, steps).take(MEMBERS).collect();
                    format!(
                        "{{{}{}}}",
                        shown.join(", "),
                        if all.len() > MEMBERS { ", …" } else { "" }
                    )
                }
                "array" if levels > 0 => match type_name(root, &branch["items"], levels - 1, steps)
                {
                    item if item.ends_with('}') && !item.contains("}|") => format!("{item}[]"),
                    item if item.contains('|') => format!("({item})[]"),
                    item => format!("{item}[]"),
                },
                name => name.to_owned(),
            };
            types(branch).into_iter().map(name).collect()
        };
        if !spend(steps, own.iter().map(String::len).sum()) {
            break;
        }
        names.extend(own);
    }
    names.retain(|name| name != "null");
    names.dedup();
    // Some of the branches would read as all of them.
    if names.is_empty() || *steps == 0 { "any".to_owned() } else { names.join("|") }
}

/// Takes a step over `bytes` of text. Returns whether any steps are left.
fn spend(steps: &mut usize, bytes: usize) -> bool {
    *steps = steps.saturating_sub(1 + bytes / 32);
    *steps > 0
}

fn choices(schema: &Value) -> &[Value] {
    let listed = schema["enum"].as_array().map(Vec::as_slice);
    listed.or_else(|| schema.get("const").map(std::slice::from_ref)).unwrap_or_default()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn signatures_read_like_functions() {
        let schema = json!({
            "properties": {
                "id": {"type": "string"},
                "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
                "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}},
                "loop": {"$ref": "#/properties/loop"},
            },
            "required": ["id"],
            "$defs": {"tag": {"enum": ["a", "b"]}},
        });
        let expected = r#"find(id: string, limit?: integer, tags?: ("a"|"b")[], loop?: any)"#;
        assert_eq!(of_tool("find", &schema), expected);
        assert_eq!(of_tool("now", &Value::Null), "now()");
    }

    #[test]
    fn nested_shapes_and_defaults_are_shown_in_short() {
        let strings = json!({"type": "array", "items": {"type": "string"}});
        let properties = json!({"name": {"type": "string"}, "observations": strings});
        let entity = json!({"type": "object", "properties": properties, "required": ["name", "observations"]});
        let schema = json!({"required": ["entities"], "properties": {
            "entities": {"type": "array", "items": entity},
            "limit": {"type": "integer", "default": 10},
        }});
        let expected = "f(entities: {name, observations: string[]}[], limit?: integer = 10)";
        assert_eq!(of_tool("f", &schema), expected);
    }

    #[test]
    fn a_type_that_multiplies_is_not_written_out() {
        let each = |schema: Value| json!({"anyOf": vec![schema; BRANCHES]});
        let wide = json!({"$ref": "#/$defs/wide"});
        let list = json!({"type": "array", "items": wide});
        let schema = json!({
            "properties": {"id": {"type": "string"}, "tree": wide},
            "$defs": {"wide": each(each(each(list)))},
        });
        assert_eq!(of_tool("f", &schema), "f(id?: string, tree?: any)");
    }
}
