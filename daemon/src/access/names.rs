//! The `server_tool` names that models and MCP hosts see.
//!
//! Every name is unique, fits the length given, starts with a letter or `_`, and holds only ASCII
//! letters, digits, `_` and `-`. It depends on its own pair alone unless another pair wants it too.
//! Then neither gets it, so a name that someone remembers never leads to a different tool.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use compact_str::CompactString;
use ring::digest::{SHA256, digest};

/// `_` and six hex digits.
const SUFFIX: usize = 7;

#[derive(Debug, Default)]
pub struct Names {
    by_server: HashMap<CompactString, HashMap<CompactString, CompactString>>,
    by_name: HashMap<CompactString, (CompactString, CompactString)>,
}

impl Names {
    /// Names each (server, tool) pair in at most `max_length` bytes, which must be 16 or more.
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>, max_length: usize) -> Self {
        let mut claims: BTreeMap<String, BTreeSet<(&str, &str)>> = BTreeMap::new();
        for (server, tool) in pairs {
            claims.entry(format!("{server}_{tool}")).or_default().insert((server, tool));
        }
        let (plain, marked): (Vec<_>, Vec<_>) = claims
            .into_iter()
            .partition(|(name, pairs)| pairs.len() == 1 && is_valid(name, max_length));

        let mut names = Self::default();
        for (name, pairs) in plain {
            for pair in pairs {
                names.insert(&name, pair);
            }
        }
        for (server, tool) in marked.into_iter().flat_map(|(_, pairs)| pairs) {
            let stem = stem(server, tool, max_length - SUFFIX);
            let name = (0..)
                .map(|attempt| format!("{stem}_{}", hash(server, tool, attempt)))
                .find(|name| !names.by_name.contains_key(name.as_str()))
                .expect("the attempts do not end");
            names.insert(&name, (server, tool));
        }
        names
    }

    pub fn name(&self, server: &str, tool: &str) -> Option<&str> {
        self.by_server.get(server)?.get(tool).map(CompactString::as_str)
    }

    /// The server and the tool behind `name`.
    pub fn resolve(&self, name: &str) -> Option<(&str, &str)> {
        self.by_name.get(name).map(|(server, tool)| (server.as_str(), tool.as_str()))
    }

    fn insert(&mut self, name: &str, (server, tool): (&str, &str)) {
        self.by_server.entry(server.into()).or_default().insert(tool.into(), name.into());
        self.by_name.insert(name.into(), (server.into(), tool.into()));
    }
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn is_initial(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

pub fn is_valid(name: &str, max_length: usize) -> bool {
    name.len() <= max_length && name.starts_with(is_initial) && name.chars().all(is_allowed)
}

/// What can be kept of the two halves in `room` bytes. The server gives way first, because the
/// tool's name tells a model more.
fn stem(server: &str, tool: &str, room: usize) -> String {
    let mut server = clean(server);
    let tool = clean(tool);
    if !server.is_empty() && !server.starts_with(is_initial) {
        server.insert(0, '_');
    }
    server.truncate(room.saturating_sub(tool.len() + 1).max(room / 4));
    let mut stem = format!("{server}_{tool}");
    stem.truncate(room);
    stem
}

fn clean(text: &str) -> String {
    let words: Vec<_> = text.split(|c| !is_allowed(c)).filter(|word| !word.is_empty()).collect();
    words.join("_")
}

fn hash(server: &str, tool: &str, attempt: u32) -> String {
    let sum = digest(&SHA256, format!("{attempt}:{}:{server}{tool}", server.len()).as_bytes());
    sum.as_ref()[..3].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn names(pairs: &[(String, String)], max_length: usize) -> Names {
        Names::new(pairs.iter().map(|(server, tool)| (&**server, &**tool)), max_length)
    }

    fn pairs() -> impl Strategy<Value = Vec<(String, String)>> {
        let half = || prop_oneof!["[a_]{0,3}", "[a1_. 数-]{0,4}", "[a-z]{20,70}"];
        prop::collection::vec((half(), half()), 1..24)
    }

    /// Hosts store these names in their approval rules, so they must not change between releases.
    #[test]
    fn known_pairs_keep_their_names() {
        for (server, tool, expected) in [
            ("learning", "get_city_info", "learning_get_city_info"),
            ("数学", "add", "_add_b50597"),
            ("1password", "item.get", "_1password_item_get_be2ebb"),
            ("a-very-long-server-name", "create_issue", "a-very-long-_create_issue_1f32eb"),
        ] {
            assert_eq!(Names::new([(server, tool)], 32).name(server, tool), Some(expected));
        }
    }

    #[test]
    fn a_contested_name_goes_to_nobody() {
        assert_eq!(Names::new([("a_b", "c"), ("a", "b_c")], 64).resolve("a_b_c"), None);
    }

    #[test]
    fn a_suffix_gives_way_to_a_tool_that_really_has_that_name() {
        let taken = format!("b_{}", hash("a", "b.", 0));
        let names = Names::new([("a", "b."), ("a", taken.as_str())], 64);
        assert_eq!(names.resolve(&format!("a_{taken}")), Some(("a", taken.as_str())));
        assert_eq!(names.resolve(names.name("a", "b.").unwrap()), Some(("a", "b.")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_name_is_valid_and_leads_back(pairs in pairs(), max_length in 16..65usize) {
            let names = names(&pairs, max_length);
            for (server, tool) in &pairs {
                let name = names.name(server, tool).unwrap();
                prop_assert!(is_valid(name, max_length), "{name}");
                prop_assert_eq!(names.resolve(name), Some((&**server, &**tool)));
            }
        }

        #[test]
        fn only_a_rival_changes_a_name(pairs in pairs()) {
            let all = names(&pairs, 64);
            let alone = names(&pairs[..1], 64);
            let (server, tool) = &pairs[0];
            let joined = |(server, tool): &(String, String)| format!("{server}_{tool}");
            if !pairs.iter().any(|pair| *pair != pairs[0] && joined(pair) == joined(&pairs[0])) {
                prop_assert_eq!(all.name(server, tool), alone.name(server, tool));
            }
        }
    }
}
