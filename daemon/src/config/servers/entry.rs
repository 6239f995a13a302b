//! One declared server. A broken entry is still an entry: it fails alone, when it is used.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::policy::approvals::reject_misspelling;
use swb_protocol::{Error, ErrorKind, Problem, Result, Severity, swb_command};

use super::bridge_command::BridgeCommand;
use super::command;
use super::known_launches::KnownLaunches;
use super::launch::{Launch, Target};
use super::launch_template::LaunchTemplate;
use super::sandbox;
use super::scope::Scope;
use super::tool_rules::ToolRules;
use crate::config::files::table::Table;
use crate::config::files::template::{Expansion, TemplateContext};
use crate::config::git::Checkout;
use crate::config::policy::trust;
use crate::config::server_name::check_name;
use crate::config::{Caller, Limits, Sampling, ServerName, Timeouts, invalid};
use crate::editors::fold;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: ServerName,
    /// The file that declares it. The built-in server has none.
    pub source: Option<PathBuf>,
    /// The workspace, for an entry of a project's file.
    pub project: Option<PathBuf>,
    /// For an entry that the user keeps for one project: that project's key in the user's file.
    pub kept_under: Option<String>,
    pub scope: Scope,
    /// The scope as the user wrote it. With none, a server that asks for roots is split by them.
    pub written_scope: Option<Scope>,
    pub disabled: bool,
    pub trusted: bool,
    pub exclusive: bool,
    /// Whether it starts when a host connects, and not at the first call.
    pub is_eager: bool,
    /// Whether it asks for a sandbox, even in a way that is wrong.
    pub sandboxed: bool,
    pub pin: Pin,
    pub sampling: Option<Sampling>,
    /// Set if a client has brought it for its own connection. It tells one such entry from another.
    pub attachment: Option<u64>,
    /// The names of its copies in other files. A rule on any of them holds for it.
    pub aliases: Vec<ServerName>,
    /// Whether it only stands for a name in a project's file that cannot be read.
    pub is_guessed: bool,
    /// For an attached entry: whether a different configured server has its name.
    pub has_a_namesake: bool,
    /// What its login is kept under: its name, and for a project's entry its repository too.
    pub login: String,
    /// For a project's entry: whether some form of it has been approved in that folder.
    pub was_approved: bool,
    /// For a project's entry: the tools that the user has answered "always" for.
    pub always_allowed: Vec<String>,
    pub timeouts: Timeouts,
    /// Its own, and then those of its copies. `None` if any cannot be read, and then no tool is offered.
    pub tool_rules: Option<Vec<Arc<ToolRules>>>,
    launch_template: Result<LaunchTemplate>,
    launches: KnownLaunches,
}

/// What follows when a server's tools or instructions are no longer those that were accepted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    Warn,
    Block,
    Off,
}

impl Entry {
    pub fn is_attached(&self) -> bool {
        self.attachment.is_some()
    }

    /// Takes on what a copy of this server rules out. Denials from all sources add up.
    pub fn add_rules(&mut self, more: Option<Vec<Arc<ToolRules>>>) {
        self.tool_rules = self.tool_rules.take().zip(more).map(|(own, more)| [own, more].concat());
    }

    /// Takes on the sandbox of the server that this is a copy of, if that has one.
    pub fn add_sandbox_of(&mut self, original: &Self) {
        if original.sandboxed {
            self.sandboxed = true;
            self.launches = KnownLaunches::default();
            self.launch_template = match (&self.launch_template, &original.launch_template) {
                (Ok(own), Ok(theirs)) => Ok(own.with_sandbox_of(theirs)),
                (Err(fault), _) | (_, Err(fault)) => Err(fault.clone()),
            };
        }
    }

    pub fn use_login_of(&mut self, original: &Self) {
        self.login = original.login.clone();
        self.launches = KnownLaunches::default();
    }

    pub fn is_remote(&self) -> bool {
        self.launch_template.as_ref().is_ok_and(LaunchTemplate::is_remote)
    }

    /// What it would start or reach, even if it is disabled.
    pub fn target(&self, caller: &Caller) -> Option<Target> {
        let launch =
            self.launch_template.as_ref().ok()?.launch(&self.name, &mut Expansion::new(caller));
        Some(launch.ok()?.target)
    }

    /// As [`Entry::target`], without any values that the caller lacks.
    pub fn rough_target(&self, caller: &Caller) -> Option<Target> {
        let mut expansion = Expansion { is_lenient: true, ..Expansion::new(caller) };
        Some(self.launch_template.as_ref().ok()?.launch(&self.name, &mut expansion).ok()?.target)
    }

    /// Stands for a project's entry whose file cannot be read.
    pub fn unreadable(name: &str, file: &Path, fault: Error) -> Self {
        Self {
            name: name.into(),
            source: Some(file.to_owned()),
            project: file.parent().map(Path::to_owned),
            scope: Scope::Workspace,
            was_approved: true,
            is_guessed: true,
            launch_template: Err(fault),
            ..Self::demo(Limits::default().timeouts)
        }
    }

    pub fn launch(&self, caller: &Caller) -> Result<Arc<Launch>> {
        self.check_allowed()?;
        Ok(self.launches.share(self.filled_in_for(caller)?.inheriting(caller)))
    }

    /// Its launch, before that inherits anything.
    fn filled_in_for(&self, caller: &Caller) -> Result<Arc<Launch>> {
        if let Some(launch) = self.launches.common.get() {
            return Ok(Arc::clone(launch));
        }
        let launch_template = self.launch_template.as_ref().map_err(Error::clone)?;
        let mut expansion =
            Expansion { written_scope: self.written_scope, ..Expansion::new(caller) };
        let launch = launch_template.launch(&self.login, &mut expansion);
        if let Some(host) = &caller.withholding {
            let mut unset = expansion.unset.iter();
            unset.find_map(|name| host.fault(name, &self.name)).map_or(Ok(()), Err)?;
        }
        let launch = launch.map_err(|mut error| {
            error.message = format!("server {:?}: {}", self.name, error.message);
            error
        })?;
        let launch = Arc::new(launch.with_account(self.project.as_deref(), &expansion.given));
        if expansion.varies {
            return Ok(launch);
        }
        Ok(Arc::clone(self.launches.common.get_or_init(|| launch)))
    }

    pub const KEYS: &[&str] = &[
        "command",
        "args",
        "env",
        "envFile",
        "inheritEnv",
        "cwd",
        "url",
        "headers",
        "headersCommand",
        "oauth",
        "caFile",
        "clientCert",
        "clientKey",
        "type",
        "transport",
        "scope",
        "start",
        "disabled",
        "includeTools",
        "excludeTools",
        "toolOverrides",
        "watch",
        "sandbox",
        "pin",
        "exclusive",
        "sampling",
        "protocol",
        "startTimeout",
        "callTimeout",
        "idleTimeout",
        "drainTimeout",
        "description",
    ];

    /// Other programs' keys that have one plain meaning, so that a pasted block keeps it.
    pub const BORROWED_KEYS: &[&str] =
        &["serverUrl", "httpUrl", "enabled", "disabledTools", "tools", "headersHelper"];

    pub fn demo(timeouts: Timeouts) -> Self {
        Self {
            name: "demo".into(),
            source: None,
            project: None,
            kept_under: None,
            scope: Scope::User,
            written_scope: None,
            disabled: false,
            trusted: true,
            exclusive: false,
            is_eager: false,
            sandboxed: false,
            pin: Pin::Off,
            sampling: None,
            attachment: None,
            aliases: Vec::new(),
            is_guessed: false,
            has_a_namesake: false,
            login: String::new(),
            was_approved: false,
            always_allowed: Vec::new(),
            timeouts,
            tool_rules: Some(Vec::new()),
            launch_template: Ok(LaunchTemplate::DEMO),
            launches: KnownLaunches::default(),
        }
    }

    /// `None` for our own bridge, which would call itself.
    pub fn read(
        name: &str,
        table: &Table,
        trusted: bool,
        default_timeouts: Timeouts,
        context: &mut TemplateContext,
    ) -> Option<Self> {
        let warning = |error| Problem::new(Severity::Warning, Some(name), error);
        if is_own_bridge(table, context.env_file.parent()) {
            let error = table.error("", "skipped, because it is Switchboard's own bridge");
            context.problems.push(warning(error));
            return None;
        }
        let mut entry = Self {
            name: name.into(),
            source: Some(table.document.path.clone()),
            project: context.project.map(Path::to_owned),
            login: login_name(name, context.project),
            scope: if context.project.is_some() { Scope::Workspace } else { Scope::User },
            trusted,
            tool_rules: None,
            sandboxed: sandbox::is_wanted(table),
            ..Self::demo(default_timeouts)
        };
        entry.launch_template = entry.fill_in(table, context);
        if !entry.disabled {
            let error = entry.launch_template.as_ref().err().cloned();
            // A misspelt key that broke the entry is reported once.
            let hint = error.as_ref().and_then(|error| error.hint.clone());
            context.problems.extend(error.map(|e| Problem::new(Severity::Error, Some(name), e)));
            let ignored = ignored_keys(table).into_iter();
            context
                .problems
                .extend(ignored.filter(|e| hint.is_none() || e.hint != hint).map(warning));
        }
        Some(entry)
    }

    /// Whether a server started from `other` is still right. Tool filters and timeouts play no
    /// part.
    pub fn runs_like(&self, other: &Self) -> bool {
        let state = |entry: &Self| (entry.scope, entry.disabled, entry.trusted);
        state(self) == state(other)
            && self.launch_template.as_ref().ok() == other.launch_template.as_ref().ok()
    }

    /// Whether what it runs, or which instance, depends on the caller's workspace.
    pub fn is_per_project(&self) -> bool {
        self.scope == Scope::Workspace
            || self.launch_template.as_ref().is_ok_and(LaunchTemplate::uses_workspace)
    }

    /// Whether its program would run in any folder that a shell happens to call it from. A project's
    /// entry has been trusted there, and the scopes `user` and `workspace` say where it runs.
    pub fn takes_callers_folder(&self) -> bool {
        self.project.is_none()
            && !matches!(self.written_scope, Some(Scope::User | Scope::Workspace))
            && self.launch_template.as_ref().is_ok_and(LaunchTemplate::takes_callers_folder)
    }

    /// Whether it may be called in an empty folder, where the caller's is not trusted.
    pub fn can_do_without_folder(&self) -> bool {
        self.launch_template.as_ref().is_ok_and(LaunchTemplate::can_do_without_folder)
    }

    pub fn is_allowed(&self) -> bool {
        self.trusted && !self.disabled
    }

    /// Whether a project's own file declares it, and not one of the user's.
    pub fn is_in_project_file(&self) -> bool {
        self.project.is_some() && self.kept_under.is_none()
    }

    /// This entry under the tool filters and `sampling` of its replacement.
    pub fn with_policy_of(&self, new: &Self) -> Self {
        let tool_rules = new.tool_rules.clone().or_else(|| self.tool_rules.clone());
        Self {
            tool_rules,
            pin: new.pin,
            sampling: new.sampling.clone(),
            aliases: new.aliases.clone(),
            always_allowed: new.always_allowed.clone(),
            ..self.clone()
        }
    }

    fn fill_in(&mut self, table: &Table, context: &mut TemplateContext) -> Result<LaunchTemplate> {
        self.disabled =
            table.flag("disabled")? == Some(true) || table.flag("enabled")? == Some(false);
        // It stays so if the key cannot be read.
        self.pin = Pin::Block;
        if let Some(typed) =
            table.map.keys().find(|key| *key != "pin" && ["pin", "pins"].contains(&&*fold(key)))
        {
            return Err(table.error(typed, format_args!("{typed:?} should be `pin`")));
        }
        let pin = table
            .choice("pin", &[("warn", Pin::Warn), ("block", Pin::Block), ("off", Pin::Off)])?;
        self.pin = pin.unwrap_or(if table.get("watch").is_some() { Pin::Off } else { Pin::Warn });
        self.tool_rules = Some(vec![Arc::new(ToolRules::read(table, Self::KEYS)?)]);
        // `scopes` is Codex's key for OAuth.
        let known = [Self::KEYS, Self::BORROWED_KEYS, &["scopes"]].concat();
        for key in ["disabled", "enabled", "scope", "exclusive"] {
            reject_misspelling(table, key, &known)?;
        }
        check_name(&self.name).map_err(|error| table.error("", error.message))?;
        self.exclusive = table.flag("exclusive")?.unwrap_or(false);
        self.sampling = Sampling::read(table)?;
        self.timeouts = self.timeouts.overridden_by(table)?;
        self.is_eager =
            table.choice("start", &[("lazy", false), ("eager", true)])?.unwrap_or(false);
        let scope = table.choice("scope", &Scope::CHOICES)?;

        // An entry that may not run must not have files read for it.
        let withheld = if self.is_allowed() { None } else { context.sources.take() };
        let launch_template = LaunchTemplate::read(table, context);
        context.sources = context.sources.take().or(withheld);
        let launch_template = launch_template?;
        let usual = if launch_template.uses_workspace() { Scope::Workspace } else { self.scope };
        self.scope = scope.unwrap_or(usual);
        self.written_scope = scope;
        Ok(launch_template)
    }

    pub fn check_allowed(&self) -> Result<()> {
        let name = &self.name;
        let file = self.source.as_deref().unwrap_or(Path::new("")).display();
        if self.disabled {
            return Err(invalid(format!("server {name:?} is disabled")).hint(format!(
                "It comes from {file}. To use it, run: {}",
                swb_command("enable", &[name])
            )));
        }
        if !self.trusted {
            return Err(ErrorKind::NotPermitted
                .error(format!("server {name:?} comes from {file} and is not trusted as it stands"))
                .hint(trust::HINT));
        }
        Ok(())
    }
}

/// Whether the entry runs `swb mcp` against this daemon, whose config is in `own_home`.
pub fn is_own_bridge(table: &Table, own_home: Option<&Path>) -> bool {
    let home = table.get("env").and_then(|env| env["SWB_HOME"].as_str()).map(Path::new);
    let words = command::words(table);
    let is_bridge =
        BridgeCommand::parse(words.iter().map(String::as_str)).is_some_and(|it| it.is_swb);
    is_bridge && (home.is_none() || home == own_home)
}

fn ignored_keys(table: &Table) -> Vec<Error> {
    let reason = |key: &str| match key {
        "timeout" => Some((
            "has no unit here, so it is ignored",
            "Write \"callTimeout\" or \"startTimeout\", with a unit: \"60s\".",
        )),
        "tools" if table.list("tools").is_err() => {
            Some(("is not a list of names, so it is ignored", "List the tools to offer."))
        }
        "autoApprove" | "alwaysAllow" | "trust" => {
            Some(("is ignored", "To run tools without a question, list them in approvals.allow."))
        }
        _ => None,
    };
    let is_known = |key: &str| {
        Entry::BORROWED_KEYS.contains(&key) || key == sandbox::ENABLED || reason(key).is_some()
    };
    let mut errors = table.unknown_keys(is_known, Entry::KEYS);
    for (key, value) in table.map {
        let says_nothing = *value == false || value.as_array().is_some_and(Vec::is_empty);
        if let Some((what, hint)) = reason(key).filter(|_| !says_nothing) {
            errors.push(table.error(key, format_args!("`{key}` {what}")).hint(hint));
        }
    }
    errors
}

/// A repository's worktrees share a login, and namesakes in other projects do not.
fn login_name(name: &str, project: Option<&Path>) -> String {
    let Some(project) = project else { return name.to_owned() };
    let checkout = Checkout::around(project, None).filter(|it| it.worktree == project);
    format!("{name} in {}", checkout.as_ref().map_or(project, |it| &it.git_folder).display())
}
