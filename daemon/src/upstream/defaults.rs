//! A member that has a default may be absent, even where the schema lists it as required.
//!
//! Playwright's schemas do list such members, and the server takes a call without them.

use std::cell::Cell;

use serde_json::Value;

/// No more schemas than this are read for one value, which also ends a cycle of references.
const MOST_PARTS: usize = 64;
const MOST_STEPS: usize = 200_000;
const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The schema, with no member required that has a default. `None` if that takes too many steps.
pub fn with_defaults_optional(schema: &Value) -> Option<Value> {
    let relaxer = Relaxer { root: schema, steps: Cell::new(0) };
    let mut relaxed = schema.clone();
    relaxer.relax(schema, &[], &mut relaxed);
    relaxer.spend(0).then_some(relaxed)
}

struct Relaxer<'a> {
    root: &'a Value,
    steps: Cell<usize>,
}

impl<'a> Relaxer<'a> {
    /// Edits `copy`, which starts equal to `schema`. The `outer` schemas describe the same value.
    /// `not` and `if` are left alone, since requiring less there would refuse more.
    fn relax(&self, schema: &'a Value, outer: &[&'a Value], copy: &mut Value) {
        let Some(copy) = copy.as_object_mut() else { return };
        let mut same_value = self.parts(schema, &["allOf"]);
        same_value.extend(outer.iter().take(MOST_PARTS));
        for (key, value) in copy.iter_mut() {
            let original = &schema[key];
            let outer = if UNIONS.contains(&key.as_str()) || key == "then" || key == "else" {
                &same_value[..]
            } else {
                &[]
            };
            match (key.as_str(), value) {
                ("required", Value::Array(names)) => {
                    names.retain(|name| !self.has_default(&same_value, name));
                }
                (
                    "properties" | "patternProperties" | "$defs" | "definitions",
                    Value::Object(map),
                ) => {
                    for (name, member) in map {
                        self.relax(&original[name], outer, member);
                    }
                }
                ("allOf" | "anyOf" | "oneOf" | "items" | "prefixItems", Value::Array(items)) => {
                    for (index, item) in items.iter_mut().enumerate() {
                        self.relax(&original[index], outer, item);
                    }
                }
                ("items" | "additionalItems" | "additionalProperties" | "then" | "else", value) => {
                    self.relax(original, outer, value);
                }
                _ => {}
            }
        }
        // Branches that such a member told apart may now both match, which must not be a fault.
        let branches = schema["oneOf"].as_array().into_iter().flatten();
        let overlaps = branches.flat_map(|branch| self.parts(branch, &["allOf"])).any(|part| {
            let scope = [&[part], &same_value[..]].concat();
            part["required"].as_array().into_iter().flatten().any(|n| self.has_default(&scope, n))
        });
        if overlaps
            && !copy.contains_key("anyOf")
            && let Some(branches) = copy.remove("oneOf")
        {
            copy.insert("anyOf".into(), branches);
        }
    }

    fn has_default(&self, schemas: &[&'a Value], name: &Value) -> bool {
        if !self.spend(schemas.len() * (1 + name.as_str().map_or(0, str::len) / 64)) {
            return false;
        }
        let members = schemas.iter().filter_map(|schema| schema["properties"].get(name.as_str()?));
        members
            .flat_map(|member| self.parts(member, &UNIONS))
            .any(|part| part.get("default").is_some())
    }

    /// The schema, with those that it reaches through `$ref` and the lists under `keys`.
    fn parts(&self, schema: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
        let mut found = vec![schema];
        let mut next = 0;
        while let Some(&part) = found.get(next)
            && self.spend(1 + part["$ref"].as_str().map_or(0, str::len) / 16)
        {
            let target =
                part["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?));
            let listed = keys.iter().filter_map(|key| part[key].as_array()).flatten();
            found.extend(target.into_iter().chain(listed).take(MOST_PARTS - found.len()));
            next += 1;
        }
        found
    }

    /// Whether the walk may go on.
    fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get().saturating_add(steps));
        self.steps.get() <= MOST_STEPS
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_member_with_a_default_may_be_absent_at_any_depth() {
        let properties = json!({"scale": {"$ref": "#/$defs/scale"}, "name": {"type": "string"}});
        let required = json!(["scale", "name"]);
        let shot = json!({"properties": properties, "required": required});
        let scale = json!({"enum": ["css", "device"], "default": "css"});
        let reference = json!({"$ref": "#/$defs/shot"});
        let plain: fn(Value) -> Value = |value| value;
        for (member, wrap) in [
            (shot.clone(), plain),
            (reference.clone(), plain),
            (json!({"anyOf": [shot, {"type": "null"}]}), plain),
            (json!({"oneOf": [reference, {"type": "null"}]}), plain),
            (json!({"allOf": [{"properties": properties}, {"required": required}]}), plain),
            (json!({"items": shot}), |value| json!([value])),
            (json!({"additionalProperties": shot}), |value| json!({"any": value})),
        ] {
            let schema =
                json!({"properties": {"a": member}, "$defs": {"shot": shot, "scale": scale}});
            let schema = with_defaults_optional(&schema).unwrap();
            let passes = |value| jsonschema::is_valid(&schema, &json!({"a": wrap(value)}));
            assert!(passes(json!({"name": "n"})), "{member}");
            assert!(!passes(json!({"scale": "css"})), "{member}");
            assert!(!passes(json!({"name": "n", "scale": "huge"})), "{member}");
        }
    }

    #[test]
    fn nothing_that_passed_is_refused() {
        let kind = |name: &str| json!({"properties": {name: {"default": 1}}, "required": [name]});
        for schema in [json!({"oneOf": [kind("a"), kind("b")]}), json!({"not": kind("b")})] {
            assert!(jsonschema::is_valid(
                &with_defaults_optional(&schema).unwrap(),
                &json!({"a": 1})
            ));
        }
    }
}
