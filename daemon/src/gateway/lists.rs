//! Lists as hosts get them. An item keeps every member that its server gave it, except where a
//! strict host would reject the whole list for it.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{Json, Object};

use super::apps::Apps;
use super::uris;
use crate::access::{Audience, View};
use crate::tools::{Item, Kind};
use crate::upstream::TaskSupport;

/// All that a list depends on in the host that asks for it.
#[derive(Clone, Copy)]
pub struct Form {
    pub merged: bool,
    pub modern: bool,
    pub audience: Audience,
}

pub async fn result(view: &Arc<View>, form: Form) -> Json {
    let Form { merged, modern, audience } = form;
    let render = move |view: &View| {
        let apps = Apps::new(view);
        let mut seen = HashSet::new();
        let shared: HashSet<&str> = view
            .shown_to(Audience::Model)
            .map(|offer| offer.item.key.as_str())
            .filter(|key| !seen.insert(*key))
            .collect();
        let items = view.shown_to(audience).map(|offer| {
            let (server, item) = (&*offer.server, &offer.item);
            let mut members = presentable(view.kind, item, modern);
            if let Some(page) = &item.app.page {
                apps.qualify_page(server, page, &mut members);
            }
            match view.kind {
                _ if !merged => {}
                // A host may refuse a page's call of a name that is not in its list.
                Kind::Tools
                    if !offer.is_for(Audience::Model)
                        && apps.server_of_tool(&item.key).is_some() => {}
                Kind::Tools | Kind::Prompts => {
                    members.set("name", &view.names().name(server, &item.key))
                }
                kind if shared.contains(item.key.as_str()) => {
                    members.set(kind.key(), &uris::qualify(server, &item.key));
                }
                _ => {}
            }
            members
        });
        Object::default().with(view.kind.member(), &items.collect::<Vec<_>>()).to_json()
    };
    let number =
        u8::from(audience == Audience::All) << 2 | u8::from(merged) << 1 | u8::from(modern);
    view.rendered(number, render).await.clone()
}

fn presentable(kind: Kind, item: &Item, modern: bool) -> Object {
    let mut members = item.raw.members();
    drop_mistyped(&mut members);
    if let Some(mut annotations) = members.read::<Object>("annotations")
        && drop_mistyped(&mut annotations)
    {
        members.set("annotations", &annotations);
    }
    match kind {
        Kind::Tools => {
            // The daemon finishes the task for a host that calls it plainly.
            if item.task_support == TaskSupport::Required {
                let execution: Object = members.read("execution").unwrap_or_default();
                members.set("execution", &execution.with("taskSupport", "optional"));
            }
            let input = members.get("inputSchema").map(Json::members).unwrap_or_default();
            if let Some(mended) = mended(input) {
                members.set("inputSchema", &mended);
            }
            match members.get("outputSchema").filter(|_| !modern) {
                Some(output) if !is_usable_output(output) => drop(members.remove("outputSchema")),
                Some(output) => {
                    if let Some(mended) = mended(output.members()) {
                        members.set("outputSchema", &mended);
                    }
                }
                None => {}
            }
        }
        Kind::Resources | Kind::Templates if members.get("name").is_none() => {
            members.set("name", &item.key);
        }
        _ => {}
    }
    members
}

/// The SDKs take an absent member, but not a null one or one of another type. Returns whether
/// anything was dropped.
fn drop_mistyped(members: &mut Object) -> bool {
    let opens_with = |key: &str| match key {
        "name" | "title" | "description" | "mimeType" => "\"",
        "annotations" | "outputSchema" | "execution" | "_meta" => "{",
        "arguments" | "icons" | "audience" => "[",
        "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" => "tf",
        "size" | "priority" => "0123456789",
        _ => "",
    };
    let is_mistyped = |(key, value): &(&str, &Json)| match opens_with(key) {
        "" => false,
        expected => !value.text().starts_with(|first| expected.contains(first)),
    };
    let mistyped: Vec<String> =
        members.iter().filter(is_mistyped).map(|(key, _)| key.to_owned()).collect();
    members.retain(|key| !mistyped.iter().any(|mistyped| mistyped == key));
    !mistyped.is_empty()
}

/// The schema as the TypeScript SDK demands it, if it is not so already: of an object, with a
/// list of names as `required`, and with an object for each property.
fn mended(mut schema: Object) -> Option<Object> {
    let mut changed = false;
    if schema.read("type") != Some("object") {
        schema.set("type", "object");
        changed = true;
    }
    if schema.read::<Vec<String>>("required").is_none() {
        changed |= schema.remove("required").is_some();
    }
    match schema.read::<Object>("properties") {
        None => changed |= schema.remove("properties").is_some(),
        Some(properties) if properties.iter().all(|(_, property)| property.is_object()) => {}
        Some(properties) => {
            let spelled_out = properties.iter().fold(Object::default(), |all, (name, property)| {
                match property.text() {
                    _ if property.is_object() => all.with(name, property),
                    "false" => all.with(name, &json!({"not": {}})),
                    _ => all.with(name, &json!({})),
                }
            });
            schema.set("properties", &spelled_out);
            changed = true;
        }
    }
    changed.then_some(schema)
}

/// A legacy host takes only objects as output, and the TypeScript SDK compiles each output schema
/// as it lists.
fn is_usable_output(schema: &Json) -> bool {
    let compiles = |schema: Value| {
        jsonschema::validator_for(&schema).is_ok() || jsonschema::draft7::new(&schema).is_ok()
    };
    schema.members().read("type") == Some("object") && schema.parse().is_ok_and(compiles)
}
