//! Builds the parts of a snapshot from the files. Loading never fails: faults become problems.

mod links;
mod project;
mod shared;

use std::path::Path;
use std::sync::Arc;

use swb_protocol::{Places, Problem, Result, Severity};

use self::links::OwnFile;
use super::files::document::{Document, Format};
use super::files::http_fields::http_url;
use super::files::outline::{self, Declaration, TOP_LEVEL_KEYS};
use super::files::sources::Sources;
use super::files::table::Table;
use super::files::template::TemplateContext;
use super::files::vault::{SecretsFile, Vault};
use super::models::section::Models;
use super::policy::approvals::Approvals;
use super::policy::history::Retention;
use super::policy::http::HttpTemplate;
use super::policy::limits::Limits;
use super::policy::profiles::Profiles;
use super::policy::report::SectionReport;
use super::problem::{invalid, warning};
use super::projects;
use super::servers::adjustment;
use super::servers::entry::Entry;
use super::servers::imports::{Importer, TakenNames};
use super::snapshot::Config;
use crate::editors::UserFolders;

/// One pass over the files.
pub struct Loader<'a> {
    pub places: &'a Places,
    pub folders: &'a UserFolders,
    pub vault: &'a Arc<Vault>,
    pub sources: &'a mut Sources,
    pub limits: Limits,
    pub dotenv: Option<Arc<Document>>,
    /// What the user's files last said, on which a project's layer depends.
    pub user: Arc<Config>,
}

impl Loader<'_> {
    /// The user's file and its imports, as a snapshot with no projects.
    pub fn user(&mut self) -> Config {
        let mut config = Config::default();
        let mut problems = Vec::new();
        let path = &self.places.config;
        let reading = self.sources.read(path, Format::UserConfig, &self.limits.for_user_config());
        let exists = reading.exists;
        let fault = reading.error.clone();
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

        let mut report = SectionReport::default();
        config.approvals = Approvals::read(&root, &mut report);
        config.profiles = Profiles::read(&root, &mut report);
        config.registry = read_registry(&root);
        report.errors.extend(config.registry.clone().and_then(Result::err));
        config.history = Retention::read(&root, &mut report);
        config.limits = Limits::read(&root, &mut report);
        problems.extend(report.into_problems());
        if broken.is_some() {
            // Its deny rules are unknown, and a project's servers could run without it.
            config.approvals = Approvals::deny_all();
        }
        self.limits = config.limits;
        let dotenv =
            self.sources.read(&self.places.env_file, Format::Dotenv, &self.limits.for_files());
        self.dotenv = dotenv.report(&mut problems);
        let secrets = SecretsFile::path(self.places);
        self.sources.track(&secrets);
        match SecretsFile::read(&secrets) {
            Ok(secrets) => self.vault.sync(secrets),
            Err(error) => {
                self.sources.note_fault(&error);
                problems.push(Problem::new(Severity::Error, None, error));
            }
        }
        let mut context = self.context(&document, None, &mut problems);
        config.models = Models::read(&root, broken, &mut context);
        config.http = HttpTemplate::read(&root, &mut self.context(&document, None, &mut problems));

        if is_unread && !exists {
            config.user.insert(Entry::demo(self.limits.timeouts));
        }
        let declared = declarations(&document, &mut problems);
        let taken_names = TakenNames::of(&declared, &document);
        let (adjustments, own): (Vec<_>, Vec<_>) =
            declared.into_iter().partition(|declared| adjustment::is_adjustment(&declared.body));
        for declared in &own {
            let entry = self.entry(&declared.name, &declared.table(&document), &mut problems);
            entry.into_iter().for_each(|entry| config.user.insert(entry));
        }
        let kept = projects::read(&document, &self.folders.home, &mut problems);
        let own_file =
            OwnFile { document: &document, taken_names, adjustments: &adjustments, kept };
        self.link(own_file, &mut config, &mut problems);
        // One that adjusts nothing is read as any entry that lacks a command.
        for declared in &adjustments {
            let is_alias =
                |entry: &Arc<Entry>| entry.aliases.iter().any(|it| **it == declared.name);
            if config.user.get(&declared.name).is_none()
                && !config.user.entries.values().any(is_alias)
            {
                let entry = self.entry(&declared.name, &declared.table(&document), &mut problems);
                entry.into_iter().for_each(|entry| config.user.insert(entry));
            }
        }
        config.user.problems = problems;
        config
    }

    /// Reads one of the user's entries. `None` for our own bridge, which would call itself.
    pub fn entry(
        &mut self,
        name: &str,
        table: &Table,
        problems: &mut Vec<Problem>,
    ) -> Option<Entry> {
        self.entry_for(None, name, table, problems)
    }

    /// As [`Loader::entry`], for one that may be kept for a project.
    pub fn entry_for(
        &mut self,
        project: Option<&Path>,
        name: &str,
        table: &Table,
        problems: &mut Vec<Problem>,
    ) -> Option<Entry> {
        let timeouts = self.limits.timeouts;
        Entry::read(
            name,
            table,
            true,
            timeouts,
            &mut self.context(table.document, project, problems),
        )
    }

    pub fn importer(&mut self) -> Importer<'_> {
        let limits = self.limits.for_files();
        Importer { places: self.places, folders: self.folders, sources: self.sources, limits }
    }

    fn context<'a>(
        &'a mut self,
        document: &Document,
        project: Option<&'a Path>,
        problems: &'a mut Vec<Problem>,
    ) -> TemplateContext<'a> {
        TemplateContext {
            home: &self.folders.home,
            env_file: &self.places.env_file,
            dotenv: self.dotenv.clone(),
            vault: self.vault,
            folder: project.unwrap_or(document.folder()).to_owned(),
            project,
            limits: self.limits.for_files(),
            sources: Some(self.sources),
            problems,
        }
    }
}

/// In a bare map of servers, `registry` may be a server's name.
fn read_registry(root: &Table) -> Option<Result<url::Url>> {
    root.get("registry").filter(|value| !outline::is_entry(value))?;
    let text = root.text("registry").transpose()?;
    Some(text.and_then(|text| http_url(&text).map_err(|error| root.place("registry", error))))
}

/// The servers of a file, with warnings for what is ignored around them.
fn declarations(document: &Document, problems: &mut Vec<Problem>) -> Vec<Declaration> {
    let (servers, shadowed) = outline::servers(document);
    let is_known = |key: &str| {
        let value = &document.value[key];
        key == "inputs"
            || (key == "mcp" && value["servers"].is_object())
            || outline::is_entry(value)
    };
    let unknown = Table::root(document).unknown_keys(is_known, TOP_LEVEL_KEYS);
    problems.extend(unknown.into_iter().map(|error| warning(None, error)));
    for path in document.repeated.iter().chain(shadowed.iter().map(|declared| &declared.path)) {
        let at = document.locate(path);
        let key = path.join(".");
        let error = invalid(format!("{at}: {key:?} is given twice, and only the last one counts"));
        problems.push(warning(None, error.hint("Merge the two, or rename one.")));
    }
    servers
}
