//! What a JSON Schema says about a value's type, and the one-line signatures made from that.

use serde_json::Value;

use crate::upstream::Item;

const PURPOSE_BYTES: usize = 240;
/// References and unions are followed this deep, which also ends a cycle.
const DEPTH: usize = 4;
/// No more branches than this are read from one union.
const BRANCHES: usize = 8;

/// For example `add(a: integer, b?: integer)`.
pub fn of_tool(name: &str, schema: &Value) -> String {
    let required = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let parameters: Vec<String> = properties
        .map(|(key, property)| {
            let is_required = required.iter().any(|name| name == key);
            let optional = if is_required && property.get("default").is_none() { "" } else { "?" };
            format!("{key}{optional}: {}", type_name(schema, property, true))
        })
        .collect();
    format!("{name}({})", parameters.join(", "))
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
    collect(root, schema, DEPTH, &mut found);
    found
}

/// The JSON types that one plain schema allows. None means any.
pub fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ => choices(schema).iter().map(type_of).collect(),
    }
}

fn collect<'a>(root: &'a Value, schema: &'a Value, depth: usize, found: &mut Vec<&'a Value>) {
    let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    let union = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
    match (target, union) {
        _ if depth == 0 || schema.get("type").is_some() => found.push(schema),
        (Some(target), _) => collect(root, target, depth - 1, found),
        (_, Some(union)) => {
            for branch in union.iter().take(BRANCHES) {
                collect(root, branch, depth - 1, found);
            }
        }
        _ => found.push(schema),
    }
}

fn type_name(root: &Value, schema: &Value, with_items: bool) -> String {
    let mut names: Vec<String> = Vec::new();
    for branch in branches(root, schema) {
        let choices = choices(branch);
        if (1..=BRANCHES).contains(&choices.len()) {
            names.extend(choices.iter().map(Value::to_string));
            continue;
        }
        names.extend(types(branch).into_iter().map(|name| match name {
            "array" if with_items => match type_name(root, &branch["items"], false) {
                item if item.contains('|') => format!("({item})[]"),
                item => format!("{item}[]"),
            },
            name => name.to_owned(),
        }));
    }
    names.retain(|name| name != "null");
    names.dedup();
    if names.is_empty() { "any".to_owned() } else { names.join("|") }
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
}
