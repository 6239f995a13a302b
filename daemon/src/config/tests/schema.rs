//! Keeps the published schema and the reference page in step with the reader.

use super::*;
use crate::config::files::document::{Document, Format};
use crate::config::files::outline::TOP_LEVEL_KEYS;
use crate::config::files::table::Table;
use crate::config::models::section::Models;
use crate::config::policy::approvals::Approvals;
use crate::config::policy::http;
use crate::config::policy::report::SectionReport;
use crate::config::servers::oauth;

const PAGE: &str = include_str!("../../../../docs/config.md");

fn schema() -> Value {
    serde_json::from_str(include_str!("../../../../docs/config.schema.json")).unwrap()
}

fn parse(text: &str) -> Document {
    Document::parse(Path::new("f"), text, Format::UserConfig, &Limits::default().for_files())
        .unwrap()
}

#[test]
fn the_schema_and_the_page_have_the_readers_keys() {
    let schema = schema();
    for (pointer, keys) in [
        ("", TOP_LEVEL_KEYS),
        ("/definitions/server", &[Entry::KEYS, Entry::BORROWED_KEYS].concat()),
        ("/definitions/server/properties/oauth", oauth::KEYS),
        ("/definitions/model", Models::KEYS),
        ("/properties/approvals", Approvals::KEYS),
        ("/properties/limits", Limits::KEYS),
        ("/properties/http", http::KEYS),
        ("/properties/history", crate::config::Retention::KEYS),
    ] {
        let properties = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        assert_eq!(properties.keys().collect::<Vec<_>>(), keys, "docs/config.schema.json{pointer}");
        keys.iter().for_each(|key| assert!(PAGE.contains(&format!("`{key}`")), "{key}"));
    }
    let programs = &schema["properties"]["imports"]["items"]["anyOf"][0]["enum"];
    assert_eq!(*programs, json!(crate::editors::ALL.map(|editor| editor.name)));
}

#[test]
fn the_schemas_default_limits_are_the_readers() {
    let schema = schema();
    let limits = schema["properties"]["limits"]["properties"].as_object().unwrap();
    let defaults: Value =
        limits.iter().map(|(key, limit)| (key, limit["default"].clone())).collect();
    let mut report = SectionReport::default();
    let mut read =
        Limits::read(&Table::root(&parse(&json!({"limits": defaults}).to_string())), &mut report);
    assert!(std::mem::take(&mut read.timeouts.call_is_written));
    assert_eq!((read, report.into_problems().collect::<Vec<_>>()), (Limits::default(), vec![]));
}

#[test]
fn the_pages_example_passes_the_schema_and_the_reader() {
    let example = PAGE.split("```jsonc").nth(1).unwrap().split("```").next().unwrap();
    let validator = jsonschema::validator_for(&schema()).unwrap();
    assert!(validator.is_valid(&parse(example).value));
    assert!(!validator.is_valid(&parse(&sample("hand-typed.json")).value));
    assert_eq!(Home::with(&[(CONFIG, example), (".cursor/mcp.json", "{}")]).problems(), "");
}
