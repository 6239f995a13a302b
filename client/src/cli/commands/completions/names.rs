//! The names that only the daemon knows. Neither it nor a server is started for them, and
//! nothing is offered if the daemon is slow to answer.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use swb_protocol::{
    CatalogGet, CatalogKind, CatalogParams, ChatsList, Empty, Listed, ModelListParams, ModelsList,
    Result, SessionsList,
};

use super::candidate::Candidate;
use crate::cli::ui::results::JsonView;
use crate::client::Client;
use crate::dial::AutoStart;

const TIMEOUT: Duration = Duration::from_secs(1);

pub enum Subject {
    Servers,
    Profiles,
    Names(CatalogKind),
    /// The `key=` words of `name` that are not yet `given`, or the values of the `current` key.
    Arguments {
        kind: CatalogKind,
        name: String,
        given: Vec<String>,
        current: String,
    },
    Resources(String),
    Chats,
    Models,
    Sessions,
}

pub fn of(subject: Subject) -> Vec<Candidate> {
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || sender.send(ask(subject).unwrap_or_default()).ok());
    answer.recv_timeout(TIMEOUT).unwrap_or_default()
}

fn ask(subject: Subject) -> Result<Vec<Candidate>> {
    let mut client = Client::builder("swb complete").auto_start(AutoStart::Never).build()?;
    let mut catalog = |kind| client.request::<CatalogGet>(&CatalogParams { kind });
    let mut offered = |kind| catalog(Some(kind)).map(|catalog| catalog.items);
    Ok(match subject {
        Subject::Names(kind) => offered(kind)?.iter().filter_map(qualified).collect(),
        Subject::Arguments { kind, name, given, current } => {
            let is_it = |item: &Listed| qualified(item).is_some_and(|it| it.word == name);
            let item = offered(kind)?.into_iter().find(is_it);
            item.map(|item| arguments(&JsonView::of(&item), &given, &current)).unwrap_or_default()
        }
        Subject::Servers => catalog(None)?.servers.into_iter().map(Candidate::bare).collect(),
        Subject::Profiles => catalog(None)?.profiles.into_iter().map(Candidate::bare).collect(),
        Subject::Resources(server) => (offered(CatalogKind::Resources)?.iter().map(JsonView::of))
            .filter(|item| item.text("server").as_ref() == Some(&server))
            .filter_map(|item| Some(Candidate::new(item.text("uri")?, item.text("name"))))
            .collect(),
        Subject::Chats => (client.request::<ChatsList>(&Empty {})?.chats.into_iter())
            .map(|chat| Candidate::new(chat.name, Some(chat.title)))
            .collect(),
        Subject::Models => {
            let models = client.request::<ModelsList>(&ModelListParams::default())?.models;
            models.into_iter().map(|model| Candidate::new(model.name, model.model)).collect()
        }
        Subject::Sessions => (client.request::<SessionsList>(&Empty {})?.sessions.into_iter())
            .filter_map(|session| Some(Candidate::new(session.owner?, Some(session.name))))
            .collect(),
    })
}

fn qualified(item: &Listed) -> Option<Candidate> {
    let item = JsonView::of(item);
    let word = format!("{}.{}", item.text("server")?, item.text("name")?);
    Some(Candidate::new(word, item.text("description")))
}

fn arguments(item: &JsonView<'_>, given: &[String], current: &str) -> Vec<Candidate> {
    let schema = item.get("inputSchema");
    let properties = schema.as_ref().and_then(|schema| schema.get("properties"));
    if let Some((key, _)) = current.split_once('=') {
        let found = schema.zip(properties.and_then(|properties| properties.get(key)));
        let values = found.into_iter().flat_map(|(root, schema)| choices(&root, &schema, 4));
        // A value that starts with one @ would be read as a file's name.
        let word = |value: String| {
            if value.starts_with('@') {
                format!("{key}=@{value}")
            } else {
                format!("{key}={value}")
            }
        };
        return values.map(word).map(Candidate::bare).collect();
    }
    let of_tool =
        properties.iter().flat_map(JsonView::members).map(|(key, it)| (key.to_owned(), it));
    let of_prompt = item.list("arguments").into_iter().flatten();
    let keys = of_tool.chain(of_prompt.filter_map(|it| Some((it.text("name")?, it))));
    let open = keys.filter_map(|(key, schema)| {
        let word = format!("{key}=");
        let kind = schema.text("type");
        let repeats = kind.as_deref() == Some("array");
        (repeats || !given.iter().any(|pair| pair.starts_with(&word)))
            .then(|| Candidate::new(word, schema.text("description").or(kind)))
    });
    open.collect()
}

/// The values that a schema lists. Pydantic puts them behind `anyOf` and `$ref`, which may loop.
fn choices(root: &JsonView<'_>, schema: &JsonView<'_>, depth: u8) -> Vec<String> {
    let listed = schema.list("enum").into_iter().flatten().chain(schema.get("const"));
    let mut values: Vec<_> =
        listed.map(|value| value.as_text().unwrap_or_else(|| value.raw().to_owned())).collect();
    if values.is_empty() && schema.text("type").as_deref() == Some("boolean") {
        values.extend(["true", "false"].map(String::from));
    }
    let Some(depth) = depth.checked_sub(1) else { return values };
    let target = schema.text("$ref").and_then(|path| {
        let (section, name) = path.strip_prefix("#/")?.split_once('/')?;
        root.get(section)?.get(name)
    });
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema.list(key));
    for inner in branches.flatten().chain(target).chain(schema.get("items")) {
        values.extend(choices(root, &inner, depth));
    }
    values
}

#[cfg(test)]
mod tests {
    use swb_protocol::Json;

    use super::*;

    #[test]
    fn keys_and_values_come_from_the_schema() {
        let tool = Json::from_text(
            r##"{"inputSchema": {"$defs": {"Unit": {"enum": ["C", "@F"]}}, "properties": {
                "unit": {"anyOf": [{"$ref": "#/$defs/Unit"}, {"type": "null"}]},
                "tags": {"type": "array", "items": {"enum": [1.10]}},
                "dry": {"type": "boolean"},
                "loop": {"$ref": "#/properties/loop"}}}}"##,
        )
        .unwrap();
        let given = ["unit=C".into(), "tags=1.10".into()];
        for (current, expected) in [
            ("", "tags= dry= loop="),
            ("unit=", "unit=C unit=@@F"),
            ("tags=", "tags=1.10"),
            ("dry=t", "dry=true dry=false"),
            ("loop=", ""),
            ("other=", ""),
        ] {
            let found = arguments(&JsonView::of(&tool), &given, current);
            assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.word)).join(" "), expected);
        }
    }
}
