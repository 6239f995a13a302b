//! Servers from other programs' files, in our keys and under names that are free.
//!
//! The `imports` key links them live, and `swb import` copies them. Both read them here, so a copy
//! means what the link meant.

mod host_rules;
mod placement;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};
use swb_protocol::{ErrorKind, Places, Problem, Result, Severity};

pub use self::placement::{Placement, TakenNames, free_name, identities, identity, may_have_login};
use super::dialect;
use super::entry;
use super::working_folder::WorkingFolder;
use crate::config::files::document::{Document, FileLimits, Format};
use crate::config::files::editors::{Editor, UserFolders};
use crate::config::files::outline::{self, Declaration};
use crate::config::files::sources::Sources;
use crate::config::files::table::{Table, with_suggestion};
use crate::config::files::template;
use crate::config::files::template::{escape, resolve};
use crate::config::policy::globs::on_tools_of;
use crate::config::policy::report::SectionReport;
use crate::config::{Approval, Approvals, invalid, warning};

/// Reads the servers in other programs' files.
pub struct Importer<'a> {
    pub places: &'a Places,
    pub folders: &'a UserFolders,
    pub sources: &'a mut Sources,
    pub limits: FileLimits,
}

/// A server from another file, in our keys and with its paths made absolute.
pub struct ImportedServer {
    pub declared: Declaration,
    pub document: Arc<Document>,
    /// Why it cannot be used.
    pub skipped: Option<String>,
    /// The one project that its program keeps it for, if any.
    pub project: Option<PathBuf>,
    /// The program's name or the file's, for telling apart two servers of one name.
    pub origin: String,
    editor: Option<Editor>,
    dropped: Vec<String>,
}

impl Importer<'_> {
    /// As [`Importer::read`], for use away from the program, where its rules on tools do not reach.
    pub fn read_with_tool_rules(
        &mut self,
        source: &str,
        folder: &Path,
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<ImportedServer>> {
        let mut found = self.read(source, folder, problems)?;
        if found.iter().any(|server| server.editor == Some(Editor::ClaudeCode)) {
            let denials = self.claude_code_denials(problems);
            for Declaration { name, body, .. } in found.iter_mut().map(|s| &mut s.declared) {
                exclude(body, host_rules::denied_tools(&denials, name));
            }
        }
        for of_one_file in found.chunk_by_mut(|a, b| a.document.path == b.document.path) {
            let document = Arc::clone(&of_one_file[0].document);
            apply_denials(&document, of_one_file, problems);
        }
        if found.is_empty() && Editor::named(source).is_none() {
            let path = template::resolve(source, &self.folders.home, folder);
            let document = self.sources.read(&path, Format::Servers, &self.limits).document;
            document.inspect(|document| apply_denials(document, &mut [], problems));
        }
        Ok(found)
    }

    /// The servers of a program or a file. It fails if there is no such thing.
    pub fn read(
        &mut self,
        source: &str,
        folder: &Path,
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<ImportedServer>> {
        let editor = Editor::named(source);
        let home = &self.folders.home;
        let files = match editor {
            Some(editor) => editor.files(self.folders),
            None => vec![resolve(source.trim(), home, folder)],
        };
        let mut found: Vec<ImportedServer> = Vec::new();
        let mut is_there = false;
        let mut rule_problems = Vec::new();
        for file in &files {
            let reading = self.sources.read(file, Format::Servers, &self.limits);
            is_there |= reading.exists || reading.document.is_some();
            let Some(document) = reading.report(problems) else { continue };
            let editor = editor.or_else(|| Editor::of(&document));
            let servers = dialect::servers(editor, &document);
            if editor == Some(Editor::Opencode) {
                let overridden: HashSet<&str> = servers.iter().map(|it| &*it.name).collect();
                found.retain(|earlier| !overridden.contains(&*earlier.declared.name));
            }
            for declared in servers {
                let mut server = ImportedServer::new(editor, declared, &document, self);
                if let Some(editor) = editor
                    && self.is_switched_off(
                        editor,
                        &document,
                        &server.declared.name,
                        &mut rule_problems,
                    )
                {
                    server.declared.body["disabled"] = true.into();
                }
                found.push(server);
            }
            if editor == Some(Editor::ClaudeCode) {
                found.extend(local_servers(&document, self));
            }
        }
        // Each server reads the same file of rules, so one report of its fault is enough.
        problems.extend(rule_problems.into_iter().take(1));
        if is_there {
            return Ok(found);
        }
        let path = files[0].display();
        Err(match editor {
            Some(editor) => invalid(format!("{} has no config file at {path}", editor.name())),
            None => {
                let names = Editor::ALL.map(Editor::name);
                let error = ErrorKind::UnknownName
                    .error(format!("{source:?} is not a known program, and {path} does not exist"))
                    .hint(format!("The programs are: {}", names.join(", ")));
                with_suggestion(error, source, names)
            }
        })
    }
}

impl ImportedServer {
    /// What was lost on the way to becoming the entry `name`.
    pub fn warnings(&self, name: &str) -> Vec<Problem> {
        let table = self.declared.table(&self.document);
        let mut errors: Vec<_> = (self.dropped.iter())
            .map(|key| table.error(key, format_args!("{key:?} is not imported")))
            .collect();
        if let Some(project) = &self.project {
            let what =
                format!("it was for {} alone, but a copy serves every folder", project.display());
            errors.push(table.error("", what));
        }
        if name != self.declared.name {
            let what = format!("a different server has that name, so this one is {name:?}");
            errors.push(table.error("", what));
        }
        errors.into_iter().map(|error| Problem::new(Severity::Warning, Some(name), error)).collect()
    }

    fn new(
        editor: Option<Editor>,
        declared: Declaration,
        document: &Arc<Document>,
        importer: &Importer,
    ) -> Self {
        let stem = document.path.file_stem().unwrap_or_default().to_string_lossy();
        let mut found = Self {
            declared,
            document: document.clone(),
            skipped: None,
            project: None,
            origin: editor.map_or(stem.trim_matches('.'), |editor| editor.name()).to_owned(),
            editor,
            dropped: Vec::new(),
        };
        match dialect::translate(editor, &found.declared.body) {
            Ok(translation) => {
                found.declared.body = WorkingFolder::of(editor, document, importer.folders)
                    .make_absolute(translation.body, document);
                found.dropped = translation.dropped;
            }
            Err(why) => found.skipped = Some(why.to_owned()),
        }
        if entry::is_own_bridge(&found.declared.table(document), importer.places.config.parent()) {
            found.skipped = Some("it is Switchboard's own bridge".to_owned());
        }
        found
    }
}

/// Claude Code's servers for single projects. Each runs in its project's folder.
fn local_servers(document: &Arc<Document>, importer: &Importer) -> Vec<ImportedServer> {
    let mut found = Vec::new();
    for project in document.value["projects"].as_object().into_iter().flat_map(Map::keys) {
        for declared in outline::members(document, &["projects", project]) {
            let mut server =
                ImportedServer::new(Some(Editor::ClaudeCode), declared, document, importer);
            if server.declared.body.get("command").is_some() {
                server.declared.body["cwd"] = escape(project).into();
            }
            found.push(ImportedServer { project: Some(project.into()), ..server });
        }
    }
    found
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

/// Turns a file's denials into exclusions on its own servers, and warns of those that name none.
fn apply_denials(document: &Document, servers: &mut [ImportedServer], problems: &mut Vec<Problem>) {
    for rule in denials_in(document, problems) {
        let mut is_applied = false;
        for Declaration { name, body, .. } in servers.iter_mut().map(|it| &mut it.declared) {
            let patterns = Vec::from_iter(on_tools_of(&rule, name));
            is_applied |= !patterns.is_empty();
            exclude(body, patterns);
        }
        if !is_applied {
            let what = format_args!(
                "the denial {rule:?} names none of this file's servers, so it is not imported"
            );
            let error = Table::root(document).error("approvals", what);
            problems.push(warning(None, error.hint("Repeat it in your own config.")));
        }
    }
}

/// The `approvals.deny` of a file of Switchboard's own kind, such as a team's. Its other sections
/// are about a whole daemon, so they are reported and left out.
fn denials_in(document: &Document, problems: &mut Vec<Problem>) -> Vec<String> {
    let root = Table::root(document);
    let mut report = SectionReport::default();
    let Approvals { rules } = Approvals::read(&root, &mut report);
    problems.extend(report.into_problems());
    let mut denials = Vec::new();
    for (approval, globs) in rules {
        // A list in braces may name several servers, so it cannot be split between them.
        let (whole, split): (Vec<_>, Vec<_>) = globs.patterns().iter().cloned().partition(|it| {
            it.split('.').next().is_some_and(|start| start.contains('{') && !start.contains('}'))
        });
        if approval != Approval::Deny || !whole.is_empty() {
            let what = format_args!("some of `{}` is not imported", approval.key());
            problems.push(warning(
                None,
                root.error("approvals", what).hint("Repeat those rules in your own config."),
            ));
        }
        if approval == Approval::Deny {
            denials = split;
        }
    }
    denials
}
