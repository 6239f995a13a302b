//! `swb enable` and `swb disable`, for a server or one of its tools.
//!
//! An imported server's file is another program's, so its switches go in the user's own: an entry
//! that only says `disabled`, or a rule in `approvals.deny`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use swb_protocol::{Edited, Error, ErrorKind, Problem, Result, Severity, SwitchParams};

use super::draft::Draft;
use super::edit::{open_for, open_keeping_demo};
use crate::access::pins::PinName;
use crate::access::{Policy, Standpoint};
use crate::config::files::outline::Declaration;
use crate::config::files::table::with_suggestion;
use crate::config::server_name::readings;
use crate::config::servers::adjustment::is_adjustment;
use crate::config::servers::tool_rules::EXCLUDE_KEYS;
use crate::config::{Caller, Config, Entry, Globs, Settings, invalid, projects};

const DENY: [&str; 2] = ["approvals", "deny"];

/// Turns `name`, which is `server` or `server.tool`, on or off. A `*` in it makes a pattern, unless
/// it `is_known_tool`. Follow it with a reload.
pub fn switch(
    settings: &Settings,
    SwitchParams { name, personal }: &SwitchParams,
    on: bool,
    is_known_tool: bool,
    caller: &Caller,
) -> Result<Edited> {
    let config = settings.current();
    let workspace = caller.workspace.as_deref();
    let Some((entry, tool)) = readings(name, '.')
        .find_map(|(server, tool)| Some((config.server(server, workspace)?, tool)))
    else {
        return Err(no_such_server(&config, name.split('.').next().unwrap_or(name), workspace));
    };
    let pattern = tool.map(|tool| match tool.contains('*') && !is_known_tool {
        true => tool.to_owned(),
        false => Globs::literal(tool),
    });
    let file = match entry.project.as_deref().filter(|_| entry.is_in_project_file()) {
        Some(project) if *personal => switch_for_user(settings, entry, project, pattern, on)?,
        project => {
            if let Some(project) = project.filter(|_| on) {
                switch_for_user(settings, entry, project, pattern.clone(), on)?;
            }
            switch_in_own_file(settings, entry, tool.zip(pattern.as_deref()), on)?
        }
    };

    let latest = settings.with_loader(|loader| {
        let mut latest = loader.user();
        loader.user = Arc::new(latest.clone());
        latest.projects.extend(workspace.and_then(|it| Some((it.into(), loader.project(it)?))));
        latest
    });
    let obstacle = latest.server(&entry.name, workspace).filter(|_| on).and_then(|entry| {
        let standpoint = Standpoint { workspace, ..Standpoint::default() };
        let policy =
            Policy::new(&latest, &settings.places.config, entry, PinName::of(entry), standpoint);
        match policy.check_server().err().or_else(|| policy.refusal(tool?)) {
            Some(refusal) => Some(
                invalid(format!("{name} is still ruled out by another rule")).hint(refusal.message),
            ),
            None => entry.launch(caller).err(),
        }
    });
    let problems = obstacle.map(|error| Problem::new(Severity::Warning, Some(&entry.name), error));
    Ok(Edited { file, problems: Vec::from_iter(problems) })
}

/// `tool` is a tool's name, and the pattern that stands for it. Returns the file.
fn switch_in_own_file(
    settings: &Settings,
    entry: &Entry,
    tool: Option<(&str, &str)>,
    on: bool,
) -> Result<PathBuf> {
    let mut draft = open_for(settings, entry)?;
    let declared = draft.servers();
    let own = |name: &str| declared.iter().find(|it| it.name == name);
    let written = own(&entry.name).filter(|it| !is_adjustment(&it.body));
    match (tool, written) {
        (Some((tool, pattern)), _) => switch_tool(&mut draft, entry, written, tool, pattern, on),
        (None, Some(written)) if !on => switch_server(&mut draft, written, on),
        (None, None) if on && entry.disabled && names(entry).all(|name| own(name).is_none()) => {
            return Err(turned_off_elsewhere(entry));
        }
        // Under each of its names, so that it stays off if the file that gave it the first one drops it.
        (None, _) => {
            for name in names(entry) {
                match own(name) {
                    Some(adjustment) => switch_server(&mut draft, adjustment, on),
                    None if !on => draft.set(name, &json!({"disabled": true})),
                    None => {}
                }
            }
        }
    }
    draft.save()?;
    Ok(draft.document.path)
}

/// Switches a server of a project's file, or the tools that fit `pattern`, in the user's own file.
fn switch_for_user(
    settings: &Settings,
    entry: &Entry,
    project: &Path,
    pattern: Option<String>,
    on: bool,
) -> Result<PathBuf> {
    let mut draft = open_keeping_demo(settings)?;
    let home = settings.with_loader(|loader| loader.folders.home.clone());
    let key = projects::key_for(project, &draft.document, &home);
    draft = draft.within(Some(key.clone()));
    if on && !draft.declares(&entry.name) {
        return Ok(draft.document.path);
    }
    let adjustment = [&projects::container(&key)[..], &[&*entry.name]].concat();
    let member = |key| [&adjustment[..], &[key]].concat();
    match (pattern, on) {
        (Some(pattern), false) => draft.add_to_list(&member(EXCLUDE_KEYS[0]), &pattern),
        (Some(pattern), true) => draft.remove_from_list(&member(EXCLUDE_KEYS[0]), &pattern),
        (None, false) => draft.set_at(&member("disabled"), &true.into()),
        (None, true) => draft.remove_at(&member("disabled")),
    }
    if draft.value_at(&adjustment) == json!({}) {
        draft.remove(&entry.name);
    }
    draft.save()?;
    Ok(draft.document.path)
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

fn switch_tool(
    draft: &mut Draft,
    entry: &Entry,
    own: Option<&Declaration>,
    tool: &str,
    pattern: &str,
    on: bool,
) {
    if own.is_none() || on {
        let edit = if on { Draft::remove_from_list } else { Draft::add_to_list };
        for name in names(entry).filter(|name| own.is_none() || *name != &*entry.name) {
            edit(draft, &DENY, &format!("{}.{pattern}", Globs::literal(name)));
        }
    }
    let Some(own) = own else { return };
    if !on {
        return draft.add_to_list(&member(own, EXCLUDE_KEYS[0]), pattern);
    }
    for key in EXCLUDE_KEYS {
        draft.remove_from_list(&member(own, key), pattern);
    }
    let own_rules = entry.tool_rules.iter().flatten().next();
    let is_left_out = own_rules.and_then(|rules| rules.key_against(tool)) == Some("includeTools");
    if is_left_out && !own.body["includeTools"].is_null() {
        draft.add_to_list(&member(own, "includeTools"), pattern);
    }
}

fn names(entry: &Entry) -> impl Iterator<Item = &str> {
    [&entry.name].into_iter().chain(&entry.aliases).map(|name| &**name)
}

fn member<'a>(declared: &'a Declaration, key: &'a str) -> Vec<&'a str> {
    declared.path.iter().map(String::as_str).chain([key]).collect()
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
