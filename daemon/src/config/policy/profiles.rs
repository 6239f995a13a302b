//! Named sets of tools, one of which a client may be limited to.

use indexmap::IndexMap;
use swb_protocol::{ErrorKind, Result};

use super::globs::Globs;
use super::report::SectionReport;
use crate::config::files::outline::is_bare_entry;
use crate::config::files::table::{Table, with_suggestion};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profiles(IndexMap<String, Result<Profile>>);

#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// Patterns on `server.tool`.
    pub tools: Globs,
    servers: Globs,
}

impl Profiles {
    pub fn read(root: &Table, report: &mut SectionReport) -> Self {
        // In a bare map of servers, this is a server's name.
        if root.get("profiles").is_some_and(|value| is_bare_entry("profiles", value)) {
            return Self::default();
        }
        let table = root.table("profiles").map(Some);
        let table = report.or_default(table.map(Some), None);
        let names = table.iter().flat_map(|table| table.map.keys().map(move |name| (table, name)));
        let read = |(table, name): (_, &String)| {
            let profile = Profile::read(table, name);
            report.errors.extend(profile.as_ref().err().cloned());
            (name.clone(), profile)
        };
        Self(names.map(read).collect())
    }

    pub fn get(&self, name: &str) -> Result<&Profile> {
        let unknown = || {
            let error = ErrorKind::UnknownName.error(format!("there is no profile named {name:?}"));
            let error = error.hint(r#"Add it to the config: "profiles": {"NAME": ["SERVER.*"]}"#);
            with_suggestion(error, name, self.names())
        };
        self.0.get(name).ok_or_else(unknown)?.as_ref().map_err(Clone::clone)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl Profile {
    /// Whether any tool of `server` could be in it.
    pub fn has_server(&self, server: &str) -> bool {
        self.servers.matches(server)
    }

    fn read(table: &Table, name: &str) -> Result<Self> {
        let whole = |pattern: &String| match pattern.trim() {
            server if !server.contains(['.', '*']) => format!("{server}.*"),
            pattern => pattern.to_owned(),
        };
        let patterns: Vec<String> = table.list(name)?.iter().flatten().map(whole).collect();
        let servers: Vec<String> = patterns.iter().flat_map(|it| server_parts(it)).collect();
        Ok(Self {
            tools: Globs::new(&patterns).map_err(|error| table.place(name, error))?,
            servers: Globs::new(&servers)?,
        })
    }
}

/// What may stand for the server in a pattern. Either name may hold dots, and `*` matches them.
fn server_parts(pattern: &str) -> Vec<String> {
    let before_dots = pattern.match_indices('.').map(|(at, _)| pattern[..at].to_owned());
    let parts: Vec<_> =
        before_dots.filter(|part| Globs::new(std::slice::from_ref(part)).is_ok()).collect();
    match parts.is_empty() {
        true => vec![format!(
            "{}*",
            pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default()
        )],
        false => parts,
    }
}
