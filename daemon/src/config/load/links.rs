//! The `imports` key: other programs' servers, linked into the user's layer with their rules.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use swb_protocol::{Problem, Severity};

use super::Loader;
use crate::config::files::document::Document;
use crate::config::files::outline::Declaration;
use crate::config::files::path_facts::PathFacts;
use crate::config::files::sources::Sources;
use crate::config::files::table::Table;
use crate::config::projects::{self, Kept};
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::adjustment;
use crate::config::servers::bridge_command::is_bridge;
use crate::config::servers::imports::{
    self, ImportedServer, Importer, Placement, Source, TakenNames,
};
use crate::config::servers::restriction::{Followed, FollowedServer};
use crate::config::servers::tool_rules::ToolRules;
use crate::config::{Config, Entry, Layer, warning};

/// What the user's own file declares.
pub struct OwnFile<'a> {
    pub document: &'a Arc<Document>,
    pub taken_names: TakenNames,
    pub adjustments: &'a [Declaration],
    pub kept: Vec<Kept>,
}

impl Loader<'_> {
    pub(super) fn link(
        &mut self,
        mut own: OwnFile,
        config: &mut Config,
        problems: &mut Vec<Problem>,
    ) {
        let root = Table::root(own.document);
        let sources = root.list("imports").unwrap_or_else(|error| {
            problems.push(Problem::new(Severity::Error, None, error));
            None
        });
        let mut followed = Vec::new();
        let mut names_in_projects: HashMap<PathBuf, TakenNames> = HashMap::new();
        for source in sources.unwrap_or_default() {
            let found = self.read_import(&source, &root, problems);
            let Source { mut servers, rules } = Source::clone(&found);
            own.kept.extend(Vec::from_iter(servers.iter().filter_map(|it| self.refused(it, &own))));
            servers.retain(|server| is_wanted(server, &own, &config.user, problems));
            let beside = imports::identities(&servers);
            let mut linked = Vec::new();
            for server in servers {
                let name = match &server.project {
                    None => {
                        self.link_server(&server, &beside, &mut own, &mut config.user, problems)
                    }
                    Some(project) => {
                        let names = names_in_projects.entry(project.clone());
                        let names = names.or_insert_with(|| own.names_in(project));
                        let key = projects::key_for(project, own.document, &self.folders.home);
                        keep(&server, key, names, &mut own.kept)
                    }
                };
                let (subject, project) = (server.subject(), server.project);
                linked.push(FollowedServer {
                    name: name.into(),
                    subject,
                    project,
                    entry_limits: Vec::new(),
                });
            }
            followed.extend(rules.map(|rules| Followed {
                rules,
                servers: linked,
                spares_sharing_hosts: false,
                are_shared: false,
            }));
        }
        followed.extend(self.shared_servers(&followed, problems));
        config.user.restrictions.extend(followed.iter().flat_map(Followed::everywhere));
        config.followed = followed.into();
        config.kept = own.kept.into();
    }

    /// One whose disk does not answer stays as it was, and holds up nothing else.
    fn read_import(
        &mut self,
        source: &str,
        root: &Table,
        problems: &mut Vec<Problem>,
    ) -> Arc<Source> {
        let (places, folders) = (self.places.clone(), self.folders.clone());
        let (name, folder) = (source.to_owned(), root.document.folder().to_owned());
        let limits = self.limits.for_files();
        let read = move |sources: &mut Sources| {
            let mut importer = Importer { places: &places, folders: &folders, sources, limits };
            let mut problems = Vec::new();
            (importer.read_for_others(&name, &folder, &mut problems).map(Arc::new), problems)
        };
        match self.sources.read_apart(&format!("the import {source:?}"), problems, read) {
            Ok((found, of_files)) => {
                problems.extend(of_files);
                let warn = |error| problems.push(warning(None, root.place("imports", error)));
                found.map_err(warn).unwrap_or_default()
            }
            Err(late) => {
                problems.push(Problem::new(Severity::Error, None, late));
                Arc::default()
            }
        }
    }

    /// What stands for a project's server that is skipped, so that its calls do not go to the user's
    /// server of that name.
    fn refused(&self, server: &ImportedServer, own: &OwnFile) -> Option<Kept> {
        let ImportedServer { declared, document, .. } = server;
        let (project, why) = (server.project.clone()?, server.skipped.as_ref()?);
        let is_declared = |it: &Kept| it.project == project && it.declared.name == declared.name;
        if is_bridge(&declared.body) || own.kept.iter().any(is_declared) {
            return None;
        }
        Some(Kept {
            key: projects::key_for(&project, own.document, &self.folders.home),
            project,
            declared: declared.clone(),
            document: Arc::clone(document),
            fault: Some(declared.table(document).error("", format_args!("skipped, because {why}"))),
        })
    }

    /// Returns the name of the entry that the server has become, or is a copy of.
    #[allow(clippy::disallowed_methods, reason = "entries are read on a worker")]
    fn link_server(
        &mut self,
        server: &ImportedServer,
        beside: &HashMap<String, Value>,
        own: &mut OwnFile,
        layer: &mut Layer,
        problems: &mut Vec<Problem>,
    ) -> String {
        // Its plain name may come to be another server's, so rules are kept under this one too.
        let lasting_name = format!("{}-{}", server.declared.name, server.origin);
        let lasting_name = Some(lasting_name).filter(|it| layer.get(it).is_none());
        let name = match own.taken_names.place(server, beside) {
            Placement::New(name) => name,
            Placement::Same { name, alias } => {
                let aliases: Vec<_> = alias.iter().chain(&lasting_name).collect();
                add_copy(server, &name, &aliases, own.adjustments, layer, problems);
                layer.aliases.extend(alias.map(|alias| (alias.into(), name.as_str().into())));
                return name;
            }
        };
        problems.extend(server.warnings(&name));
        let mut declared = server.declared.clone();
        // Which of several programs lists it first must not move a server that is running.
        let identity = imports::identity(&declared.body);
        let usual_cwd = Some(declared.body["cwd"].clone()).filter(imports::is_usual_folder);
        let earlier = self.user.user.folders.get(&identity).filter(|(folder, _)| {
            folder == server.document.folder() || PathFacts::of(folder).is_folder
        });
        let (folder, cwd) = earlier
            .cloned()
            .unwrap_or_else(|| (server.document.folder().to_owned(), usual_cwd.clone()));
        if usual_cwd.is_some() || cwd.is_some() {
            declared.body["cwd"] = cwd.clone().into();
        }
        layer.folders.insert(identity, (folder.clone(), cwd));
        let is_its_own =
            |it: &&Declaration| it.name == name || Some(&it.name) == lasting_name.as_ref();
        for own in own.adjustments.iter().filter(is_its_own) {
            adjustment::apply(&own.body, &mut declared.body);
        }
        let timeouts = self.limits.timeouts;
        let mut context = self.context(&server.document, None, problems);
        context.folder = folder;
        if let Some(mut entry) =
            Entry::read(&name, &declared.table(&server.document), true, timeouts, &mut context)
        {
            entry.aliases.extend(lasting_name.filter(|it| *it != name).map(Into::into));
            layer.insert(entry);
        }
        name
    }
}

impl OwnFile<'_> {
    fn names_in(&self, project: &PathBuf) -> TakenNames {
        let own =
            self.kept.iter().filter(|it| it.project == *project).map(|it| it.declared.clone());
        let servers = own.filter(|it| !adjustment::is_adjustment_for_project(&it.body));
        TakenNames::in_project(&Vec::from_iter(servers), self.document)
    }
}

fn is_wanted(
    server: &ImportedServer,
    own: &OwnFile,
    layer: &Layer,
    problems: &mut Vec<Problem>,
) -> bool {
    let Declaration { name, body, .. } = &server.declared;
    let is_own = |entry: &Entry| entry.source.as_ref() == Some(&own.document.path);
    if layer.get(name).is_some_and(|entry| entry.disabled && is_own(entry)) {
        return false;
    }
    let Some(why) = &server.skipped else { return true };
    // The entry that `swb install` writes is expected there.
    if name != BRIDGE_NAME && !is_bridge(body) {
        let error = server
            .declared
            .table(&server.document)
            .error("", format_args!("skipped, because {why}"));
        problems.push(warning(Some(name), error));
    }
    false
}

/// Keeps a server for its project, and returns its name there.
fn keep(
    server: &ImportedServer,
    key: String,
    names: &mut TakenNames,
    kept: &mut Vec<Kept>,
) -> String {
    let project = server.project.clone().unwrap_or_default();
    let mut declared = server.declared.clone();
    match names.place(server, &HashMap::new()) {
        Placement::New(name) => declared.name = name,
        // Only its rules are added to the server that is there.
        Placement::Same { name, .. } => {
            declared.name = name;
            let keys = declared.body.as_object_mut().into_iter();
            keys.for_each(|keys| {
                keys.retain(|key, _| adjustment::RULE_KEYS.contains(&key.as_str()))
            });
        }
    }
    let name = declared.name.clone();
    if declared.body.as_object().is_some_and(|keys| !keys.is_empty()) {
        let document = Arc::clone(&server.document);
        kept.push(Kept { project, key, declared, document, fault: None });
    }
    name
}

/// Gives the entry `name` the rules and the names of a server that is a copy of it.
fn add_copy(
    copy: &ImportedServer,
    name: &str,
    aliases: &[&String],
    adjustments: &[Declaration],
    layer: &mut Layer,
    problems: &mut Vec<Problem>,
) {
    let Some(entry) = layer.entries.get_mut(name).map(Arc::make_mut) else { return };
    let rules =
        ToolRules::read(&copy.declared.table(&copy.document), Entry::KEYS).inspect_err(|error| {
            problems.push(Problem::new(Severity::Error, Some(name), error.clone()))
        });
    entry.add_rules(rules.ok().map(|rules| vec![Arc::new(rules)]));
    for alias in aliases {
        entry.disabled |=
            adjustments.iter().any(|own| own.name == **alias && own.body["disabled"] == true);
        entry.aliases.push(alias.as_str().into());
    }
}
