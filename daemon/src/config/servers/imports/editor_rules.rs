//! An editor's rules about its servers, which it keeps apart from their entries. No route through
//! Switchboard may allow what they deny.

#![allow(clippy::disallowed_methods, reason = "files are read on a worker")]

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use swb_protocol::Problem;

use super::Importer;
use crate::config::files::document::{Document, Format};
use crate::config::projects::ProjectFolders;
use crate::editors::Editor;
use crate::editors::rules::{Effect, Server};

#[derive(Clone, Debug)]
pub struct EditorRules {
    pub editor: &'static Editor,
    /// The user's and the administrator's.
    files: Vec<Arc<Document>>,
    /// One that could not be read, so that its rules are unknown.
    pub unreadable: Option<PathBuf>,
}

/// The rules that hold in one project, beside the user's.
#[derive(Default)]
pub struct ProjectRules {
    files: Vec<Arc<Document>>,
    /// The editor's records of the project: each one's file, and its key under `projects`.
    records: Vec<(Arc<Document>, String)>,
    pub unreadable: Option<PathBuf>,
}

/// The server that rules are asked about.
#[derive(Clone, Debug)]
pub struct Subject {
    /// Its name in the editor.
    pub name: String,
    /// Its entry in our keys, or null if the editor reaches it through us.
    pub entry: Value,
    pub is_in_project_file: bool,
}

/// What one rule does to a server.
#[derive(Clone, Debug)]
pub struct Finding {
    pub effect: Effect,
    /// The keys that lead to the rule. It is empty for a rule that is the whole file.
    pub key: &'static str,
    pub file: PathBuf,
}

impl Importer<'_> {
    /// `files` are the editor's user-level files of servers, the usual one first.
    pub fn editor_rules(
        &mut self,
        editor: &'static Editor,
        files: &[PathBuf],
        problems: &mut Vec<Problem>,
    ) -> EditorRules {
        let folder = (editor.settings.folder)(&files[0], &self.folders.home);
        let mut paths = Vec::from_iter(editor.settings.user.iter().map(|path| folder.join(path)));
        paths.extend(
            editor.settings.managed.iter().map(PathBuf::from).filter(|it| it.is_absolute()),
        );
        // The faults of these are reported with their servers.
        let (mut all, broken) = self.settings_files(files, &mut Vec::new());
        let (more, unreadable) = self.settings_files(&paths, problems);
        all.extend(more);
        let unreadable = unreadable.or(broken.filter(|_| !editor.rules.is_empty()));
        EditorRules { editor, files: all, unreadable }
    }

    /// A worktree also has the rules of its repository's main checkout.
    pub fn project_rules(
        &mut self,
        rules: &EditorRules,
        project: &ProjectFolders,
        problems: &mut Vec<Problem>,
    ) -> ProjectRules {
        let mut paths = rules.paths_in(project);
        paths.retain(|path| rules.files.iter().all(|known| known.path != *path));
        let (files, unreadable) = self.settings_files(&paths, problems);
        let records = rules.records().filter(|(_, key)| project.is_covered_by(Path::new(key)));
        let records = records.map(|(file, key)| (Arc::clone(file), key.clone())).collect();
        ProjectRules { files, records, unreadable }
    }

    /// The descriptions of the editor's agents, the user's and those of `projects`. They deny
    /// nothing to the editor as a whole, but may name tools.
    pub fn agent_rules(&mut self, editor: &Editor, projects: &[PathBuf]) -> ProjectRules {
        let folder = (editor.settings.folder)(&editor.files(self.folders)[0], &self.folders.home);
        let [of_user, of_project] = editor.settings.agents;
        let of_projects =
            projects.iter().flat_map(|it| of_project.iter().map(|path| it.join(path)));
        let paths = Vec::from_iter(of_user.iter().map(|path| folder.join(path)).chain(of_projects));
        ProjectRules {
            files: self.settings_files(&paths, &mut Vec::new()).0,
            ..ProjectRules::default()
        }
    }

    /// The files at these paths and in these folders, and one that cannot be read.
    fn settings_files(
        &mut self,
        paths: &[PathBuf],
        problems: &mut Vec<Problem>,
    ) -> (Vec<Arc<Document>>, Option<PathBuf>) {
        let (mut documents, mut unreadable) = (Vec::new(), None);
        for path in paths.iter().flat_map(|path| self.sources.files_at(path)).collect::<Vec<_>>() {
            let format = match path.extension().and_then(|it| it.to_str()) {
                Some("json" | "jsonc" | "toml") => Format::Servers,
                Some("md") => Format::Text,
                _ => continue,
            };
            let reading = self.sources.read(&path, format, &self.limits);
            if reading.document.is_none() && reading.error.is_some() {
                unreadable = Some(path);
            }
            documents.extend(reading.report(problems));
        }
        (documents, unreadable)
    }
}

impl EditorRules {
    /// Those of an editor whose `file` does not answer.
    pub fn unknown(editor: &'static Editor, file: &Path) -> Self {
        Self { editor, files: Vec::new(), unreadable: Some(file.to_owned()) }
    }

    /// What the user's and the administrator's rules do to a server.
    pub fn everywhere(&self, subject: &Subject) -> Vec<Finding> {
        self.files.iter().flat_map(|file| self.judge(subject, file, &file.value, false)).collect()
    }

    pub fn in_project(&self, project: &ProjectRules, subject: &Subject) -> Vec<Finding> {
        let files = project.files.iter().map(|file| (file, &file.value));
        let records =
            project.records.iter().map(|(file, key)| (file, &file.value["projects"][key]));
        files
            .chain(records)
            .flat_map(|(file, content)| self.judge(subject, file, content, true))
            .collect()
    }

    /// Each file or record that holds for the user or in the project, with its content.
    pub fn settings<'a>(
        &'a self,
        project: &'a ProjectRules,
    ) -> impl Iterator<Item = (&'a Path, &'a Value)> {
        let files = self.files.iter().chain(&project.files).map(|it| (&*it.path, &it.value));
        files.chain(project.records.iter().map(|(it, key)| (&*it.path, &it.value["projects"][key])))
    }

    /// The projects that the editor has been used in. Some editors key `projects` by folder, and
    /// others a whole file.
    pub fn remembered_projects(&self) -> Vec<PathBuf> {
        let maps = self.files.iter().flat_map(|file| [&file.value, &file.value["projects"]]);
        let keys = maps.filter_map(Value::as_object).flat_map(|map| map.keys());
        keys.map(PathBuf::from).filter(|path| path.is_absolute()).collect()
    }

    /// Whether the editor may have rules for this project.
    pub fn may_bear_on(&self, project: &ProjectFolders) -> bool {
        self.records().any(|(_, key)| project.is_covered_by(Path::new(key)))
            || self.paths_in(project).iter().any(|path| path.exists())
    }

    fn paths_in(&self, project: &ProjectFolders) -> Vec<PathBuf> {
        let Editor { project_files, settings, rules, .. } = self.editor;
        let own = project_files.iter().chain(settings.project).filter(|_| !rules.is_empty());
        project.checkouts().flat_map(|folder| own.clone().map(|path| folder.join(path))).collect()
    }

    fn records(&self) -> impl Iterator<Item = (&Arc<Document>, &String)> {
        let files = self.files.iter().filter(|_| self.editor.has_project_records);
        files.flat_map(|file| {
            let projects = file.value["projects"].as_object().into_iter().flatten();
            projects.map(move |(key, _)| (file, key))
        })
    }

    fn judge(
        &self,
        subject: &Subject,
        file: &Document,
        content: &Value,
        is_rule_of_project: bool,
    ) -> Vec<Finding> {
        let Subject { name, entry, is_in_project_file } = subject;
        let file = &file.path;
        let server = Server {
            name,
            entry,
            is_in_project_file: *is_in_project_file,
            file,
            is_rule_of_project,
        };
        let mut findings = Vec::new();
        for rule in self.editor.rules {
            let key = rule.path.trim_end_matches(".*");
            let effects = rule.effects(content, &server).into_iter();
            findings.extend(effects.map(|effect| Finding { effect, key, file: file.clone() }));
        }
        findings
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key {
            "" => write!(f, "a rule in {}", self.file.display()),
            key => write!(f, "the editor's `{key}` in {}", self.file.display()),
        }
    }
}
