//! Changes to the user's file. Comments and layout are kept, and a broken file is left alone.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};
use swb_protocol::{AddParams, Edited, Error, ErrorKind, Problem, Result, Severity};

use crate::config::files::document::{Document, Format, TOO_DEEP, syntax, without_bom};
use crate::config::files::outline::{self, CONTAINERS};
use crate::config::files::sources;
use crate::config::files::table::with_suggestion;
use crate::config::servers::entry;
use crate::config::{Caller, Entry, Launch, Limits, Program, Settings, Target, invalid};
use crate::secret::Secret;

impl Settings {
    /// Writes an entry, unless it could never work. Follow it with a reload.
    pub fn add(&self, params: AddParams, caller: &Caller) -> Result<Edited> {
        let AddParams { server: name, entry, replace } = params;
        entry::check_name(&name)?;
        let mut draft = self.draft()?;
        if !replace && draft.declares(&name) {
            let file = self.places.config.display();
            return Err(invalid(format!("{file} already has a server named {name:?}"))
                .hint("Choose another name, or pass --replace."));
        }
        if !entry.is_object() {
            let message = "`entry` must be an object with a `command` or a `url`";
            return Err(ErrorKind::InvalidParams.error(message));
        }
        let body = entry.parse::<Value>().map_err(unparsed)?;
        let mut problems = self.review(&name, &body, caller)?;
        problems.extend(self.loss_of_demo().filter(|_| name != "demo"));
        draft.set(&name, &body);
        draft.save()?;
        Ok(Edited { file: self.places.config.clone(), problems })
    }

    /// Deletes an entry. Follow it with a reload.
    pub fn remove(&self, name: &str) -> Result<Edited> {
        let mut draft = self.draft()?;
        if !draft.declares(name) {
            return Err(self.not_ours(name));
        }
        draft.remove(name);
        draft.save()?;
        Ok(Edited { file: self.places.config.clone(), problems: Vec::new() })
    }

    /// Adds a glob to `approvals.allow`. The watcher applies it.
    pub fn allow(&self, glob: &str) -> Result<()> {
        let mut draft = self.draft()?;
        // The built-in server would go with the first config file, in the middle of a chat.
        if self.current().user.get("demo").is_some_and(|entry| entry.source.is_none()) {
            draft.set("demo", &json!({"command": "swb", "args": ["demo-server"]}));
        }
        let approvals = draft.root.object_value_or_set().object_value_or_set("approvals");
        let mut globs = vec![input(&glob.into())];
        globs.splice(
            ..0,
            draft.document.value["approvals"].get("allow").filter(|v| v.is_string()).map(input),
        );
        let list = approvals.array_value_or_set("allow");
        globs.into_iter().for_each(|glob| drop(list.append(glob)));
        draft.save()
    }

    pub fn draft(&self) -> Result<Draft> {
        let config = self.current();
        let path = &self.places.config;
        let limits = config.limits.for_own_file();
        let unchanged = |mut error: Error| {
            error.message.push_str("; nothing was changed");
            error
        };
        let has_servers = config.user.entries.values().any(|e| e.source.as_ref() == Some(path));
        let text = match sources::read_text(path, limits.config_bytes).map_err(unchanged)? {
            Some(text) if !sources::is_blank(&text) => text,
            Some(_) if has_servers => {
                let error = invalid(format!("{} is empty, and may be half saved", path.display()));
                return Err(unchanged(error.hint("Restore it, or save it with only {} in it.")));
            }
            _ => "{\n}\n".to_owned(),
        };
        let document = sources::parse(path, &text, Format::Own, &limits).map_err(unchanged)?;
        let root = CstRootNode::parse(without_bom(&text), &syntax())
            .map_err(|error| unchanged(invalid(format!("{}: {error}", path.display()))))?;
        Ok(Draft { document, root, has_bom: without_bom(&text).len() < text.len(), limits })
    }

    /// The warning for whoever is about to write the first config file.
    pub fn loss_of_demo(&self) -> Option<Problem> {
        self.current().user.get("demo").filter(|demo| demo.source.is_none())?;
        let error =
            invalid("now that there is a config file, the built-in \"demo\" server is gone")
                .hint("To keep it, run: swb add demo -- swb demo-server");
        Some(Problem::new(Severity::Warning, None, error))
    }

    /// What the user should know about a new entry. A fault in the entry itself is an error.
    fn review(&self, name: &str, body: &Value, caller: &Caller) -> Result<Vec<Problem>> {
        let text = json!({ "mcpServers": { name: body } }).to_string();
        let limits = self.current().limits.for_own_file();
        let parsed = Document::parse(&self.places.config, &text, Format::Own, &limits)
            .map_err(|error| if error.message.ends_with(TOO_DEEP) { too_deep() } else { error })?;
        let declared = outline::members(&parsed, CONTAINERS[0]).remove(0);
        let mut document = Document::default();
        document.path = parsed.path;
        let mut problems = Vec::new();
        let entry = self.inspect(|loader| {
            let mut context = loader.context(&document, None, &mut problems);
            Entry::read(name, &declared.table(&document), true, &mut context)
        });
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

    fn not_ours(&self, name: &str) -> Error {
        let config = self.current();
        let file = self.places.config.display();
        let error = ErrorKind::UnknownName.error(format!("{file} has no server named {name:?}"));
        let mut layers = [&config.user].into_iter().chain(config.projects.values());
        match layers.find_map(|layer| layer.get(name)).map(|entry| &entry.source) {
            Some(Some(source)) => error.hint(format!("It comes from {}", source.display())),
            Some(None) => error.hint("It is built in, and goes once there is a config file."),
            None => with_suggestion(error, name, config.user.entries.keys().map(|name| &**name)),
        }
    }
}

/// Replaces a file's content in one step, through any links, keeping its permissions. A new
/// file is open to its owner alone.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let target = link_target(path)?;
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().prefix(".swb").tempfile_in(folder)?;
        if let Ok(metadata) = fs::metadata(&target) {
            // Renaming would get round a lock that the user put on the file.
            if metadata.permissions().readonly() {
                return Err(io::Error::other("the file is read-only"));
            }
            file.as_file().set_permissions(metadata.permissions())?;
        }
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    write().map_err(|error| invalid(format!("cannot write {}: {error}", path.display())))
}

/// The user's file, open for changes.
pub struct Draft {
    /// The content before any change.
    pub document: Document,
    root: CstRootNode,
    has_bom: bool,
    limits: Limits,
}

impl Draft {
    pub fn set(&mut self, name: &str, body: &Value) {
        if let Some(property) = self.properties(name).pop() {
            return property.set_value(input(body));
        }
        let root = self.root.object_value_or_set();
        let is_bare = outline::servers(&self.document).0.iter().any(|own| own.path.len() == 1);
        let container = match self.containers().into_iter().next() {
            Some(container) => container,
            None if is_bare && !crate::config::load::KEYS.contains(&name) => root,
            None => root.object_value_or_set("mcpServers"),
        };
        container.append(name, input(body));
    }

    pub fn remove(&mut self, name: &str) {
        self.properties(name).into_iter().for_each(CstObjectProp::remove);
    }

    pub fn save(&mut self) -> Result<()> {
        write_atomically(&self.document.path, self.text()?.as_bytes())
    }

    /// The new content, checked to be readable.
    pub fn text(&self) -> Result<String> {
        let path = &self.document.path;
        let text = format!("{}{}", if self.has_bom { "\u{feff}" } else { "" }, self.root);
        sources::parse(path, &text, Format::Own, &self.limits)?;
        Ok(text)
    }

    fn declares(&self, name: &str) -> bool {
        outline::servers(&self.document).0.iter().any(|declared| declared.name == name)
    }

    /// Every declaration of `name`. The last is the one in force.
    fn properties(&self, name: &str) -> Vec<CstObjectProp> {
        let bare =
            self.root.object_value().filter(|_| outline::is_entry(&self.document.value[name]));
        self.containers().iter().chain(&bare).flat_map(|object| named(object, name)).collect()
    }

    fn containers(&self) -> Vec<CstObject> {
        let descend = |object: CstObject, key: &&str| named(&object, key).pop()?.object_value();
        let find = |path: &&[&str]| path.iter().try_fold(self.root.object_value()?, descend);
        CONTAINERS.iter().filter_map(find).collect()
    }
}

fn missing_command(launch: &Launch, caller: &Caller) -> Option<Error> {
    let Target::Program(Program { command, env, cwd, .. }) = &launch.target else { return None };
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

fn too_deep() -> Error {
    ErrorKind::Limit.error(format!("the entry is {TOO_DEEP}; nothing was changed"))
}

pub fn named(object: &CstObject, name: &str) -> Vec<CstObjectProp> {
    let mut properties = object.properties();
    properties.retain(|property| property.decoded_name().as_deref() == Some(name));
    properties
}

pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(k, value)| (k.clone(), input(value))).collect())
        }
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links form a loop"))
}
