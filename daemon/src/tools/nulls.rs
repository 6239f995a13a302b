//! Some models write null for each optional parameter that they do not want. Such a member is left
//! out, unless its schema allows null.

use std::sync::Arc;

use serde_json::Value;
use swb_protocol::{Json, Object};

use super::signature::{branches, types};
use crate::blocking::{self, ANY_SIZE};
use crate::upstream::Item;

const MOST_BRANCHES: usize = 64;
const DEEPEST: usize = 32;

pub async fn without_needless_nulls(tool: &Arc<Item>, arguments: Json) -> Json {
    if !arguments.text().contains("null") {
        return arguments;
    }
    let tool = Arc::clone(tool);
    let prune = move || {
        let schema = tool.schema();
        pruned(&schema, &[&schema], arguments, DEEPEST)
    };
    blocking::compute(ANY_SIZE, prune).await
}

/// `given` must fit one of `schemas`.
fn pruned(root: &Value, schemas: &[&Value], given: Json, depth: usize) -> Json {
    if depth == 0 || schemas.is_empty() || !given.text().contains("null") {
        return given;
    }
    let plain = open(root, schemas);
    if let Ok(items) = given.parse::<Vec<Json>>() {
        let prune = |(at, item): (usize, Json)| {
            let inner = plain
                .iter()
                .copied()
                .filter_map(|it| it["prefixItems"].get(at).or(it.get("items")));
            pruned(root, &inner.collect::<Vec<_>>(), item, depth - 1)
        };
        return Json::of(&items.into_iter().enumerate().map(prune).collect::<Vec<_>>());
    }
    let Ok(members) = given.parse::<Object>() else { return given };
    let mut kept = Object::default();
    for (key, member) in members.iter() {
        let declaring = || plain.iter().copied().filter(|it| it["properties"].get(key).is_some());
        let mut inner: Vec<_> = declaring().map(|it| &it["properties"][key]).collect();
        let is_required = |it: &Value| {
            it["required"].as_array().is_some_and(|all| all.iter().any(|name| name == key))
                && it["properties"][key].get("default").is_none()
        };
        if member.text() == "null"
            && !declaring().all(is_required)
            && !open(root, &inner).into_iter().any(allows_null)
        {
            continue;
        }
        if inner.is_empty() {
            inner.extend(plain.iter().copied().filter_map(|it| it.get("additionalProperties")));
        }
        kept.insert(key, pruned(root, &inner, member.clone(), depth - 1));
    }
    kept.to_json()
}

fn open<'a>(root: &'a Value, schemas: &[&'a Value]) -> Vec<&'a Value> {
    schemas.iter().flat_map(|it| branches(root, it)).take(MOST_BRANCHES).collect()
}

fn allows_null(schema: &Value) -> bool {
    let types = types(schema);
    types.contains(&"null")
        || schema["nullable"] == true
        || types.is_empty() && schema.get("properties").is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_null_goes_at_any_depth_unless_it_is_allowed_or_required() {
        let row = json!({"type": "object", "required": ["id"], "properties": {
            "id": {"type": "integer"}, "note": {"type": "string"}, "any": {},
            "due": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        }});
        let rows = json!({"type": "array", "items": {"$ref": "#/$defs/row"}});
        let schema =
            json!({"$defs": {"row": row}, "properties": {"rows": rows, "top": {"type": "number"}}});
        let given = r#"{"top":null,"rows":[{"id":null,"note":null,"any":null,"due":null,"n":1.10}],"x":null}"#;
        let sent = pruned(&schema, &[&schema], Json::from_text(given).unwrap(), DEEPEST);
        assert_eq!(
            sent.text(),
            r#"{"rows":[{"id":null,"any":null,"due":null,"n":1.10}],"x":null}"#
        );
    }
}
