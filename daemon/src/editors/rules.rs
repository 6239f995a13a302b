//! The rules by which a program restricts a server from outside its entry, and what each does.

use std::path::Path;

use serde_json::Value;

pub struct Rule {
    /// Keys joined by dots, with `*` for any. The empty path is the whole file.
    pub path: &'static str,
    pub judge: fn(&Value, &Server) -> Option<Effect>,
}

/// The server that a rule is asked about.
pub struct Server<'a> {
    /// Its name in the program.
    pub name: &'a str,
    /// Its entry in our keys. It is null if the program no longer starts the server itself.
    pub entry: &'a Value,
    /// Whether a project's file declares it.
    pub is_in_project_file: bool,
    /// The file that holds the rule.
    pub file: &'a Path,
    /// Whether that file holds for one project.
    pub is_rule_of_project: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// The program does not start it.
    Off,
    /// The program denies some of its tools. Both lists hold our patterns on tools' names.
    Limits { only: Option<Vec<String>>, denied: Vec<String> },
    /// The program denies calls by their arguments, which no rule of ours can say.
    Conditional,
    /// The rule depends on what the entry runs, so it would lapse if the entry ran our bridge.
    NamesLaunch,
    /// The rule names its tools, so it would miss them under other names.
    NamesTools,
    /// The rule names the server in some other way, as a project's own entry of that name does.
    NamesServer,
}

impl Rule {
    pub(super) const fn at(
        path: &'static str,
        judge: fn(&Value, &Server) -> Option<Effect>,
    ) -> Self {
        Self { path, judge }
    }

    /// What the rule does to the server in a file with this content.
    pub fn effects(&self, content: &Value, server: &Server) -> Vec<Effect> {
        let keys: Vec<_> = self.path.split_terminator('.').collect();
        select(content, &keys).into_iter().filter_map(|it| (self.judge)(it, server)).collect()
    }
}

impl Effect {
    /// `None` if nothing is denied.
    pub(super) fn limits(only: Option<Vec<String>>, denied: Vec<String>) -> Option<Self> {
        (only.is_some() || !denied.is_empty()).then_some(Self::Limits { only, denied })
    }
}

/// A name as programs put it into a tool's.
pub fn in_tool_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// The strings of a list. A lone string is a list of one.
pub(super) fn texts(list: &Value) -> impl Iterator<Item = &str> {
    let items = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

pub(super) fn off_if_listed(list: &Value, server: &Server) -> Option<Effect> {
    texts(list).any(|name| name == server.name).then_some(Effect::Off)
}

pub(super) fn has_its_key(object: &Value, server: &Server) -> Option<Effect> {
    object.get(server.name).map(|_| Effect::NamesServer)
}

/// A project has its own entry of the server's name.
pub(super) fn is_overridden(servers: &Value, server: &Server) -> Option<Effect> {
    has_its_key(servers, server).filter(|_| server.is_rule_of_project && !server.is_in_project_file)
}

/// A project sets one of these `keys` of the user's entry, which the program merges into it.
pub(super) fn amends(servers: &Value, server: &Server, keys: &[&str]) -> Option<Effect> {
    is_overridden(servers, server)?;
    keys.iter().any(|key| servers[server.name].get(key).is_some()).then_some(Effect::NamesLaunch)
}

/// A list of globs on tools' full names denies them. `prefix` is how those names start, with `NAME`
/// for the server.
pub(super) fn denies(list: &Value, prefix: &str, server: &Server) -> Option<Effect> {
    Effect::limits(None, texts(list).flat_map(|it| on_tools(it, prefix, server.name)).collect())
}

/// One of these globs matches tools of the server, and would miss them under other names.
pub(super) fn names_tools<'a>(
    mut patterns: impl Iterator<Item = &'a str>,
    prefix: &str,
    server: &Server,
) -> Option<Effect> {
    let common = prefix.split("NAME").next().unwrap_or_default();
    // A glob that names no server holds under any name.
    let is_general = |pattern: &str| {
        pattern.split_once('*').is_some_and(|(head, rest)| {
            common.starts_with(head) && (rest.is_empty() || common.is_empty())
        })
    };
    let names_them = |it: &str| !is_general(it) && !on_tools(it, prefix, server.name).is_empty();
    patterns.any(names_them).then_some(Effect::NamesTools)
}

/// Free text, such as a hook's regular expression, has the start of its tools' names.
pub(super) fn mentions(text: &Value, prefix: &str, server: &Server) -> Option<Effect> {
    let start = prefix.replace("NAME", &in_tool_name(server.name));
    text.as_str()?.contains(start.trim_end_matches('_')).then_some(Effect::NamesTools)
}

/// Our patterns on the tools of the server `name` that match what a program's glob on full names
/// does. The server's part alone stands for all its tools.
pub(super) fn on_tools(glob: &str, prefix: &str, name: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    for name in [name, &in_tool_name(name)] {
        let start = prefix.replace("NAME", name);
        let is_whole_server = glob == start.trim_end_matches(['_', ':']);
        let rests = if is_whole_server { vec!["*"] } else { after(glob, &start) };
        patterns.extend(rests.into_iter().filter(|rest| !rest.is_empty()).map(as_our_pattern));
    }
    patterns.sort();
    patterns.dedup();
    if patterns.iter().any(|pattern| pattern == "*") { vec!["*".to_owned()] } else { patterns }
}

/// Whether a glob with `*` and `?` matches the whole text.
pub(super) fn matches(glob: &str, text: &str) -> bool {
    after(glob, text).contains(&"")
}

/// The values at a path of keys, where `*` stands for every member or item.
pub(super) fn select<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    let Some((key, rest)) = keys.split_first() else { return vec![value] };
    let children: Vec<_> = match (*key, value) {
        ("*", Value::Object(map)) => map.values().collect(),
        ("*", Value::Array(items)) => items.iter().collect(),
        _ => value.get(key).into_iter().collect(),
    };
    children.into_iter().flat_map(|child| select(child, rest)).collect()
}

/// Each end of a glob that may be left once it has matched `start`.
fn after<'a>(glob: &'a str, start: &str) -> Vec<&'a str> {
    // A star may match nothing.
    let with_stars_skipped = |rests: Vec<&'a str>| {
        let mut rests: Vec<_> =
            rests.into_iter().flat_map(|rest| [rest, rest.trim_start_matches('*')]).collect();
        rests.sort_by_key(|rest| rest.len());
        rests.dedup_by_key(|rest| rest.len());
        rests
    };
    start.chars().fold(with_stars_skipped(vec![glob]), |rests, letter| {
        let step = |rest: &'a str| match rest.starts_with('*') {
            true => Some(rest),
            false => rest.strip_prefix([letter, '?']),
        };
        with_stars_skipped(rests.into_iter().filter_map(step).collect())
    })
}

fn as_our_pattern(glob: &str) -> String {
    let literal = |part: &str| globset::escape(part).replace("[?]", "?");
    glob.split('*').map(literal).collect::<Vec<_>>().join("*")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_pattern_counts_if_the_bridge_would_escape_it() {
        let (entry, file) = (&Value::Null, Path::new(""));
        let server = Server {
            name: "my.db",
            entry,
            file,
            is_in_project_file: false,
            is_rule_of_project: false,
        };
        for (pattern, expected) in [
            ("mcp__my_db", true),
            ("mcp__my_db__drop", true),
            ("mcp__my*", true),
            ("mcp__*__drop", true),
            ("mcp__*", false),
            ("*", false),
            ("mcp__my_dbx__drop", false),
            ("Bash(rm *)", false),
        ] {
            let effect = names_tools([pattern].into_iter(), "mcp__NAME__", &server);
            assert_eq!(effect.is_some(), expected, "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..Default::default() })]

        #[test]
        fn a_glob_means_the_same_on_one_servers_tools(
            glob in r"(\*?[ab_?]){2,5}\*?", server in "[ab]{1,2}", tool in "[ab_]{1,3}",
        ) {
            prop_assume!(glob != server);
            let is_match = |glob: &str, name: &str| {
                globset::Glob::new(glob).unwrap().compile_matcher().is_match(name)
            };
            let ours = on_tools(&glob, "NAME_", &server);
            let expected = is_match(&glob, &format!("{server}_{tool}"));
            prop_assert_eq!(ours.iter().any(|pattern| is_match(pattern, &tool)), expected);
        }
    }
}
