//! `swb enable` and `swb disable`, for a server or one of its tools.
//!
//! An imported server's file is another program's, so its switches go in the user's own: an entry
//! that only says `disabled`, or a rule in `approvals.deny`.

use std::path::Path;

use serde_json::{Value, json};
use swb_protocol::{Edited, Error, ErrorKind, Problem, Result, Severity};

use super::draft::Draft;
use super::edit::open_keeping_demo;
use crate::config::files::outline::{self, Declaration};
use crate::config::files::table::with_suggestion;
use crate::config::servers::tool_rules::EXCLUDE_KEYS;
use crate::config::{Caller, Config, Entry, Settings, Verdict, invalid};

const DENY: [&str; 2] = ["approvals", "deny"];

/// Turns `name`, which is `server` or `server.tool`, on or off. Follow it with a reload.
pub fn switch(settings: &Settings, name: &str, on: bool, caller: &Caller) -> Result<Edited> {
    let config = settings.current();
    let workspace = caller.workspace.as_deref();
    let halves = name.rmatch_indices('.').map(|(at, _)| (&name[..at], Some(&name[at + 1..])));
    let mut readings = [(name, None)].into_iter().chain(halves);
    let Some((entry, tool)) =
        readings.find_map(|(server, tool)| Some((config.server(server, workspace)?, tool)))
    else {
        return Err(no_such_server(&config, name.split('.').next().unwrap_or(name), workspace));
    };
    let mut draft = match &entry.project {
        Some(workspace) => Draft::open_project(settings, workspace)?,
        None => open_keeping_demo(settings)?.reread()?,
    };
    let own = outline::servers(&draft.document).0.into_iter().find(|it| *it.name == *entry.name);
    match (tool, own) {
        (None, Some(own)) => switch_server(&mut draft, &own, on),
        (None, None) if !on => draft.set(&entry.name, &json!({"disabled": true})),
        (None, None) if entry.disabled => return Err(turned_off_elsewhere(entry)),
        (None, None) => {}
        (Some(tool), own) => switch_tool(&mut draft, entry, own.as_ref(), tool, on),
    }
    draft.save()?;

    let latest = settings.with_loader(|loader| {
        let mut latest = loader.user(&config);
        latest.projects.extend(workspace.and_then(|it| Some((it.into(), loader.project(it)?))));
        latest
    });
    let obstacle = latest.server(&entry.name, workspace).filter(|_| on).and_then(|entry| {
        let is_denied = |tool| latest.approvals.verdict(&entry.name, tool) == Some(Verdict::Deny);
        match tool.filter(|tool| !entry.offers(tool) || is_denied(tool)) {
            Some(_) => Some(
                invalid(format!("{name} is still ruled out by another rule"))
                    .hint("See includeTools and excludeTools in its entry, and approvals.deny."),
            ),
            None => entry.launch(caller).err(),
        }
    });
    let problems = obstacle.map(|error| Problem::new(Severity::Warning, Some(&entry.name), error));
    Ok(Edited { file: draft.document.path, problems: Vec::from_iter(problems) })
}

pub(super) fn no_such_server(config: &Config, server: &str, workspace: Option<&Path>) -> Error {
    let error = ErrorKind::UnknownName.error(format!("there is no server named {server:?}"));
    let names = config.servers(workspace).into_iter().map(|entry| &*entry.name);
    with_suggestion(error.hint("See: swb status"), server, names)
}

fn switch_server(draft: &mut Draft, own: &Declaration, on: bool) {
    if !on {
        draft.set_at(&member(own, "disabled"), &true.into());
    } else if own.body == json!({"disabled": true}) {
        draft.remove(&own.name);
    } else {
        draft.remove_at(&member(own, "disabled"));
        if own.body["enabled"] == false {
            draft.remove_at(&member(own, "enabled"));
        }
    }
}

fn switch_tool(draft: &mut Draft, entry: &Entry, own: Option<&Declaration>, tool: &str, on: bool) {
    let rule = format!("{}.{tool}", globset::escape(&entry.name));
    match (on, own) {
        (false, Some(own)) => draft.add_to_list(&member(own, EXCLUDE_KEYS[0]), tool),
        (false, None) => draft.add_to_list(&DENY, &rule),
        (true, None) => draft.remove_from_list(&DENY, &rule),
        (true, Some(own)) => {
            for key in EXCLUDE_KEYS {
                draft.remove_from_list(&member(own, key), tool);
            }
            let is_excluded = |key: &&str| lists(&own.body[*key], tool);
            let was_left_out = !entry.offers(tool) && !EXCLUDE_KEYS.iter().any(is_excluded);
            if was_left_out && !own.body["includeTools"].is_null() {
                draft.add_to_list(&member(own, "includeTools"), tool);
            }
        }
    }
}

fn member<'a>(declared: &'a Declaration, key: &'a str) -> Vec<&'a str> {
    declared.path.iter().map(String::as_str).chain([key]).collect()
}

fn lists(list: &Value, item: &str) -> bool {
    list.as_array().map_or(list == item, |items| items.iter().any(|it| it == item))
}

fn turned_off_elsewhere(entry: &Entry) -> Error {
    let file = entry.source.clone().unwrap_or_default();
    invalid(format!(
        "{:?} is disabled in {}, which is another program's",
        entry.name,
        file.display()
    ))
    .hint("Enable it in that program.")
}
