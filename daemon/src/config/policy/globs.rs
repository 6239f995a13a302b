//! Patterns on names, in which `*` matches any characters, dots and slashes included.

use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use swb_protocol::Result;

use crate::config::files::table::Table;
use crate::config::invalid;

#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Arc<[String]>,
    set: Arc<GlobSet>,
}

impl Globs {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let wrong = |error: globset::Error| invalid(error.to_string());
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let glob = GlobBuilder::new(pattern.trim()).backslash_escape(true).build();
            set.add(glob.map_err(wrong)?);
        }
        Ok(Self { patterns: patterns.into(), set: Arc::new(set.build().map_err(wrong)?) })
    }

    pub fn read(table: &Table, key: &str) -> Result<Option<Self>> {
        let globs = table.list(key)?.map(|patterns| Self::new(&patterns));
        globs.transpose().map_err(|error| table.place(key, error))
    }

    pub fn everything() -> Self {
        Self::new(&["*".to_owned()]).expect("`*` is a glob")
    }

    /// The pattern that matches `name` and nothing else.
    pub fn literal(name: &str) -> String {
        let pattern = globset::escape(&name.replace('\\', "\\\\"));
        // The spaces around a pattern are ignored.
        if pattern.trim() == pattern { pattern } else { pattern.replace(' ', "[ ]") }
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn matches(&self, name: &str) -> bool {
        self.set.is_match(name)
    }

    pub fn matching(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.set.matches(name).into_iter().map(|at| self.patterns[at].as_str())
    }

    /// The patterns that match none of `names`.
    pub fn unmatched(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<&str> {
        let mut is_used = vec![false; self.patterns.len()];
        for name in names {
            self.set.matches(name.as_ref()).into_iter().for_each(|at| is_used[at] = true);
        }
        self.patterns.iter().zip(is_used).filter(|(_, used)| !used).map(|(it, _)| &**it).collect()
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

/// For a pattern on `server.tool`, the patterns on the tools of `server` that match the same.
pub fn on_tools_of(pattern: &str, server: &str) -> Vec<String> {
    let pattern = pattern.trim();
    let matches =
        |part: &str, name: &str| Globs::new(&[part.into()]).is_ok_and(|it| it.matches(name));
    let cuts = pattern.match_indices(['.', '*']).filter_map(|(at, mark)| match mark {
        "." if matches(&pattern[..at], server) => Some(&pattern[at + 1..]),
        // A star may stand for the dot, and for some of either name.
        "*" if matches(&pattern[..=at], &format!("{server}.")) => Some(&pattern[at..]),
        _ => None,
    });
    cuts.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn a_literal_matches_only_its_name(name in r"[a*?\[\]{},\\! -]{1,6}", other in "[a*]{1,3}") {
            let globs = Globs::new(&[Globs::literal(&name)]).unwrap();
            prop_assert!(globs.matches(&name));
            prop_assert_eq!(globs.matches(&other), other == name);
        }

        #[test]
        fn a_rule_means_the_same_on_one_servers_tools(
            pattern in r"(\*?[ab.]){1,4}\*?", server in "[ab]{1,2}", tool in "[ab.]{1,3}",
        ) {
            let whole = Globs::new(std::slice::from_ref(&pattern)).unwrap();
            let own = Globs::new(&on_tools_of(&pattern, &server)).unwrap();
            prop_assert_eq!(own.matches(&tool), whole.matches(&format!("{server}.{tool}")));
        }
    }
}
