//! Everything that the config files say at one moment, and how two such moments differ.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use swb_protocol::{Error, Problem, ReloadReport, Result, Severity, TrustEntry};

use super::caller::Caller;
use super::models::model::Model;
use super::models::section::Models;
use super::policy::approvals::Approvals;
use super::policy::history::Retention;
use super::policy::http::{Http, HttpTemplate};
use super::policy::limits::Limits;
use super::policy::profiles::Profiles;
use super::projects::Kept;
use super::server_name::ServerName;
use super::servers::entry::Entry;
use super::servers::restriction::{Followed, Restriction};

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub limits: Limits,
    pub approvals: Approvals,
    pub profiles: Profiles,
    /// The MCP registry to use in place of the official one.
    pub registry: Option<Result<url::Url>>,
    pub history: Retention,
    pub models: Models,
    pub http: Option<Result<HttpTemplate>>,
    pub user: Layer,
    /// What the user keeps for single projects, from which their layers are made.
    pub kept: Arc<[Kept]>,
    /// The editors whose rules hold for servers of ours.
    pub followed: Arc<[Followed]>,
    pub projects: BTreeMap<PathBuf, Layer>,
}

/// The servers of the user's file with its imports, or of one project's file.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub entries: IndexMap<ServerName, Arc<Entry>>,
    /// The other names of entries that several files declare alike.
    pub aliases: HashMap<ServerName, ServerName>,
    /// What each entry from `imports` runs, its file's folder, and any `cwd` that its program gave it.
    pub folders: HashMap<serde_json::Value, (PathBuf, Option<serde_json::Value>)>,
    /// The rules that hold here on servers of any layer.
    pub restrictions: Vec<Restriction>,
    pub problems: Vec<Problem>,
    /// A project's entries as they are shown for approval.
    pub for_review: Vec<TrustEntry>,
}

impl Config {
    /// A project's entry hides the user's of its name even while it is not trusted. A call that is
    /// meant for it must fail, and not go to a namesake.
    pub fn server(&self, name: &str, workspace: Option<&Path>) -> Option<&Arc<Entry>> {
        self.project(workspace)
            .and_then(|project| project.get(name))
            .or_else(|| self.user.get(name))
    }

    /// Whether `swb install --share` has taken the user's server of this name from an editor.
    pub fn is_shared(&self, name: &str) -> bool {
        let mut shared = self.followed.iter().filter(|it| it.are_shared).flat_map(|it| &it.servers);
        shared.any(|server| &*server.name == name && server.project.is_none())
    }

    /// The user's entries, then the project's, in file order and one for each name.
    pub fn servers(&self, workspace: Option<&Path>) -> Vec<&Arc<Entry>> {
        let is_in_force = |entry: &&Arc<Entry>| {
            self.server(&entry.name, workspace).is_some_and(|found| Arc::ptr_eq(found, entry))
        };
        self.layers(workspace)
            .flat_map(|layer| layer.entries.values())
            .filter(is_in_force)
            .collect()
    }

    /// The rules on a server, under any of its names, from outside its entry.
    pub fn restrictions<'a>(
        &'a self,
        entry: &'a Entry,
        workspace: Option<&Path>,
        subfolder: Option<&Path>,
    ) -> impl Iterator<Item = &'a Restriction> {
        let all = self
            .layers(workspace)
            .chain(self.project(subfolder))
            .flat_map(|layer| &layer.restrictions);
        all.filter(|it| it.server == entry.name || entry.aliases.contains(&it.server))
    }

    /// Whether `imports` names one of the project's own files, by which the user trusts the project.
    pub fn links_file_of(&self, project: &Path) -> bool {
        let mut servers = self.followed.iter().flat_map(|editor| &editor.servers);
        servers.any(|it| it.subject.is_in_project_file && it.project.as_deref() == Some(project))
    }

    pub fn problems(&self, workspace: Option<&Path>) -> Vec<Problem> {
        self.layers(workspace).flat_map(|layer| &layer.problems).cloned().collect()
    }

    pub fn model(&self, name: Option<&str>, caller: &Caller) -> Result<Model> {
        self.models.resolve(name, caller)
    }

    /// The names of the models that `caller` can use, and of the default one.
    pub fn model_names(&self, caller: &Caller) -> Result<(Vec<String>, String)> {
        self.models.listed(caller)
    }

    /// `None` if there is to be no HTTP listener.
    pub fn http(&self, caller: &Caller) -> Option<Result<Http>> {
        Some(self.http.clone()?.and_then(|http| http.fill(caller)))
    }

    /// Whether an entry that both have is under the same rules in both, for every client.
    pub fn has_same_rules(&self, other: &Self) -> bool {
        let restrictions = |config: &'_ Self| {
            let layers =
                config.projects.iter().map(|(folder, layer)| (Some(folder.clone()), layer));
            let layers =
                layers.chain([(None, &config.user)]).filter(|(_, it)| !it.restrictions.is_empty());
            Vec::from_iter(layers.map(|(folder, layer)| (folder, layer.restrictions.clone())))
        };
        self.approvals == other.approvals
            && self.profiles == other.profiles
            && restrictions(self) == restrictions(other)
    }

    pub fn changes_since(&self, old: &Self) -> ReloadReport {
        self.clone().take_over_from(old, &|_, _| None)
    }

    /// Compares this snapshot with the one that it replaces, and takes over each old entry for
    /// whose successor `keep` has an objection.
    pub fn take_over_from(
        &mut self,
        old: &Self,
        keep: &impl Fn(&Entry, &Entry) -> Option<Error>,
    ) -> ReloadReport {
        let mut report = ReloadReport::default();
        self.user.take_over_from(&old.user, keep, &mut report);
        let none = Layer::default();
        for (workspace, project) in &mut self.projects {
            project.take_over_from(old.projects.get(workspace).unwrap_or(&none), keep, &mut report);
        }
        report
    }

    fn project(&self, workspace: Option<&Path>) -> Option<&Layer> {
        self.projects.get(workspace?)
    }

    fn layers(&self, workspace: Option<&Path>) -> impl Iterator<Item = &Layer> {
        [&self.user].into_iter().chain(self.project(workspace))
    }
}

impl Layer {
    pub fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.entries.get(name).or_else(|| self.entries.get(self.aliases.get(name)?))
    }

    pub fn insert(&mut self, entry: Entry) {
        self.entries.insert(entry.name.clone(), Arc::new(entry));
    }

    fn take_over_from(
        &mut self,
        old: &Self,
        keep: &impl Fn(&Entry, &Entry) -> Option<Error>,
        report: &mut ReloadReport,
    ) {
        for (name, new) in &mut self.entries {
            let list = match old.entries.get(name) {
                None => &mut report.added,
                // All that has been worked out from an entry is known by its address.
                Some(old) if old == new => {
                    *new = Arc::clone(old);
                    &mut report.kept
                }
                Some(old) if old.runs_like(new) => &mut report.kept,
                // Disabling an entry or withdrawing trust is never overruled.
                Some(old) if !old.is_allowed() || !new.is_allowed() => &mut report.changed,
                // Nor is the wish for a sandbox.
                Some(_) if new.sandboxed => &mut report.changed,
                Some(old) => match keep(old, new) {
                    None => &mut report.changed,
                    Some(mut error) => {
                        self.problems.retain(|problem| problem.message != error.message);
                        error.message.push_str("; the previous entry stays in force");
                        self.problems.push(Problem::new(Severity::Error, Some(name), error));
                        *new = Arc::new(old.with_policy_of(new));
                        &mut report.kept
                    }
                },
            };
            list.push(name.to_string());
        }
        let removed = old.entries.keys().filter(|name| !self.entries.contains_key(*name));
        report.removed.extend(removed.map(ToString::to_string));
        report.problems.extend(self.problems.iter().cloned());
    }
}
