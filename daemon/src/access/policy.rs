//! The one function that decides whether a client may see or call a tool, and says which rule does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Object, Result, swb_command};

use super::pins::{Drift, PinName};
use crate::config::servers::restriction::Limit;
use crate::config::servers::tool_rules::ToolRules;
use crate::config::{Approval, Approvals, Config, Entry, Globs, Pin, Profile, ServerName};
use crate::upstream::Item;

/// All the rules on one server, for the clients that have one profile. Equal policies give equal
/// verdicts, which is how a reload leaves most of a view alone.
#[derive(PartialEq)]
pub struct Policy {
    /// Its own name, and then those of its copies.
    pub names: Vec<ServerName>,
    pub pin: Pin,
    pub pin_name: PinName,
    tool_rules: Option<Vec<Arc<ToolRules>>>,
    /// The rule by which the server is switched off for these clients.
    switched_off_by: Option<String>,
    always_allowed: Vec<String>,
    /// Whether it is a project's or a client's server that hides a different one of the user's.
    has_a_namesake: bool,
    approvals: Approvals,
    profile: Option<(Arc<str>, Result<Profile>)>,
    config_file: PathBuf,
}

/// What of a client decides which rules hold for it.
#[derive(Default)]
pub struct Standpoint<'a> {
    pub workspace: Option<&'a Path>,
    /// The client's folder, if that lies below its workspace.
    pub subfolder: Option<&'a Path>,
    pub profile: Option<&'a Arc<str>>,
    /// Whether it is a host that has asked for one server by name, as a shared server's entry does.
    pub names_one_server: bool,
}

#[derive(Clone, PartialEq)]
pub enum Verdict {
    Allow,
    /// The agent asks the user first. A host has its own approvals, and a shell is the user.
    Ask {
        /// Whether `approvals.ask` says so, which an answer of "always" cannot lift.
        is_by_rule: bool,
    },
    Refuse(Box<Error>),
}

/// What is known of a server's tools beside its pin.
pub enum Pinned {
    /// The pin is off, or does not cover this kind of list.
    NotCompared,
    /// The comparison failed or is late.
    Unknown,
    Compared(Box<Drift>),
}

impl Policy {
    pub fn new(
        config: &Config,
        config_file: &Path,
        entry: &Entry,
        pin_name: PinName,
        Standpoint { workspace, subfolder, profile, names_one_server }: Standpoint,
    ) -> Self {
        let (mut tool_rules, mut switched_off_by) = (entry.tool_rules.clone(), None);
        let restrictions = config.restrictions(entry, workspace, subfolder);
        for restriction in restrictions.filter(|it| !(it.spares_sharing_hosts && names_one_server))
        {
            match &restriction.limit {
                // A disabled entry says so itself.
                Limit::Off(_) if entry.disabled => {}
                Limit::Off(rule) => switched_off_by = Some(rule.clone()),
                Limit::Tools(rules) => {
                    tool_rules.iter_mut().for_each(|all| all.push(Arc::clone(rules)))
                }
            }
        }
        Self {
            names: [&entry.name].into_iter().chain(&entry.aliases).cloned().collect(),
            pin: entry.pin,
            pin_name,
            tool_rules,
            switched_off_by,
            always_allowed: entry.always_allowed.clone(),
            has_a_namesake: entry.has_a_namesake
                || entry.project.is_some() && config.user.get(&entry.name).is_some(),
            approvals: config.approvals.clone(),
            profile: profile.map(|name| (Arc::clone(name), config.profiles.get(name).cloned())),
            config_file: config_file.to_owned(),
        }
    }

    /// Fails if a rule or the client's profile leaves it no use of the server at all.
    pub fn check_server(&self) -> Result<()> {
        if let Some(rule) = &self.switched_off_by {
            let message = format!("server {:?} is switched off by {rule}", self.names[0]);
            return Err(ErrorKind::NotPermitted
                .error(message)
                .hint("To use it, change that rule."));
        }
        match &self.profile {
            Some((name, profile))
                if !profile
                    .as_ref()
                    .is_ok_and(|it| self.names.iter().any(|own| it.has_server(own))) =>
            {
                Err(ErrorKind::NotPermitted
                    .error(format!("server {:?} is outside the profile {name:?}", self.names[0])))
            }
            _ => Ok(()),
        }
    }

    /// The verdict on a tool as its server lists it, and whether it counts as read-only.
    pub fn judge(&self, tool: &Arc<Item>, pinned: &Pinned) -> (Verdict, bool) {
        let name = tool.key.as_str();
        let users_word = self.override_of(name).filter(|it| it.get("annotations").is_some());
        // A server's own claim counts only once it has been accepted.
        let is_read_only = tool.overridden(users_word).is_read_only()
            && match pinned {
                _ if users_word.is_some() => true,
                Pinned::NotCompared => true,
                Pinned::Unknown => false,
                Pinned::Compared(drift) => drift.backs_read_only(name),
            };
        let is_always_allowed = self.always_allowed.iter().any(|allowed| allowed == name);
        let verdict = match (
            self.refusal(name).or_else(|| self.blocked(name, pinned)),
            self.approval(name),
        ) {
            (Some(refusal), _) => Verdict::Refuse(Box::new(refusal)),
            (None, Some(Approval::Ask)) => Verdict::Ask { is_by_rule: true },
            (None, Some(Approval::Allow)) => Verdict::Allow,
            (None, _) if is_read_only || is_always_allowed => Verdict::Allow,
            (None, _) => Verdict::Ask { is_by_rule: false },
        };
        (verdict, is_read_only)
    }

    /// The part of [`Policy::judge`] that needs only the tool's name, and so no running server.
    pub fn refusal(&self, tool: &str) -> Option<Error> {
        let name = format!("{}.{tool}", self.names[0]);
        let refuse = |rule: &str, file: &Path, hint: String| {
            let message = format!("the tool {name} is ruled out by {rule} in {}", file.display());
            Some(ErrorKind::NotPermitted.error(message).hint(hint))
        };
        let enable = || format!("To use it, run: {}", swb_command("enable", &[&name]));
        let edit = || "To use it, change that rule.".to_owned();
        let Some(tool_rules) = &self.tool_rules else {
            let message = format!(
                "the tool {name} is ruled out, since the rules in its entry cannot be read"
            );
            return Some(ErrorKind::NotPermitted.error(message).hint("See: swb status"));
        };
        if let Some((key, rules)) =
            tool_rules.iter().find_map(|it| Some((it.key_against(tool)?, it)))
        {
            let is_ours = rules.file == self.config_file;
            return refuse(key, &rules.file, if is_ours { enable() } else { edit() });
        }
        if self.approval(tool) == Some(Approval::Deny) {
            return refuse(Approval::Deny.key(), &self.config_file, edit());
        }
        match &self.profile {
            Some((_, Err(fault))) => Some(fault.clone()),
            Some((name, Ok(profile))) if self.matching(&profile.tools, tool).next().is_none() => {
                refuse(&format!("the profile {name:?}"), &self.config_file, edit())
            }
            _ => None,
        }
    }

    /// The refusal of a tool that `"pin": "block"` holds back.
    pub fn blocked(&self, tool: &str, pinned: &Pinned) -> Option<Error> {
        let Pinned::Compared(drift) = pinned else { return None };
        if self.pin != Pin::Block || !drift.affects(tool) {
            return None;
        }
        let mut refusal = drift.summary.clone()?;
        refusal.message += ", so the call is blocked";
        Some(refusal)
    }

    pub fn has_filters(&self) -> bool {
        self.tool_rules.iter().flatten().any(|rules| rules.has_filters())
    }

    /// The members that are to replace the tool's own.
    pub fn override_of(&self, tool: &str) -> Option<&Object> {
        self.tool_rules.iter().flatten().find_map(|rules| rules.override_of(tool))
    }

    fn approval(&self, tool: &str) -> Option<Approval> {
        // An allowance that names the user's own server was not given to its namesake.
        let names_it = |pattern: &str| {
            self.names.iter().any(|it| pattern.starts_with(&format!("{}.", Globs::literal(it))))
        };
        let counts = |approval, pattern: &str| {
            approval != Approval::Allow || !self.has_a_namesake || !names_it(pattern)
        };
        let mut rules = self.approvals.rules.iter();
        let rule = rules
            .find(|(approval, globs)| self.matching(globs, tool).any(|it| counts(*approval, it)));
        rule.map(|(approval, _)| *approval)
    }

    /// The patterns that match the tool under any of the server's names.
    fn matching<'a>(&'a self, globs: &'a Globs, tool: &'a str) -> impl Iterator<Item = &'a str> {
        self.names.iter().flat_map(move |server| globs.matching(&format!("{server}.{tool}")))
    }
}
