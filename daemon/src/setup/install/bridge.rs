//! The entry that runs `swb mcp`: which files get it, and its shape in each program.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{ErrorKind, InstallParams, Places, Problem, Result, Severity};

use super::file::EditorFile;
use super::placing::{KnownServer, KnownServers};
use super::rules::Rules;
use super::{launch, variables};
use crate::config::files::outline::Declaration;
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::bridge_command::{BridgeCommand, is_bridge};
use crate::config::servers::imports::entries_of;
use crate::config::{Caller, Env, Settings, invalid};
use crate::editors::{Editor, Forwarded, UserFolders};

#[derive(Clone)]
pub struct Bridge {
    editor: &'static Editor,
    /// Absolute, because a program started from a desktop has no shell's PATH.
    command: String,
    search: bool,
    profile: Option<String>,
    home: Option<String>,
    /// The variables of the shell that installs.
    env: Arc<Env>,
    /// Those of the `.env` file.
    stored: Value,
}

/// One file for each build of the program that has been run, or else the usual one. Of a program that
/// merges its files, these are all that exist.
pub fn files(editor: &'static Editor, folders: &UserFolders) -> Vec<PathBuf> {
    let known = editor.files(folders);
    let mut chosen = known.clone();
    chosen.retain(|file| (editor.is_for_install)(file));
    if editor.merges_files {
        chosen.retain(|file| file.exists());
    }
    chosen.retain(|file| file.parent().is_some_and(Path::is_dir));
    if chosen.is_empty() { known[..1].to_vec() } else { chosen }
}

/// The entry that has the bridge's name.
pub fn bridge_entry(editor: &'static Editor, file: &EditorFile) -> Option<Declaration> {
    entries_of(editor, &file.document).into_iter().rfind(|entry| entry.name == BRIDGE_NAME)
}

/// The keys that lead to a new entry.
pub fn path_in(editor: &'static Editor, file: &EditorFile, name: &str) -> Vec<String> {
    let container = container(editor, &file.document.value);
    container.iter().chain([&name]).map(|key| key.to_string()).collect()
}

/// The merged bridge, if entries for single servers can take its place with no rule lost.
pub fn replaceable(
    editor: &'static Editor,
    file: &EditorFile,
    rules: &Rules,
) -> Option<Declaration> {
    let has_limits = |entry: &Value| {
        let keys = ["includeTools", "excludeTools", "disabled"];
        let ours = editor.reading(file.path()).translate(entry);
        ours.is_ok_and(|ours| keys.iter().any(|key| ours.body.contains_key(*key)))
    };
    bridge_entry(editor, file).filter(|Declaration { body, .. }| {
        let is_whole = BridgeCommand::of(body)
            .is_some_and(|it| it.flags().iter().all(|flag| flag == "--search"));
        is_whole && !has_limits(body) && rules.on_bridge().is_none()
    })
}

/// Says which entry of the editor would go on offering our server `name` beside a new one.
pub fn lasting_route_to(
    name: &str,
    editor: &'static Editor,
    file: &EditorFile,
    rules: &Rules,
) -> Option<String> {
    let is_route =
        |body: &Value| BridgeCommand::of(body).is_some_and(|it| it.is_swb && it.offers(name));
    let replaced = replaceable(editor, file, rules).map(|entry| entry.path);
    let other = entries_of(editor, &file.document)
        .into_iter()
        .find(|entry| is_route(&entry.body) && Some(&entry.path) != replaced.as_ref())?;
    let why = match rules.on_bridge().filter(|_| other.name == BRIDGE_NAME) {
        Some(rule) => format!("is kept for {rule}"),
        None => "you have set up yourself".to_owned(),
    };
    Some(format!("the editor would see it twice, through {:?}, which {why}", other.name))
}

/// Fails if the merged bridge would give the editor one of its own servers again, under names that
/// one of its rules misses.
pub fn check_rules_hold(
    editor: &'static Editor,
    file: &EditorFile,
    known: &KnownServers,
    rules: &Rules,
) -> Result<()> {
    let merged = bridge_entry(editor, file).map(|entry| entry.body).unwrap_or_default();
    let command = BridgeCommand::of(&merged).unwrap_or_default();
    for entry in entries_of(editor, &file.document) {
        let link = (file.path().to_owned(), entry.name.clone());
        let body = editor.reading(file.path()).translate(&entry.body).map(|it| it.body);
        let twin = known.twin_of(&link, &body.unwrap_or_default().into());
        if twin.is_some_and(|twin| !twin.is_disabled() && command.offers(&twin.name))
            && let Some(rule) =
                rules.lost_behind_bridge(&entry.name, known.linked_to(&link).is_some())
        {
            let message = format!(
                "the editor would also get its server {:?} through Switchboard, under names that {rule} misses; nothing was changed",
                entry.name
            );
            let hint = format!("To keep the names, run: swb install {} --share", editor.name);
            return Err(invalid(message).hint(hint));
        }
    }
    Ok(())
}

impl Bridge {
    pub fn new(
        editor: &'static Editor,
        params: &InstallParams,
        settings: &Settings,
        caller: &Caller,
    ) -> Result<Self> {
        let places = &settings.places;
        let command = params.command.clone().or_else(|| std::env::current_exe().ok());
        // A client that runs from a cache makes a lasting copy of itself only once the user agrees.
        let command = command
            .filter(|path| path.is_absolute() && (params.dry_run || path.is_file()))
            .ok_or_else(|| {
                ErrorKind::InvalidParams.error("`command` must be the absolute path of swb")
            })?;
        if let Some(profile) = &params.profile {
            settings.current().profiles.get(profile)?;
        }
        let home = places.config.parent().filter(|home| Places::within(home) == *places);
        Ok(Self {
            editor,
            env: Arc::clone(&caller.env),
            stored: settings.with_loader(|loader| {
                loader.dotenv.as_ref().map(|file| file.value.clone()).unwrap_or_default()
            }),
            command: text(&command)?,
            search: params.search,
            profile: params.profile.clone(),
            home: home.map(text).transpose()?,
        })
    }

    /// This bridge, as the build of the editor that reads `file` wants it.
    pub fn for_file(&self, file: &EditorFile) -> Self {
        Self { editor: self.editor.reading(file.path()), ..self.clone() }
    }

    /// Adds the merged bridge or brings it up to date. `is_ours` says that an earlier install wrote
    /// here.
    pub fn put(
        &self,
        file: &mut EditorFile,
        is_ours: bool,
        known: &KnownServers,
    ) -> Result<Vec<Problem>> {
        let editor = self.editor;
        match bridge_entry(editor, file) {
            None => {
                file.add(&path_in(editor, file, BRIDGE_NAME), &self.merged(&json!({}), known))?
            }
            Some(old)
                if is_bridge(&old.body) || (is_ours && BridgeCommand::of(&old.body).is_some()) =>
            {
                file.update(&old, &self.merged(&old.body, known))?;
            }
            Some(other) => {
                let at = file.document.locate(&other.path);
                let message =
                    format!("{at}: another server is named {BRIDGE_NAME:?}; nothing was changed");
                return Err(invalid(message).hint("Rename it, and try again."));
            }
        }
        let others = entries_of(editor, &file.document).into_iter();
        let warn = |other: Declaration| {
            let what = "it also runs `swb mcp`, so the editor may list tools twice";
            Problem::new(Severity::Warning, None, other.table(&file.document).error("", what))
        };
        Ok(others
            .filter(|other| other.name != BRIDGE_NAME && is_bridge(&other.body))
            .map(warn)
            .collect())
    }

    /// The entry for one shared server, with the editor's own keys of the entry that it replaces.
    pub fn in_place_of(&self, old: &Value, server: &KnownServer) -> Value {
        let mut kept = old.as_object().cloned().unwrap_or_default();
        kept.retain(|key, _| !launch::is_launch_key(key));
        let command = BridgeCommand { servers: vec![&server.name], ..BridgeCommand::default() };
        self.entry(&kept.into(), &command, [server])
    }

    /// A shared server's entry, brought up to date.
    pub fn refreshed(&self, old: &Value, server: &KnownServer) -> Value {
        self.entry(old, &BridgeCommand::of(old).unwrap_or_default(), [server])
    }

    /// Keeps what the user has added to `old`: a lost `--server` would widen what the editor sees.
    fn merged(&self, old: &Value, known: &KnownServers) -> Value {
        let mut command = BridgeCommand::of(old).unwrap_or_default();
        command.search = self.search;
        command.profile = self.profile.as_deref().or(command.profile);
        let offered = known.0.iter().filter(|it| !it.is_disabled() && command.offers(&it.name));
        self.entry(old, &command, offered)
    }

    fn entry<'a>(
        &self,
        old: &Value,
        command: &BridgeCommand,
        servers: impl IntoIterator<Item = &'a KnownServer>,
    ) -> Value {
        let editor = self.editor;
        let words = [vec![self.command.clone(), "mcp".to_owned()], command.flags()].concat();
        let mut entry = old.clone();
        (editor.write_command)(&mut entry, &words);
        let env = editor.env_key;
        let mut variables = entry[env].as_object().cloned().unwrap_or_default();
        match &self.home {
            Some(home) => variables.insert("SWB_HOME".into(), home.as_str().into()),
            None => variables.shift_remove("SWB_HOME"),
        };
        if !variables.is_empty() || old.get(env).is_some() {
            entry[env] = variables.into();
        }
        for name in &variables::used_by(servers.into_iter().map(|server| &server.body), &self.env) {
            let (is_set, is_stored) =
                (self.env.contains_key(name), self.stored.get(name).is_some());
            (editor.forward)(&mut entry, &Forwarded { name, is_set, is_stored });
        }
        entry
    }
}

fn container(editor: &Editor, content: &Value) -> &'static [&'static str] {
    let is_there = |keys: &[&str]| keys.iter().fold(content, |value, key| &value[key]).is_object();
    let nested = editor.containers.iter().filter(|keys| keys.starts_with(editor.containers[0]));
    nested.copied().rfind(|keys| is_there(keys)).unwrap_or(editor.containers[0])
}

fn text(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| {
        invalid(format!("{} is not UTF-8, so no config can name it", path.display()))
    })
}
