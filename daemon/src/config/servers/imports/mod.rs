//! Servers from other programs' files, in our keys and under names that are free.
//!
//! The `imports` key links them live, `swb import` copies them, and `swb install --share` takes
//! them over. All three read them here, so each means the same by an entry.

mod editor_rules;
mod entries;
mod file_denials;
mod placement;
mod working_folder;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};
use swb_protocol::{ErrorKind, Places, Problem, Result, Severity};

pub use self::editor_rules::{EditorRules, Finding, ProjectRules, Subject};
use self::entries::Found;
pub use self::entries::entries_of;
pub use self::placement::{Placement, TakenNames, free_name, identities, identity, may_have_login};
pub use self::working_folder::{IN_PROJECT, IN_PROJECT_IF_TRUSTED, is_usual_folder};
use self::working_folder::{Start, make_absolute};
use super::entry;
use crate::config::files::document::{Document, FileLimits, Format};
use crate::config::files::outline::{self, Declaration};
use crate::config::files::sources::Sources;
use crate::config::files::table::with_suggestion;
use crate::config::files::template::resolve;
use crate::config::{invalid, project_of, workspace_of};
use crate::editors::rules::Effect;
use crate::editors::{self, CLAUDE_CODE, Editor, Translation, UserFolders, WorkingFolder};

/// Reads the servers in other programs' files.
pub struct Importer<'a> {
    pub places: &'a Places,
    pub folders: &'a UserFolders,
    pub sources: &'a mut Sources,
    pub limits: FileLimits,
}

/// What one program or file has.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub servers: Vec<ImportedServer>,
    /// `None` for a file of no known program.
    pub rules: Option<EditorRules>,
}

/// A server from another file, in our keys and with its paths made absolute.
#[derive(Clone, Debug)]
pub struct ImportedServer {
    pub declared: Declaration,
    pub document: Arc<Document>,
    /// Why it cannot be used.
    pub skipped: Option<String>,
    /// The one project that its program keeps it for, if any.
    pub project: Option<PathBuf>,
    /// The program's name or the file's, for telling apart two servers of one name.
    pub origin: String,
    /// Whether several of the program's files set parts of it.
    pub is_layered: bool,
    is_in_project_file: bool,
    dropped: Vec<String>,
}

impl Importer<'_> {
    /// As [`Importer::read`], for use away from the program, which then cannot apply its own rules.
    /// A server is skipped if we cannot keep them.
    pub fn read_for_others(
        &mut self,
        source: &str,
        folder: &Path,
        problems: &mut Vec<Problem>,
    ) -> Result<Source> {
        let Source { mut servers, rules } = self.read(source, folder, problems)?;
        for (server, rules) in servers.iter_mut().zip(rules.iter().cycle()) {
            let findings = rules.everywhere(&server.subject());
            let why = why_rules_cannot_be_kept(&findings, rules.unreadable.as_deref());
            server.skipped = server.skipped.take().or(why);
        }
        for of_one_file in servers.chunk_by_mut(|a, b| a.document.path == b.document.path) {
            let document = Arc::clone(&of_one_file[0].document);
            file_denials::apply_denials(&document, of_one_file, problems);
        }
        if servers.is_empty() && Editor::named(source).is_none() {
            let path = resolve(source, &self.folders.home, folder);
            let document = self.sources.read(&path, Format::Servers, &self.limits).document;
            document.inspect(|document| file_denials::apply_denials(document, &mut [], problems));
        }
        Ok(Source { servers, rules })
    }

    /// The servers of a program or a file. It fails if there is no such thing.
    pub fn read(
        &mut self,
        source: &str,
        folder: &Path,
        problems: &mut Vec<Problem>,
    ) -> Result<Source> {
        let mut editor = Editor::named(source);
        let files = match editor {
            Some(editor) => editor.files(self.folders),
            None => vec![resolve(source.trim(), &self.folders.home, folder)],
        };
        let mut found = Vec::new();
        let mut documents = Vec::new();
        let mut is_there = false;
        for file in &files {
            let reading = self.sources.read(file, Format::Servers, &self.limits);
            is_there |= reading.exists || reading.document.is_some();
            let Some(document) = reading.report(problems) else { continue };
            editor = editor.or_else(|| Editor::of(file, &document.value));
            entries::gather(&mut found, editor, &document);
            documents.push(document);
        }
        if !is_there {
            return Err(no_such_source(source, &files[0]));
        }
        // A project's `.mcp.json` is of our own kind, and Claude Code has rules on it too.
        let owner = editor.or_else(|| CLAUDE_CODE.project_of(&files[0]).map(|_| &CLAUDE_CODE));
        let mut servers = Vec::new();
        for found in found {
            let project = match owner {
                Some(owner) => self.project_of(owner, &found.document.path),
                None => self.project_of_unknown_program(&found.document.path),
            };
            let is_in_project_file = project.is_some();
            servers
                .push(ImportedServer { is_in_project_file, ..self.import(editor, found, project) });
        }
        for document in documents.iter().filter(|_| editor.is_some_and(|it| it.has_project_records))
        {
            servers.extend(self.servers_in_records(editor, document));
        }
        let rules = owner.map(|owner| {
            let mut own_files = owner.files(self.folders);
            if !own_files.contains(&files[0]) && self.project_of(owner, &files[0]).is_none() {
                own_files.extend(files);
            }
            self.editor_rules(owner, &own_files, problems)
        });
        for (server, rules) in servers.iter_mut().zip(rules.iter().cycle()) {
            if rules.everywhere(&server.subject()).iter().any(|it| it.effect == Effect::Off) {
                server.declared.body["disabled"] = true.into();
            }
        }
        Ok(Source { servers, rules })
    }

    #[allow(clippy::disallowed_methods, reason = "entries are read on a worker")]
    fn project_of(&self, editor: &Editor, file: &Path) -> Option<PathBuf> {
        let project = editor.project_of(file).filter(|it| *it != self.folders.home)?;
        let is_users = editor.files(self.folders).iter().any(|own| own == file);
        (!is_users).then(|| dunce::canonicalize(project).unwrap_or_else(|_| project.to_owned()))
    }

    /// Programs keep a project's servers in a hidden folder at its top, as in `.roo/mcp.json`.
    fn project_of_unknown_program(&self, file: &Path) -> Option<PathBuf> {
        let folder = file.parent()?;
        let is_hidden = folder.file_name()?.as_encoded_bytes().starts_with(b".");
        project_of(folder, Some(&self.folders.home))
            .filter(|project| is_hidden && Some(&**project) == folder.parent())
    }

    /// The servers that the user-level file keeps for single projects.
    fn servers_in_records(
        &self,
        editor: Option<&'static Editor>,
        document: &Arc<Document>,
    ) -> Vec<ImportedServer> {
        let mut servers = Vec::new();
        for project in document.value["projects"].as_object().into_iter().flat_map(Map::keys) {
            for declared in outline::members(document, &["projects", project, "mcpServers"]) {
                let found = Found { declared, document: Arc::clone(document), is_layered: false };
                servers.push(self.import(editor, found, Some(project.into())));
            }
        }
        servers
    }

    /// `folder` is the one that the program keeps the server for.
    fn import(
        &self,
        editor: Option<&'static Editor>,
        found: Found,
        folder: Option<PathBuf>,
    ) -> ImportedServer {
        let Found { mut declared, document, is_layered } = found;
        let editor = editor.map(|editor| editor.reading(&document.path));
        let home = &self.folders.home;
        let project = folder.as_ref().map(|folder| workspace_of(folder, Some(home)));
        let start = match (&folder, editor.map_or(WorkingFolder::Unspecified, |it| it.folder)) {
            (None, usual) | (_, usual @ WorkingFolder::BesideFile) => Start::Of(usual, home),
            (Some(_), _) if folder == project => Start::ProjectRoot,
            (Some(folder), _) => Start::Within(folder),
        };
        let translation = match editor {
            Some(editor) => editor.translate(&declared.body),
            None => as_it_is(&declared.body),
        };
        let (mut skipped, mut dropped) = (None, Vec::new());
        match translation {
            Ok(translation) => {
                declared.body = make_absolute(translation.body, &document, start);
                dropped = translation.dropped;
            }
            Err(why) => skipped = Some(why),
        }
        if entry::is_own_bridge(&declared.table(&document), self.places.config.parent()) {
            skipped = Some("it is Switchboard's own bridge".to_owned());
        }
        let stem = document.path.file_stem().unwrap_or_default().to_string_lossy();
        let origin = editor.map_or(stem.trim_matches('.'), |editor| editor.name).to_owned();
        ImportedServer {
            declared,
            document,
            skipped,
            project,
            origin,
            is_layered,
            is_in_project_file: false,
            dropped,
        }
    }
}

impl ImportedServer {
    pub fn subject(&self) -> Subject {
        let Declaration { name, body, .. } = self.declared.clone();
        Subject { name, entry: body, is_in_project_file: self.is_in_project_file }
    }

    /// What was lost on the way to becoming the entry `name`.
    pub fn warnings(&self, name: &str) -> Vec<Problem> {
        let table = self.declared.table(&self.document);
        let mut errors: Vec<_> = (self.dropped.iter())
            .map(|key| table.error(key, format_args!("{key:?} is not imported")))
            .collect();
        if name != self.declared.name {
            let what = format!("a different server has that name, so this one is {name:?}");
            errors.push(table.error("", what));
        }
        errors.into_iter().map(|error| Problem::new(Severity::Warning, Some(name), error)).collect()
    }
}

pub fn why_rules_cannot_be_kept(findings: &[Finding], unreadable: Option<&Path>) -> Option<String> {
    let conditional = findings.iter().find(|finding| finding.effect == Effect::Conditional);
    let conditional =
        conditional.map(|rule| format!("{rule} denies some calls by their arguments"));
    conditional.or(unreadable.map(|file| format!("the rules in {} cannot be read", file.display())))
}

/// Adds patterns to the `excludeTools` of an entry.
pub fn exclude(body: &mut Value, mut patterns: Vec<String>) {
    if let Some(body) = body.as_object_mut().filter(|_| !patterns.is_empty()) {
        let written = body
            .get("excludeTools")
            .map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        // What is not a pattern is kept, so that the entry is still refused for it.
        let mut all = written.unwrap_or_default().to_vec();
        patterns.retain(|pattern| all.iter().all(|known| known != pattern));
        all.extend(patterns.into_iter().map(Value::from));
        body.insert("excludeTools".into(), all.into());
    }
}

fn as_it_is(entry: &Value) -> Result<Translation, String> {
    let mut body = entry.as_object().cloned().unwrap_or_default();
    body.retain(|_, value| !value.is_null());
    super::headers_command::from_helper(&mut body);
    Ok(Translation { body, dropped: Vec::new() })
}

fn no_such_source(source: &str, file: &Path) -> swb_protocol::Error {
    let path = file.display();
    if let Some(editor) = Editor::named(source) {
        return invalid(format!("{} has no config file at {path}", editor.name));
    }
    let names = editors::ALL.map(|editor| editor.name);
    let error = ErrorKind::UnknownName
        .error(format!("{source:?} is not a known program, and {path} does not exist"))
        .hint(format!("The programs are: {}", names.join(", ")));
    with_suggestion(error, source, names)
}
