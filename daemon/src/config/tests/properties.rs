//! Seeded checks of the parsers.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::config::files::document::{Document, Format};
use crate::config::files::dotenv;
use crate::editors::Editor;
use crate::fuzzing::expand;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_around_an_imported_variable_survives(before in "[$${}a数]{0,6}", after in "[$${}a数]{0,6}") {
        let entry = json!({"command": format!("{before}${{env:V}}{after}")});
        let ours = Editor::named("cursor").unwrap().translate(&entry).unwrap().body;
        prop_assert_eq!(expand(ours["command"].as_str().unwrap()).unwrap(), format!("{before}<v>{after}"));
    }

    #[test]
    fn a_cut_file_is_refused_with_a_position(cut in 0..440usize) {
        let text = sample("hand-typed.json");
        let parsed = Document::parse(Path::new("f"), &text[..cut], Format::UserConfig, &Limits::default().for_files());
        let line = parsed.unwrap_err().message.split(':').nth(1).unwrap().parse::<usize>().unwrap();
        prop_assert!((1..=text[..cut].matches('\n').count() + 1).contains(&line));
    }

    #[test]
    fn a_quoted_env_value_reads_back(value in "[ #=$'\"\\\\\na数]{0,12}") {
        let quoted = value.replace('\\', "\\\\").replace('"', "\\\"");
        let values = dotenv::parse(Path::new("f"), &format!("A=\"{quoted}\"\nB=1")).unwrap();
        prop_assert_eq!(Value::from(values), json!({"A": value, "B": "1"}));
    }
}
