//! One install or undo, while its plan is being made.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstRootNode;
use serde_json::Value;
use swb_protocol::{MovedServer, Result, split_bom};

use super::check::Failures;
use super::file::{EditorFile, diff_lines, redacted};
use super::json;
use super::placing::KnownServer;
use super::plan::Plan;
use super::state::{InstallState, KeptEntry};
use crate::config::files::document::syntax;
use crate::config::policy::trust;
use crate::config::servers::imports::Importer;
use crate::config::{Caller, Settings, invalid, projects};
use crate::editors::{Editor, UserFolders};
use crate::setup::draft::Draft;

pub struct Installer<'a> {
    pub settings: &'a Settings,
    pub editor: &'static Editor,
    pub caller: &'a Caller,
    /// The servers that failed their check, once there has been one.
    pub failures: &'a Failures,
    pub folders: UserFolders,
    pub state: InstallState,
    pub plan: Plan,
    /// The servers that this install has taken over for single projects.
    pub taken_for_projects: Vec<KnownServer>,
    /// The editor's entries that stand for a server which its project no longer has.
    pub departed: Vec<Vec<String>>,
}

/// Our own config file, open for changes.
pub struct UserConfigEdit {
    pub draft: Draft,
    diff: Vec<String>,
    /// Single keys to set or remove, which keeps the comments in the rest of their entries.
    keys: Vec<(Vec<String>, Option<Value>)>,
}

impl UserConfigEdit {
    pub fn add(&mut self, name: &str, body: &Value) {
        self.draft.set(name, body);
        self.diff.extend(diff_lines('+', &user_config_path(name), &redacted(body)));
    }

    pub fn remove(&mut self, name: &str, body: &Value) {
        self.draft.remove(name);
        self.diff.extend(diff_lines('-', &user_config_path(name), &redacted(body)));
    }

    /// Sets the entry that is kept for a project under `key`, or with no `body` removes it.
    pub fn set_for_project(&mut self, key: &str, name: &str, body: Option<&Value>) -> Result<()> {
        let mut draft = self.draft.reread()?.within(Some(key.to_owned()));
        let path =
            Vec::from_iter(projects::container(key).into_iter().chain([name]).map(str::to_owned));
        let old = draft.servers().into_iter().find(|it| it.name == name);
        self.diff.extend(old.iter().flat_map(|old| diff_lines('-', &path, &redacted(&old.body))));
        self.diff.extend(body.iter().flat_map(|body| diff_lines('+', &path, &redacted(body))));
        match body {
            Some(body) => draft.set(name, body),
            None => draft.remove(name),
        }
        self.draft = draft.within(None).reread()?;
        Ok(())
    }

    /// Takes back what an install has kept for a project, unless it has been edited since.
    pub fn give_up(
        &mut self,
        name: &str,
        KeptEntry { key, written, found }: &KeptEntry,
    ) -> Result<()> {
        match self.kept_for_project(key, name).is_some_and(|it| trust::hash(name, it) == *written) {
            true => self.set_for_project(key, name, found.as_ref()),
            false => Ok(()),
        }
    }

    /// The entry or the adjustment that is kept for a project under `key`.
    pub fn kept_for_project(&self, key: &str, name: &str) -> Option<&Value> {
        let container = projects::container(key).into_iter();
        container.fold(&self.draft.document.value, |value, key| &value[key]).get(name)
    }

    /// Sets a key that holds no secret, in the entry at `path`.
    pub fn set_key(&mut self, path: &[String], key: &str, value: &Value) {
        self.diff.push(format!("+ {}.{key}: {value}", path.join(".")));
        self.keys.push(([path, &[key.to_owned()]].concat(), Some(value.clone())));
    }

    pub fn remove_key(&mut self, path: &[String], key: &str) {
        self.diff.push(format!("- {}.{key}", path.join(".")));
        self.keys.push(([path, &[key.to_owned()]].concat(), None));
    }

    fn text(&self) -> Result<String> {
        let text = self.draft.text()?;
        let (bom, content) = split_bom(&text);
        let fault = || invalid(format!("cannot edit {}", self.draft.document.path.display()));
        let root = CstRootNode::parse(content, &syntax()).map_err(|_| fault())?;
        for (path, value) in &self.keys {
            match value {
                Some(value) => json::set(&root, path, value),
                None => json::remove(&root, path).map(drop),
            }
            .ok_or_else(fault)?;
        }
        Ok(format!("{bom}{root}"))
    }
}

impl Installer<'_> {
    pub fn open(&self, paths: Vec<PathBuf>) -> Result<Vec<EditorFile>> {
        let limits = self.settings.current().limits.for_files();
        paths.iter().map(|path| EditorFile::open(path, limits)).collect()
    }

    /// Reads the editor's files from where the caller's variables put them.
    pub fn with_importer<T>(&self, read: impl FnOnce(&mut Importer) -> T) -> T {
        self.settings.with_loader(|loader| {
            read(&mut Importer { folders: &self.folders, ..loader.importer() })
        })
    }

    /// Our own file, with what the plan has changed in it so far.
    pub fn own_draft(&self) -> Result<Draft> {
        let draft = Draft::open(self.settings)?;
        match self.plan.pending(&draft.document.path) {
            Some(text) => draft.with_text(text),
            None => Ok(draft),
        }
    }

    pub fn open_user_config(&self) -> Result<UserConfigEdit> {
        Ok(UserConfigEdit { draft: self.own_draft()?, diff: Vec::new(), keys: Vec::new() })
    }

    /// A line of the preview about one of the editor's servers.
    pub fn report_on(&self, name: &str, project: Option<&Path>) -> MovedServer {
        let (name, editor) = (name.to_owned(), self.editor.name.to_owned());
        MovedServer { name, editor, project: project.map(Path::to_owned), ..MovedServer::default() }
    }

    pub fn save(&mut self, edit: UserConfigEdit) -> Result<()> {
        if !edit.diff.is_empty() {
            let after = Some(edit.text()?);
            self.plan.write(&self.settings.places.config, edit.draft.on_disk, after, edit.diff);
        }
        Ok(())
    }
}

/// The keys that lead to a server in our own file.
pub fn user_config_path(name: &str) -> [String; 2] {
    ["mcpServers".to_owned(), name.to_owned()]
}
