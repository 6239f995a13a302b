//! A rule on a server from outside its entry: an editor's, or the user's own for one project.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::imports::{EditorRules, Finding, ProjectRules, Subject};
use super::tool_rules::ToolRules;
use crate::config::ServerName;
use crate::config::projects::ProjectFolders;
use crate::editors::rules::Effect;

#[derive(Clone, Debug, PartialEq)]
pub struct Restriction {
    pub server: ServerName,
    pub limit: Limit,
    /// Whether it is the rule of an editor that shares the server. A host that was given this one
    /// server is such an editor, and goes on applying its own rules.
    pub spares_sharing_hosts: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Limit {
    /// The server is not to be used. The text names the rule and its file.
    Off(String),
    Tools(Arc<ToolRules>),
}

/// An editor whose rules we follow, and those of its servers that we have.
#[derive(Debug)]
pub struct Followed {
    pub rules: EditorRules,
    pub servers: Vec<FollowedServer>,
    pub spares_sharing_hosts: bool,
    /// Whether the servers came by `--share`, and not by `imports`.
    pub are_shared: bool,
}

#[derive(Debug)]
pub struct FollowedServer {
    /// Its name here.
    pub name: ServerName,
    pub subject: Subject,
    /// The one project that the editor has it for.
    pub project: Option<PathBuf>,
    /// What a shared server's entry in the editor rules out.
    pub entry_limits: Vec<Limit>,
}

impl Followed {
    pub fn everywhere(&self) -> Vec<Restriction> {
        let servers = self.servers.iter().filter(|server| server.project.is_none());
        servers.flat_map(|server| self.restrictions(server, self.users_limits(server))).collect()
    }

    /// What holds in a project beside [`Followed::everywhere`].
    pub fn in_project(&self, project: &ProjectFolders, rules: &ProjectRules) -> Vec<Restriction> {
        let mut all = Vec::new();
        for server in &self.servers {
            let mut limits = match &server.project {
                Some(own) if project.is_covered_by(own) || project.around.as_ref() == Some(own) => {
                    self.users_limits(server)
                }
                Some(_) => continue,
                None => Vec::new(),
            };
            limits
                .extend(self.rules.in_project(rules, &server.subject).iter().filter_map(Limit::of));
            limits.extend(rules.unreadable.as_deref().map(Limit::unreadable));
            all.extend(self.restrictions(server, limits));
        }
        all
    }

    fn users_limits(&self, server: &FollowedServer) -> Vec<Limit> {
        let mut findings = self.rules.everywhere(&server.subject);
        // A linked server that these rules switch off is disabled itself, and its twins are not.
        findings.retain(|it| it.effect != Effect::Off || server.subject.entry["disabled"] != true);
        let unknown = self.rules.unreadable.as_deref().map(Limit::unreadable);
        findings
            .iter()
            .filter_map(Limit::of)
            .chain(unknown)
            .chain(server.entry_limits.clone())
            .collect()
    }

    fn restrictions(&self, server: &FollowedServer, limits: Vec<Limit>) -> Vec<Restriction> {
        let spares_sharing_hosts = self.spares_sharing_hosts;
        let restrict =
            |limit| Restriction { server: server.name.clone(), limit, spares_sharing_hosts };
        limits.into_iter().map(restrict).collect()
    }
}

impl Limit {
    /// `None` for a rule that denies nothing.
    fn of(finding: &Finding) -> Option<Self> {
        match &finding.effect {
            Effect::Off | Effect::Conditional => Some(Self::Off(finding.to_string())),
            Effect::Limits { only, denied } => {
                let rule = format!("the editor's `{}`", finding.key);
                let rules =
                    ToolRules::of_editor(rule, finding.file.clone(), only.as_deref(), denied);
                Some(Self::Tools(Arc::new(rules)))
            }
            Effect::NamesLaunch | Effect::NamesTools | Effect::NamesServer => None,
        }
    }

    pub fn unreadable(file: &Path) -> Self {
        Self::Off(format!("the rules in {}, which cannot be read", file.display()))
    }
}
