//! `swb add`, `swb remove`, `swb models add` and "always allow": single changes to the user's file.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{
    AddParams, Edited, Error, ErrorKind, Json, ModelAddParams, Problem, Result, Severity,
    ShellContext, TrustParams, TypedEntry,
};

use super::draft::{Draft, unchanged};
use super::trust;
use crate::config::files::document::{Document, Format, TOO_DEEP};
use crate::config::files::http_fields::http_url;
use crate::config::files::outline::{self, CONTAINERS};
use crate::config::files::table::with_suggestion;
use crate::config::policy::trust::TrustStore;
use crate::config::server_name::check_name;
use crate::config::{
    Caller, Entry, Globs, Launch, PROJECT_FILE, Program, Settings, Target, invalid, warning,
};
use crate::sandbox::homes;
use crate::secret::Secret;

/// Writes an entry, unless it could never work. Follow it with a reload.
pub fn add(settings: &Settings, params: AddParams, caller: &Caller) -> Result<Edited> {
    let AddParams { server: name, entry, typed, replace, project } = params;
    check_name(&name)?;
    let entry = match (entry, typed) {
        (Some(entry), None) => entry,
        (None, Some(typed)) => typed_entry(&name, typed, caller)?,
        _ => return Err(ErrorKind::InvalidParams.error("give either `entry` or `typed`")),
    };
    let workspace = project.then(|| trust::workspace(caller)).transpose()?;
    let mut draft =
        workspace.map_or_else(|| Draft::open(settings), |it| Draft::open_project(settings, it))?;
    let file = draft.document.path.clone();
    if !replace && draft.declares(&name) {
        let file = file.display();
        return Err(invalid(format!("{file} already has a server named {name:?}"))
            .hint("Choose another name, or pass --replace."));
    }
    if !entry.is_object() {
        let message = "`entry` must be an object with a `command` or a `url`";
        return Err(ErrorKind::InvalidParams.error(message));
    }
    let mut body = entry.parse::<Value>().map_err(unparsed)?;
    let problems = review(settings, &name, &body, caller)?;
    if let Some(workspace) = workspace {
        make_portable(&mut body, workspace);
    }
    draft.set(&name, &body);
    draft.save()?;
    if project {
        let approve = vec![crate::config::policy::trust::hash(&name, &body)];
        trust::trust(settings, TrustParams { approve, ..TrustParams::default() }, caller)?;
    }
    Ok(Edited { file, problems })
}

fn typed_entry(
    name: &str,
    TypedEntry { text, folder }: TypedEntry,
    caller: &Caller,
) -> Result<Json> {
    if !folder.is_absolute() {
        return Err(ErrorKind::InvalidParams.error("`typed.folder` must be an absolute path"));
    }
    let here = ShellContext {
        folder,
        path: caller.env.get("PATH").map(Into::into).unwrap_or_default(),
        environment: caller.env.get("VIRTUAL_ENV").filter(|it| !it.is_empty()).map(Into::into),
        cwd: None,
    };
    Ok(here.entry(name, &[text.trim().to_owned()])?.to_json())
}

/// Deletes an entry. Follow it with a reload.
pub fn remove(settings: &Settings, name: &str, caller: &Caller) -> Result<Edited> {
    let entry = settings.current().server(name, caller.workspace.as_deref()).cloned();
    let kept_under = entry.as_ref().and_then(|entry| entry.kept_under.clone());
    let mut draft = Draft::open(settings)?.within(kept_under.clone());
    let is_linked = |entry: &Arc<Entry>| entry.source.as_ref() != Some(&settings.places.config);
    if !draft.declares(name) || kept_under.is_some() && entry.as_ref().is_some_and(is_linked) {
        return Err(unknown_server(settings, name, caller));
    }
    let folder = draft.document.folder().to_owned();
    draft.remove(name);
    if let Some(project) = entry.and_then(|entry| kept_under.and(entry.project.clone())) {
        draft.save()?;
        let problems = delete_sandbox_homes(settings, name, &project, caller);
        return Ok(Edited { file: settings.places.config.clone(), problems });
    }
    // These would pass to the next server of that name.
    let prefix = format!("{}.", Globs::literal(name));
    let allowed =
        draft.document.value["approvals"]["allow"].as_array().cloned().unwrap_or_default();
    for pattern in allowed.iter().filter_map(Value::as_str).filter(|it| it.starts_with(&prefix)) {
        draft.remove_from_list(&["approvals", "allow"], pattern);
    }
    draft.save()?;
    let mut problems = super::install::orphaned_entries(&settings.places, name);
    problems.extend(delete_sandbox_homes(settings, name, &folder, caller));
    Ok(Edited { file: settings.places.config.clone(), problems })
}

/// As [`remove`], in the file of the caller's project.
pub fn remove_from_project(settings: &Settings, name: &str, caller: &Caller) -> Result<Edited> {
    let mut draft = Draft::open_project(settings, trust::workspace(caller)?)?;
    let file = draft.document.path.clone();
    if !draft.declares(name) {
        return Err(ErrorKind::UnknownName
            .error(format!("{} has no server named {name:?}", file.display())));
    }
    let folder = draft.document.folder().to_owned();
    draft.remove(name);
    draft.save()?;
    Ok(Edited { file, problems: delete_sandbox_homes(settings, name, &folder, caller) })
}

/// Returns a word on each folder that the entry had. `folder` holds the file that declared it.
fn delete_sandbox_homes(
    settings: &Settings,
    name: &str,
    folder: &Path,
    caller: &Caller,
) -> Vec<Problem> {
    let target = settings.current().user.get(name).and_then(|entry| entry.target(caller));
    let cwd = match &target {
        Some(Target::Program(program)) if settings.places.config.starts_with(folder) => {
            &program.cwd
        }
        _ => folder,
    };
    let report = |(home, outcome): (PathBuf, io::Result<()>)| {
        let what = outcome.map_or_else(
            |error| format!("could not be deleted: {error}"),
            |()| "was deleted".into(),
        );
        warning(Some(name), invalid(format!("its sandbox's home, {}, {what}", home.display())))
    };
    homes::delete(&settings.places, name, folder, cwd).into_iter().map(report).collect()
}

/// Writes a model's entry. Follow it with a reload.
pub fn add_model(settings: &Settings, params: ModelAddParams) -> Result<Edited> {
    let ModelAddParams { name, entry, replace } = params;
    let file = settings.places.config.clone();
    let body = entry.parse::<Value>().map_err(unparsed)?;
    if name.trim().is_empty() || !body.is_object() {
        return Err(
            ErrorKind::InvalidParams.error("a model needs a name, and an object as its entry")
        );
    }
    if let Some(url) = body["baseUrl"].as_str().filter(|url| !url.contains("${")) {
        http_url(url).map_err(unchanged)?;
    }
    let mut draft = open_keeping_demo(settings)?;
    if !replace && draft.document.value["models"].get(&name).is_some() {
        return Err(invalid(format!("{} already has a model named {name:?}", file.display()))
            .hint("Choose another name, or pass --replace."));
    }
    draft.set_at(&["models", &name], &body);
    draft.save()?;
    Ok(Edited { file, problems: Vec::new() })
}

/// Lets the agent run a tool unasked from now on. The watcher applies it. For a project's server
/// that is kept with the project's trust, since another project may have a server of that name.
pub fn allow(settings: &Settings, entry: &Entry, tool: &str) -> Result<()> {
    if let Some(workspace) = &entry.project {
        let path = crate::config::policy::trust::path(&settings.places);
        let mut store = TrustStore::read(&path)?;
        store.allow_always(workspace, &entry.name, tool);
        return store.write(&path);
    }
    let mut draft = open_keeping_demo(settings)?;
    draft.add_to_list(&["approvals", "allow"], &Globs::literal(&format!("{}.{tool}", entry.name)));
    draft.save()
}

/// The file in which a server's switches and scope are written.
pub(super) fn open_for(settings: &Settings, entry: &Entry) -> Result<Draft> {
    match (&entry.kept_under, &entry.project) {
        (None, Some(workspace)) => Draft::open_project(settings, workspace),
        (kept_under, _) => open_keeping_demo(settings)?.within(kept_under.clone()).reread(),
    }
}

/// The built-in server would go with the first config file, which an edit of no server must not cause.
pub(super) fn open_keeping_demo(settings: &Settings) -> Result<Draft> {
    let mut draft = Draft::open(settings)?;
    if settings.current().user.get("demo").is_some_and(|entry| entry.source.is_none()) {
        draft.set("demo", &json!({"command": "swb", "args": ["demo-server"]}));
    }
    Ok(draft)
}

/// What the user should know about a new entry. A fault in the entry itself is an error.
fn review(settings: &Settings, name: &str, body: &Value, caller: &Caller) -> Result<Vec<Problem>> {
    let text = json!({ "mcpServers": { name: body } }).to_string();
    let limits = settings.current().limits.for_user_config();
    // In the file, the entry is two levels down.
    if depth(body) + 2 > limits.json_depth {
        return Err(too_deep());
    }
    let parsed = Document::parse(&settings.places.config, &text, Format::UserConfig, &limits)?;
    let declared = outline::members(&parsed, CONTAINERS[0]).remove(0);
    // Positions in this made-up text would be wrong for the real file, so they are left out.
    let mut document = Document::default();
    document.path = parsed.path;
    let mut problems = Vec::new();
    let entry = settings
        .with_loader(|loader| loader.entry(name, &declared.table(&document), &mut problems));
    let fault = problems.iter().find(|p| p.severity == Severity::Error || entry.is_none());
    if let Some(fault) = fault {
        let mut error = invalid(format!("{}; nothing was changed", fault.message));
        error.hint.clone_from(&fault.hint);
        return Err(error);
    }
    let launch = entry.filter(|entry| !entry.disabled).map(|entry| entry.launch(caller));
    let unmet = launch.and_then(|it| it.map_or_else(Some, |it| missing_command(&it, caller)));
    problems.extend(unmet.map(|error| Problem::new(Severity::Warning, Some(name), error)));
    Ok(problems)
}

/// A project's file goes to other machines, so a path into the project starts at its folder.
fn make_portable(body: &mut Value, workspace: &Path) {
    let keys: &[&str] =
        if body.get("cwd").is_some() { &["cwd"] } else { &["command", "args", "env"] };
    let members = body.as_object_mut().into_iter().flatten();
    for (_, value) in members.filter(|(key, _)| keys.contains(&key.as_str())) {
        let words: Vec<_> = match value {
            Value::Array(words) => words.iter_mut().collect(),
            Value::Object(variables) => variables.values_mut().collect(),
            word => vec![word],
        };
        for word in words {
            if let Some(inside) =
                word.as_str().and_then(|it| Path::new(it).strip_prefix(workspace).ok())
            {
                *word = Path::new(".").join(inside).to_string_lossy().into();
            }
        }
    }
}

fn unknown_server(settings: &Settings, name: &str, caller: &Caller) -> Error {
    let config = settings.current();
    let file = settings.places.config.display();
    let error = ErrorKind::UnknownName.error(format!("{file} has no server named {name:?}"));
    match config.server(name, caller.workspace.as_deref()).map(|entry| &entry.source) {
        Some(Some(source)) if source.ends_with(PROJECT_FILE) => error.hint(format!(
            "It comes from {}. To remove it there, add --project.",
            source.display()
        )),
        Some(Some(source)) => error.hint(format!("It comes from {}", source.display())),
        Some(None) => error.hint("It is built in, and goes once there is a config file."),
        None => with_suggestion(error, name, config.user.entries.keys().map(|name| &**name)),
    }
}

fn missing_command(launch: &Launch, caller: &Caller) -> Option<Error> {
    let Target::Program(program) = &launch.target else { return None };
    let Program { command, env, cwd, .. } = &program.resolved(&caller.env);
    let path = env.get("PATH").map(Secret::expose).or(caller.env.get("PATH").map(String::as_str));
    which::which_in(command, path, cwd).err()?;
    let error = invalid("its command was not found, or is not executable");
    Some(error.hint("Install it, or add the server again with its full path and --force."))
}

/// serde_json tells its limit on nesting from other faults by the message alone.
fn unparsed(error: serde_json::Error) -> Error {
    match error.to_string() {
        why if why.starts_with("recursion limit") => too_deep(),
        why => ErrorKind::InvalidParams.error(format!("cannot read `entry`: {why}")),
    }
}

/// How many levels of objects and arrays the value has.
fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn too_deep() -> Error {
    ErrorKind::Limit.error(format!("the entry is {TOO_DEEP}; nothing was changed"))
}
