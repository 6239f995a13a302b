//! Lists as hosts get them. An item keeps every member that its server gave it, except where a
//! strict host would reject the whole list for it.

use std::collections::HashSet;

use swb_protocol::{Json, Object};

use super::resources;
use crate::tools::{Item, Kind, Shelf};

pub fn result(shelf: &Shelf, merged: bool, modern: bool) -> Json {
    let render = || {
        let mut seen = HashSet::new();
        let shared: HashSet<&str> = shelf
            .items()
            .map(|(_, item)| item.key.as_str())
            .filter(|key| !seen.insert(*key))
            .collect();
        let items = shelf.items().map(|(server, item)| {
            let mut members = presentable(shelf.kind, item, modern);
            match shelf.kind {
                _ if !merged => {}
                Kind::Tools | Kind::Prompts => {
                    members.set("name", &shelf.names().name(server, &item.key))
                }
                kind if shared.contains(item.key.as_str()) => {
                    members.set(kind.key(), &resources::qualify(server, &item.key));
                }
                _ => {}
            }
            members
        });
        Object::default().with(shelf.kind.member(), &items.collect::<Vec<_>>()).to_json()
    };
    Json::clone(&shelf.rendered(u8::from(merged) << 1 | u8::from(modern), render))
}

pub fn presentable(kind: Kind, item: &Item, modern: bool) -> Object {
    let mut members = item.raw.members();
    // The TypeScript SDK takes an absent member, but not a null one.
    for optional in [
        "title",
        "description",
        "annotations",
        "outputSchema",
        "arguments",
        "mimeType",
        "icons",
        "_meta",
    ] {
        if members.get(optional).is_some_and(|value| value.text() == "null") {
            members.remove(optional);
        }
    }
    match kind {
        Kind::Tools => {
            let input = members.get("inputSchema").map(Json::members).unwrap_or_default();
            if !describes_an_object(&input) {
                members.set("inputSchema", &input.with("type", "object"));
            }
            let output = members.get("outputSchema").map(Json::members);
            if !modern && output.is_some_and(|output| !describes_an_object(&output)) {
                members.remove("outputSchema");
            }
        }
        Kind::Resources | Kind::Templates if members.read::<String>("name").is_none() => {
            members.set("name", &item.key);
        }
        _ => {}
    }
    members
}

fn describes_an_object(schema: &Object) -> bool {
    schema.read("type") == Some("object")
}
