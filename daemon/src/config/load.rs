//! Builds the parts of a snapshot from the files. Loading never fails: faults become problems.

use std::path::Path;
use std::sync::Arc;

use swb_protocol::{Error, Json, Places, Problem, Severity, TrustEntry};

use super::files::document::{Document, Format};
use super::files::editors::Machine;
use super::files::outline::{self, Declared};
use super::files::sources::Sources;
use super::files::table::Table;
use super::files::template::Context;
use super::models::section::Models;
use super::policy::history::Retention;
use super::policy::http::HttpTable;
use super::policy::trust::{self, Record};
use super::servers::imports::{self, Catalog, Placement};
use super::snapshot::Layer;
use super::{Approvals, Config, Entry, Limits, PROJECT_FILE, invalid};

pub const KEYS: &[&str] = &[
    "mcpServers",
    "servers",
    "models",
    "defaultModel",
    "imports",
    "approvals",
    "limits",
    "http",
    "history",
];

pub struct Loader<'a> {
    pub places: &'a Places,
    pub machine: &'a Machine,
    pub sources: &'a mut Sources,
    pub limits: Limits,
    pub dotenv: Option<Arc<Document>>,
}

impl Loader<'_> {
    /// A snapshot with no projects, to succeed `old`.
    pub fn user(&mut self, old: &Config) -> Config {
        let mut config = Config::default();
        let mut problems = Vec::new();
        let path = &self.places.config;
        let reading = self.sources.read(path, Format::Own, &self.limits.for_own_file());
        let (exists, fault) = (reading.exists, reading.error.clone());
        let document = reading.report(&mut problems).unwrap_or_else(|| {
            if exists && fault.is_none() {
                let error = invalid(format!("{} is empty", path.display()));
                problems.push(warning(None, error.hint("Add a server with: swb add")));
            }
            let mut blank = Document::default();
            blank.path.clone_from(path);
            Arc::new(blank)
        });
        let root = Table::root(&document);
        let is_unread = document.value.is_null();
        let broken = fault.filter(|_| is_unread);

        read_policy(&root, &mut config, &mut problems);
        if broken.is_some() {
            // Its deny rules are unknown, and a project's servers could run without it.
            config.approvals = Approvals::deny_all();
        }
        self.limits = config.limits;
        let dotenv = self.sources.read(&self.places.env_file, Format::Dotenv, &self.limits);
        self.dotenv = dotenv.report(&mut problems);
        let mut context = self.context(&document, None, &mut problems);
        config.models = Models::read(&root, broken, &mut context);
        config.http = HttpTable::read(&root, &mut self.context(&document, None, &mut problems));

        if is_unread && !exists {
            config.user.insert(Entry::demo(self.limits.timeouts));
        }
        let own = declarations(&document, KEYS, &mut problems);
        let mut context = self.context(&document, None, &mut problems);
        for declared in &own {
            let entry = Entry::read(&declared.name, &declared.table(&document), true, &mut context);
            entry.into_iter().for_each(|entry| config.user.insert(entry));
        }
        self.link_imports(&root, Catalog::of(&own, &document), old, &mut config, &mut problems);
        config.user.problems = problems;
        config
    }

    /// `None` if the workspace has no project file.
    pub fn project(&mut self, workspace: &Path) -> Option<Layer> {
        let mut layer = Layer::default();
        let mut problems = Vec::new();
        let file = workspace.join(PROJECT_FILE);
        let reading = self.sources.read(&file, Format::Servers, &self.limits);
        let exists = reading.exists;
        let Some(document) = reading.report(&mut problems) else {
            return exists.then_some(Layer { problems, ..layer });
        };
        let root = Table::root(&document);
        let reserved = KEYS.iter().filter(|key| !matches!(**key, "mcpServers" | "servers"));
        for key in reserved.filter(|key| root.get(key).is_some_and(|v| !outline::is_entry(v))) {
            let error = root.error(key, format_args!("a project's file cannot set `{key}`"));
            let hint = format!("Move it to {}", self.places.config.display());
            problems.push(warning(None, error.hint(hint)));
        }
        let record_path = trust::path(self.places);
        self.sources.track(&record_path);
        let record = Record::read(&record_path).unwrap_or_else(|error| {
            problems.push(Problem::new(Severity::Error, None, error));
            Record::default()
        });
        let approved = record.approved(workspace);

        let declared = declarations(&document, KEYS, &mut problems);
        let mut context = self.context(&document, Some(workspace), &mut problems);
        for declared in declared {
            let (name, table) = (&declared.name, declared.table(&document));
            let hash = trust::hash(name, &declared.body);
            let trusted = approved.get(name) == Some(&hash);
            let Some(entry) = Entry::read(name, &table, trusted, &mut context) else { continue };
            if !trusted && !entry.disabled {
                let why = match approved.contains_key(name) {
                    true => "it has changed since it was trusted",
                    false => "it is not trusted yet",
                };
                let error = table.error("", why).hint(trust::HINT);
                context.problems.push(warning(Some(name), error));
            }
            layer.insert(entry);
            let entry = Json::of(&declared.body);
            let (name, file) = (name.clone(), file.clone());
            layer.shown.push(TrustEntry { name, file, entry, hash, trusted });
        }
        Some(Layer { problems, ..layer })
    }

    pub fn context<'a>(
        &'a mut self,
        document: &Document,
        project: Option<&'a Path>,
        problems: &'a mut Vec<Problem>,
    ) -> Context<'a> {
        Context {
            home: &self.machine.home,
            env_file: &self.places.env_file,
            dotenv: self.dotenv.clone(),
            folder: document.folder().to_owned(),
            project,
            limits: self.limits,
            sources: Some(self.sources),
            problems,
        }
    }

    fn link_imports(
        &mut self,
        root: &Table,
        mut catalog: Catalog,
        old: &Config,
        config: &mut Config,
        problems: &mut Vec<Problem>,
    ) {
        let sources = root.list("imports").unwrap_or_else(|error| {
            problems.push(Problem::new(Severity::Error, None, error));
            None
        });
        for source in sources.unwrap_or_default() {
            let found = imports::read(self, &source, root.document.folder(), problems);
            let found = found.unwrap_or_else(|error| {
                problems.push(warning(None, root.place("imports", error)));
                Vec::new()
            });
            for server in found.into_iter().filter(|server| server.project.is_none()) {
                let is_own = |entry: &Entry| entry.source.as_ref() == Some(&root.document.path);
                let namesake = config.user.get(&server.declared.name);
                if namesake.is_some_and(|entry| entry.disabled && is_own(entry)) {
                    continue;
                }
                let table = server.declared.table(&server.document);
                if let Some(why) = &server.skipped {
                    // The entry that `swb install` writes is expected there.
                    if server.declared.name != crate::setup::install::BRIDGE {
                        let error = table.error("", format_args!("skipped, because {why}"));
                        problems.push(warning(Some(&server.declared.name), error));
                    }
                    continue;
                }
                match catalog.place(&server) {
                    Placement::New(name) => {
                        problems.extend(server.warnings(&name));
                        let mut context = self.context(&server.document, None, problems);
                        // Which of several programs lists it first must not move a server.
                        let identity = imports::identity(&server.declared.body);
                        let known = old.user.folders.iter().find(|(known, _)| *known == identity);
                        if let Some((_, folder)) = known.filter(|(_, folder)| folder.is_dir()) {
                            context.folder.clone_from(folder);
                        }
                        config.user.folders.push((identity, context.folder.clone()));
                        let entry = Entry::read(&name, &table, true, &mut context);
                        entry.into_iter().for_each(|entry| config.user.insert(entry));
                    }
                    Placement::Same { name, alias: Some(alias) } => {
                        let (name, alias) = (name.into(), alias.into());
                        config.approvals.add_synonym(&name, &alias);
                        config.user.aliases.insert(alias, name);
                    }
                    Placement::Same { alias: None, .. } => {}
                }
            }
        }
    }
}

fn read_policy(root: &Table, config: &mut Config, problems: &mut Vec<Problem>) {
    let mut errors = Vec::new();
    config.approvals = Approvals::read(root, &mut errors);
    config.history = Retention::read(root, &mut errors);
    match root.table("limits") {
        Ok(table) => config.limits = Limits::read(&table, &mut errors),
        Err(error) => errors.push(error),
    }
    problems.extend(errors.into_iter().map(|error| Problem::new(Severity::Error, None, error)));
    for (key, known) in
        [("approvals", Approvals::KEYS), ("limits", Limits::KEYS), ("history", Retention::KEYS)]
    {
        let unknown = root.table(key).map(|table| table.unknown_keys(|_| false, known));
        problems.extend(unknown.into_iter().flatten().map(|error| warning(None, error)));
    }
}

/// The servers of a file, with warnings for what is ignored around them.
fn declarations(document: &Document, known: &[&str], problems: &mut Vec<Problem>) -> Vec<Declared> {
    let (servers, shadowed) = outline::servers(document);
    let is_known = |key: &str| {
        let value = &document.value[key];
        key == "inputs"
            || (key == "mcp" && value["servers"].is_object())
            || outline::is_entry(value)
    };
    let unknown = Table::root(document).unknown_keys(is_known, known);
    problems.extend(unknown.into_iter().map(|error| warning(None, error)));
    for path in document.repeated.iter().chain(shadowed.iter().map(|declared| &declared.path)) {
        let (at, key) = (document.locate(path), path.join("."));
        let error = invalid(format!("{at}: {key:?} is given twice, and only the last one counts"));
        problems.push(warning(None, error.hint("Merge the two, or rename one.")));
    }
    servers
}

fn warning(server: Option<&str>, error: Error) -> Problem {
    Problem::new(Severity::Warning, server, error)
}
