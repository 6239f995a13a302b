//! Tool schemas as servers write them, and as providers take them.

use super::*;

const OPENAI: &str = "https://api.openai.com/v1";
const GEMINI: &str = "https://generativelanguage.googleapis.com/v1beta/openai";

fn fitted(url: &str, schema: &Value) -> Result<Value, String> {
    fit(&model(Api::Chat, url), tool("f", schema)).map(|tool| tool.parameters.parse().unwrap())
}

#[test]
fn an_ordinary_schema_keeps_every_byte() {
    let text = r#"{"type":"object","properties":{"z":{"type":"array","items":{"maximum":123456789012345678901234567890}},"pattern":{"default":{"$ref":true}}},"additionalProperties":true}"#;
    let spec = ToolSpec { parameters: Json::from_text(text).unwrap(), ..tool("f", &Value::Null) };
    assert_eq!(fit(&model(Api::Chat, ELSEWHERE), spec).unwrap().parameters.text(), text);
}

#[test]
fn the_root_becomes_one_object() {
    let branch = |kind: &str, key: &str| json!({ "properties": { "kind": { "const": kind }, key: {} }, "required": ["kind", key] });
    let a = branch("a", "x");
    let b = branch("b", "y");
    let both =
        json!({ "kind": { "anyOf": [{ "const": "a" }, { "const": "b" }] }, "x": {}, "y": {} });
    for (schema, properties, required) in [
        (json!(null), json!({}), json!(null)),
        (json!({ "type": "object", "required": null }), json!({}), json!(null)),
        (json!({ "anyOf": [a, b, { "type": "null" }] }), both.clone(), json!(["kind"])),
        (
            json!({ "oneOf": [{ "$ref": "#/$defs/a" }, b], "$defs": { "a": a } }),
            both.clone(),
            json!(["kind"]),
        ),
        (json!({ "allOf": [a, b] }), both, json!(["kind", "x", "y"])),
        (
            json!({ "$ref": "#/definitions/a~1b", "definitions": { "a/b": a } }),
            a["properties"].clone(),
            a["required"].clone(),
        ),
    ] {
        let mut expected = json!({ "type": "object", "properties": properties });
        if !required.is_null() {
            expected["required"] = required;
        }
        assert_eq!(fitted(OPENAI, &schema), Ok(expected), "{schema}");
    }
}

#[test]
fn each_host_gets_the_keywords_that_it_accepts() {
    let in_words = json!({ "description": "Must match the pattern a+" });
    for (url, property, expected) in [
        (OPENAI, json!({ "pattern": "a+" }), json!({ "pattern": "a+" })),
        (OPENAI, json!({ "type": "array" }), json!({ "type": "array", "items": {} })),
        (ELSEWHERE, json!({ "pattern": "a+" }), in_words),
        (ELSEWHERE, json!({ "pattern": "^a+$" }), json!({ "pattern": "^a+$" })),
        (ELSEWHERE, json!({ "minLength": 1, "maxLength": 65536 }), json!({ "minLength": 1 })),
        (ELSEWHERE, json!(true), json!({})),
        (GEMINI, json!({ "const": "a", "$comment": "" }), json!({ "enum": ["a"] })),
        (GEMINI, json!({ "enum": [1, 2] }), json!({ "description": "One of [1,2]" })),
        (
            GEMINI,
            json!({ "type": ["string", "null"], "format": "uri" }),
            json!({ "type": "string", "nullable": true }),
        ),
        (GEMINI, json!({ "oneOf": [{}], "additionalProperties": false }), json!({ "anyOf": [{}] })),
    ] {
        let schema = json!({ "properties": { "p": property } });
        assert_eq!(fitted(url, &schema).unwrap()["properties"]["p"], expected, "{url} {property}");
    }
}

#[test]
fn references_stop_at_a_cycle_and_before_they_explode() {
    let node = json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/node" } } });
    let list = json!({ "properties": { "head": { "$ref": "#/$defs/node", "title": "Head" } }, "$defs": { "node": node } });
    let head = json!({ "type": "object", "properties": { "next": { "type": "object" } }, "title": "Head" });
    assert_eq!(
        fitted(OPENAI, &list),
        Ok(json!({ "type": "object", "properties": { "head": head } }))
    );

    let level = |at: usize| json!({ "anyOf": vec![json!({ "$ref": format!("#/$defs/{}", (at + 1) % 40) }); 4] });
    let bomb =
        json!({ "properties": { "p": level(0) }, "$defs": (0..40).map(level).collect::<Value>() });
    let text = fitted(OPENAI, &bomb).unwrap().to_string();
    assert!(text.len() < 10_000 && !text.contains("$ref"), "{text}");
}

#[test]
fn an_unusable_schema_is_explained() {
    let deep = (0..100).fold(json!({}), |items, _| json!({ "type": "array", "items": items }));
    for (schema, words) in [
        (json!("text"), "not an object"),
        (json!({ "type": "string" }), "does not describe an object"),
        (json!({ "properties": { "p": { "$ref": "#/$defs/gone" } } }), "#/$defs/gone"),
        (json!({ "properties": { "p": { "$ref": "other.json" } } }), "other.json"),
        (json!({ "properties": { "p": deep } }), "too deep"),
    ] {
        assert!(fitted(OPENAI, &schema).unwrap_err().contains(words), "{words}");
    }
}
