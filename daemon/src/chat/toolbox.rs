//! The tools of one turn, under the names that the model knows them by.

use std::collections::HashSet;

use swb_protocol::{ErrorKind, Problem, Result, Severity, suggest};

use super::warning;
use crate::model::{MAX_TOOL_NAME, ToolSpec};
use crate::naming::Names;
use crate::tools::Listing;

pub struct Toolbox {
    /// Sorted by name, so that a provider's prompt cache outlives a server's change of order.
    pub specs: Vec<ToolSpec>,
    names: Names,
    read_only: HashSet<String>,
}

#[derive(Clone, Copy)]
pub struct Tool<'a> {
    pub server: &'a str,
    /// The server's own name for it.
    pub name: &'a str,
    pub read_only: bool,
}

impl Toolbox {
    pub fn new(listing: &Listing) -> Self {
        let pairs = listing.items().map(|(server, item)| (server, item.key.as_str()));
        let names = Names::new(pairs, MAX_TOOL_NAME);
        let (mut specs, mut read_only) = (Vec::new(), HashSet::new());
        for (server, item) in listing.items() {
            let name = names.name(server, &item.key).expect("every pair was given a name");
            specs.push(ToolSpec {
                name: name.into(),
                description: item.description(),
                parameters: item.raw.members().remove("inputSchema").unwrap_or_default(),
            });
            if item.is_read_only() {
                read_only.insert(name.to_owned());
            }
        }
        specs.sort_by(|a, b| a.name.cmp(&b.name));
        Self { specs, names, read_only }
    }

    /// The error is worded for the model.
    pub fn find(&self, name: &str) -> Result<Tool<'_>> {
        if let Some((server, tool)) = self.names.resolve(name) {
            return Ok(Tool { server, name: tool, read_only: self.read_only.contains(name) });
        }
        let known = || self.specs.iter().map(|spec| spec.name.as_str());
        // Small models drop the prefix.
        let unprefixed =
            |known: &&str| self.names.resolve(known).is_some_and(|(_, tool)| tool == name);
        let hint = match known().find(unprefixed).or_else(|| suggest(name, known())) {
            Some(near) => format!("Did you mean {near}?"),
            None => "Call only the tools that you were given.".into(),
        };
        Err(ErrorKind::UnknownName.error(format!("Not run: there is no tool {name:?}.")).hint(hint))
    }
}

/// What the user should know about the tools that the model will not see.
pub fn warnings(listing: Listing) -> Vec<Problem> {
    let no_tools = listing.items().next().is_none().then(|| {
        warning(
            None,
            "there are no tools, so the model answers without any".into(),
            "See the servers with `swb status`, or add one with `swb add`.".into(),
        )
    });
    let pending = listing.pending.iter().map(|server| {
        warning(
            Some(server),
            format!("server {server:?} is still starting, so its tools are left out"),
            "Ask again in a moment, or name it with --server to wait for it.".into(),
        )
    });
    let problems = listing.problems.into_iter();
    let problems = problems.map(|problem| Problem { severity: Severity::Warning, ..problem });
    problems.chain(pending).chain(no_tools).collect()
}
