//! Builds the parts of a snapshot from the files. Loading never fails: faults become problems.

use std::path::Path;
use std::sync::Arc;

use swb_protocol::{Json, Places, Problem, Result, Severity, TrustEntry};

use super::caller::PROJECT_FILE;
use super::files::disk::read_text;
use super::files::document::{Document, Format};
use super::files::editors::UserFolders;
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
use super::policy::trust::{self, TrustStore};
use super::problem::{invalid, warning};
use super::server_name::BRIDGE_NAME;
use super::servers::adjustment;
use super::servers::bridge_command::is_bridge;
use super::servers::entry::Entry;
use super::servers::imports::{self, Importer, Placement, TakenNames};
use super::servers::tool_rules::ToolRules;
use super::snapshot::{Config, Layer};

/// One pass over the files.
pub struct Loader<'a> {
    pub places: &'a Places,
    pub folders: &'a UserFolders,
    pub vault: &'a Arc<Vault>,
    pub sources: &'a mut Sources,
    pub limits: Limits,
    pub dotenv: Option<Arc<Document>>,
}

impl Loader<'_> {
    /// The user's file and its imports, as a snapshot with no projects that will replace `old`.
    pub fn user(&mut self, old: &Config) -> Config {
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
            Err(error) => problems.push(Problem::new(Severity::Error, None, error)),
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
        self.link_imports(&root, taken_names, &adjustments, old, &mut config, &mut problems);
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

    /// `None` if the workspace has no project file.
    pub fn project(&mut self, workspace: &Path) -> Option<Layer> {
        self.read_project(workspace, true)
    }

    /// As [`Loader::project`], without a warning for each entry that is not trusted.
    pub fn project_for_review(&mut self, workspace: &Path) -> Option<Layer> {
        self.read_project(workspace, false)
    }

    /// Reads one of the user's entries. `None` for our own bridge, which would call itself.
    pub fn entry(
        &mut self,
        name: &str,
        table: &Table,
        problems: &mut Vec<Problem>,
    ) -> Option<Entry> {
        let timeouts = self.limits.timeouts;
        Entry::read(name, table, true, timeouts, &mut self.context(table.document, None, problems))
    }

    pub fn importer(&mut self) -> Importer<'_> {
        let limits = self.limits.for_files();
        Importer { places: self.places, folders: self.folders, sources: self.sources, limits }
    }

    fn read_project(&mut self, workspace: &Path, warn_of_untrusted: bool) -> Option<Layer> {
        let mut layer = Layer::default();
        let mut problems = Vec::new();
        let file = workspace.join(PROJECT_FILE);
        let reading = self.sources.read(&file, Format::Servers, &self.limits.for_files());
        let exists = reading.exists;
        let fault = reading.error.clone();
        let document = reading.report(&mut problems);
        if document.is_none() && !exists {
            return None;
        }
        let trust_path = trust::path(self.places);
        self.sources.track(&trust_path);
        let trust_store = TrustStore::read(&trust_path).unwrap_or_else(|error| {
            problems.push(Problem::new(Severity::Error, None, error));
            TrustStore::default()
        });
        let approved = trust_store.approved(workspace);
        // Calls for the servers that it seems to have must not go to the user's of the same names.
        if document.as_ref().is_none_or(|it| outline::servers(it).0.is_empty()) {
            let fault = fault.unwrap_or_else(|| {
                invalid(format!("its entry in {} cannot be read", file.display()))
            });
            let text =
                read_text(&file, self.limits.config_bytes).ok().flatten().unwrap_or_default();
            let had = approved.keys().filter(|_| document.is_none() || text.trim().is_empty());
            for name in had.map(String::as_str).chain(outline::likely_names(&text)) {
                layer.insert(Entry::unreadable(name, &file, fault.clone()));
            }
        }
        let Some(document) = document else { return Some(Layer { problems, ..layer }) };
        let root = Table::root(&document);
        let reserved =
            TOP_LEVEL_KEYS.iter().filter(|key| !matches!(**key, "mcpServers" | "servers"));
        for key in
            reserved.filter(|key| root.get(key).is_some_and(|v| !outline::is_bare_entry(key, v)))
        {
            let error = root.error(key, format_args!("a project's file cannot set `{key}`"));
            let hint = format!("Move it to {}", self.places.config.display());
            problems.push(warning(None, error.hint(hint)));
        }

        let declared = declarations(&document, &mut problems);
        let timeouts = self.limits.timeouts;
        let mut context = self.context(&document, Some(workspace), &mut problems);
        for declared in declared {
            let name = &declared.name;
            let table = declared.table(&document);
            let hash = trust::hash(name, &declared.body);
            let trusted =
                approved.get(name).is_some_and(|it| trust_store.covers(it, name, &declared.body));
            let Some(mut entry) = Entry::read(name, &table, trusted, timeouts, &mut context) else {
                continue;
            };
            entry.was_approved = approved.contains_key(name);
            entry.always_allowed = trust_store.always_allowed(workspace, name);
            if warn_of_untrusted && !trusted && !entry.disabled {
                let why = match entry.was_approved {
                    true => "it has changed since it was trusted",
                    false => "it is not trusted yet",
                };
                let error = table.error("", why).hint(trust::HINT);
                context.problems.push(warning(Some(name), error));
            }
            layer.insert(entry);
            let entry = Json::of(&declared.body);
            let name = name.clone();
            let file = file.clone();
            layer.for_review.push(TrustEntry { name, file, entry, hash, trusted });
        }
        Some(Layer { problems, ..layer })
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
            folder: document.folder().to_owned(),
            project,
            limits: self.limits.for_files(),
            sources: Some(self.sources),
            problems,
        }
    }

    #[allow(clippy::disallowed_methods, reason = "entries are read on a worker")]
    fn link_imports(
        &mut self,
        root: &Table,
        mut taken_names: TakenNames,
        adjustments: &[Declaration],
        old: &Config,
        config: &mut Config,
        problems: &mut Vec<Problem>,
    ) {
        let sources = root.list("imports").unwrap_or_else(|error| {
            problems.push(Problem::new(Severity::Error, None, error));
            None
        });
        for source in sources.unwrap_or_default() {
            let found =
                self.importer().read_with_tool_rules(&source, root.document.folder(), problems);
            let found = found.unwrap_or_else(|error| {
                problems.push(warning(None, root.place("imports", error)));
                Vec::new()
            });
            let beside = imports::identities(&found);
            for server in found.into_iter().filter(|server| server.project.is_none()) {
                let is_own = |entry: &Entry| entry.source.as_ref() == Some(&root.document.path);
                let namesake = config.user.get(&server.declared.name);
                if namesake.is_some_and(|entry| entry.disabled && is_own(entry)) {
                    continue;
                }
                let table = server.declared.table(&server.document);
                if let Some(why) = &server.skipped {
                    // The entry that `swb install` writes is expected there.
                    if server.declared.name != BRIDGE_NAME && !is_bridge(&server.declared.body) {
                        let error = table.error("", format_args!("skipped, because {why}"));
                        problems.push(warning(Some(&server.declared.name), error));
                    }
                    continue;
                }
                // Its plain name may come to be another server's, so rules are kept under this one too.
                let lasting_name = format!("{}-{}", server.declared.name, server.origin);
                let lasting_name = Some(lasting_name).filter(|it| config.user.get(it).is_none());
                match taken_names.place(&server, &beside) {
                    Placement::New(name) => {
                        problems.extend(server.warnings(&name));
                        let timeouts = self.limits.timeouts;
                        let mut context = self.context(&server.document, None, problems);
                        // Which of several programs lists it first must not move a server.
                        let identity = imports::identity(&server.declared.body);
                        if let Some(folder) =
                            old.user.folders.get(&identity).filter(|it| it.is_dir())
                        {
                            context.folder.clone_from(folder);
                        }
                        config.user.folders.insert(identity, context.folder.clone());
                        let mut declared = server.declared.clone();
                        for own in adjustments.iter().filter(|own| {
                            own.name == name || Some(&own.name) == lasting_name.as_ref()
                        }) {
                            adjustment::apply(&own.body, &mut declared.body);
                        }
                        let table = declared.table(&server.document);
                        if let Some(mut entry) =
                            Entry::read(&name, &table, true, timeouts, &mut context)
                        {
                            entry
                                .aliases
                                .extend(lasting_name.filter(|it| *it != name).map(Into::into));
                            config.user.insert(entry);
                        }
                    }
                    Placement::Same { name, alias } => {
                        let Some(entry) = config.user.entries.get_mut(name.as_str()) else {
                            continue;
                        };
                        let entry = Arc::make_mut(entry);
                        let rules = ToolRules::read(&table, Entry::KEYS).inspect_err(|error| {
                            problems.push(Problem::new(
                                Severity::Error,
                                Some(&name),
                                error.clone(),
                            ));
                        });
                        entry.add_rules(rules.ok().map(|rules| vec![Arc::new(rules)]));
                        for alias in alias.iter().chain(&lasting_name) {
                            let turns_it_off = |own: &Declaration| {
                                own.name == *alias && own.body["disabled"] == true
                            };
                            entry.disabled |= adjustments.iter().any(turns_it_off);
                            entry.aliases.push(alias.as_str().into());
                        }
                        if let Some(alias) = alias {
                            config.user.aliases.insert(alias.into(), name.into());
                        }
                    }
                }
            }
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
