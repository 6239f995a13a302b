//! Finds the rules that match no tool. One that is misspelt restricts nothing, and says nothing.

use std::sync::Arc;

use swb_protocol::{Error, Problem};

use crate::access::Server;
use crate::config::policy::globs::on_tools_of;
use crate::config::{Config, Entry, invalid, warning};
use crate::upstream::List;

pub fn in_entry(entry: &Entry, tools: &List) -> Vec<Error> {
    let names: Vec<&str> = tools.items().map(|tool| tool.key.as_str()).collect();
    let mut errors = Vec::new();
    for rules in entry.tool_rules.iter().flatten() {
        let file = rules.file.display();
        errors.extend(rules.unmatched(&names).into_iter().map(|(key, pattern)| {
            invalid(format!(
                "{pattern:?} in {key} of {file} matches no tool of server {:?}",
                entry.name
            ))
            .hint("Correct it or remove it. It takes a tool's name without the server's.")
        }));
    }
    errors
}

/// `lists` holds each server's tools, if it answered.
pub fn in_config(config: &Config, servers: &[Server], lists: &[Option<Arc<List>>]) -> Vec<Problem> {
    let mut tools = Vec::new();
    let mut unlisted = Vec::new();
    for (server, list) in servers.iter().zip(lists) {
        for name in &server.rules.policy.names {
            match list {
                Some(list) => tools.extend(list.items().map(|tool| format!("{name}.{}", tool.key))),
                None => unlisted.push(name),
            }
        }
    }
    let approvals =
        config.approvals.rules.iter().map(|(approval, globs)| (approval.key().to_owned(), globs));
    let profiles = config.profiles.names().filter_map(|name| {
        Some((format!("the profile {name:?}"), &config.profiles.get(name).ok()?.tools))
    });
    let mut problems = Vec::new();
    for (rule, globs) in approvals.chain(profiles) {
        let mut patterns = globs.unmatched(&tools);
        patterns.retain(|pattern| {
            unlisted.iter().all(|server| on_tools_of(pattern, server).is_empty())
        });
        problems.extend(patterns.into_iter().map(|pattern| {
            let error = invalid(format!("{pattern:?} in {rule} matches no tool here"));
            warning(None, error.hint("It takes SERVER.TOOL. Unless it is for another project, correct it. See: swb tools"))
        }));
    }
    problems
}
