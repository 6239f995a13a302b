//! The command line's hold on the daemon: requests with a spinner, warnings and Ctrl-C.

use std::ops::ControlFlow;

use swb_protocol::{
    ApprovalParams, Decision, ErrorKind, Event, Implementation, InputParams, Json, Method,
    Progress, Result, VERSION,
};

use crate::cli::ui::form;
use crate::cli::ui::results::View;
use crate::cli::ui::terminal::{self, BOLD, DIM, Line, NAME, PLAIN, Spinner};
use crate::client::Client;
use crate::dial;
use crate::os::interrupt;
use crate::reply::Observer;

pub struct Link(Client);

/// What every command shows while it waits.
pub struct Waiting {
    pub spinner: Spinner,
    /// Whether a resource that the link follows has changed meanwhile.
    pub outdated: bool,
}

impl Link {
    /// A link that starts the daemon, if need be, with its first request.
    pub fn open() -> Result<Self> {
        Client::new("swb", launch_self).map(Self)
    }

    /// As [`Link::open`], and a server's questions are put to the user if there is one to ask.
    pub fn attended() -> Result<Self> {
        let mut link = Self::open()?;
        link.0.capabilities().elicitation = terminal::can_ask();
        Ok(link)
    }

    /// A link to a daemon that is already running. It never starts one.
    pub fn attach() -> Result<Option<Self>> {
        let mut client = Client::new("swb", || Err(not_running()))?;
        Ok(client.attach()?.then_some(Self(client)))
    }

    pub fn offer_approvals(&mut self) {
        self.0.capabilities().approvals = true;
    }

    /// `label` is what the spinner says if the wait is long.
    pub fn request<M: Method>(&mut self, label: &str, params: &M::Params) -> Result<M::Result> {
        self.observe::<M>(params, &mut Waiting::new(label))
    }

    pub fn observe<M: Method>(
        &mut self,
        params: &M::Params,
        observer: &mut dyn Observer,
    ) -> Result<M::Result> {
        let _scope = interrupt::defer();
        self.0.observe::<M>(params, Some(observer))
    }

    /// Returns when a resource that the link follows has changed.
    pub fn await_update(&mut self) -> Result<()> {
        while !matches!(self.0.next_event().ok_or_else(not_running)?, Event::ResourceUpdated { .. })
        {
        }
        Ok(())
    }

    pub fn into_client(self) -> Client {
        self.0
    }
}

pub fn not_running() -> swb_protocol::Error {
    ErrorKind::Unreachable
        .error("the daemon is not running")
        .hint("It starts with any command that needs it, or with: swb daemon start")
}

impl Waiting {
    pub fn new(label: &str) -> Self {
        Self { spinner: Spinner::new(label), outdated: false }
    }
}

impl Observer for Waiting {
    fn tick(&mut self) -> ControlFlow<()> {
        if interrupt::requested() {
            self.spinner.clear();
            return ControlFlow::Break(());
        }
        self.spinner.tick();
        ControlFlow::Continue(())
    }

    fn greeted(&mut self, daemon: Implementation) {
        if let Some(version) = daemon.version.filter(|version| version != VERSION) {
            self.spinner.clear();
            terminal::warn(
                &format!("this is swb {VERSION}, but the running daemon is {version}"),
                Some("To replace it, which also restarts its servers, run: swb daemon restart"),
            );
        }
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Starting { server } => self.spinner.set(&format!("Starting {server}"), None),
            Progress::Report { server, progress, total, message } => {
                let fraction = total.filter(|total| *total > 0.0).map(|total| progress / total);
                let label = match (message, fraction) {
                    (Some(message), _) => format!("{server}: {message}"),
                    (None, Some(_)) => server,
                    (None, None) => format!("{server}: {progress}"),
                };
                self.spinner.set(&label, fraction);
            }
            Progress::Log { server, level, message } if terminal::stderr_is_terminal() => {
                self.spinner.clear();
                terminal::say(Line::of(DIM, format!("{server} {level}: ")).block(DIM, message));
            }
            Progress::Reset { server, reason } => {
                self.spinner.clear();
                let message =
                    format!("server \"{server}\" restarted, so its state was reset: {reason}");
                terminal::warn(&message, None);
            }
            Progress::Warning { problem } => {
                self.spinner.clear();
                terminal::problems([&problem]);
            }
            _ => {}
        }
    }

    fn event(&mut self, event: Event) {
        self.outdated |= matches!(event, Event::ResourceUpdated { .. });
    }

    fn elicit(&mut self, question: &InputParams, stands: &mut dyn FnMut() -> bool) -> Json {
        self.spinner.clear();
        let answer = form::elicit(question, stands);
        self.spinner.clear();
        answer
    }

    fn approve_while(
        &mut self,
        call: &ApprovalParams,
        stands: &mut dyn FnMut() -> bool,
    ) -> Decision {
        self.spinner.clear();
        let tool = format!("{}.{}", call.server, call.tool);
        let arguments = View::of(&call.arguments).pretty();
        let wish = Line::from("The model wants to run ").styled(NAME, &tool).plain(" with ");
        terminal::say(wish.block(PLAIN, arguments));
        let question = Line::of(BOLD, format!("Run {tool}?"))
            .styled(DIM, " (y once, c in this chat, a always, n no)")
            .plain(" [y/c/a/N] ");
        let answer = loop {
            let Some(typed) = terminal::ask_line_while(&question, stands) else { break None };
            if let Some(decision) = decision(&typed) {
                break Some(decision);
            }
        };
        if answer.is_none() && !interrupt::requested() && !stands() {
            terminal::say(Line::of(DIM, "The question was withdrawn."));
        }
        self.spinner.clear();
        answer.unwrap_or(Decision::No)
    }
}

/// Only a whole word counts, so that "abort" is not "always" and "cancel" is not "chat".
fn decision(typed: &str) -> Option<Decision> {
    match typed.trim().to_lowercase().as_str() {
        "y" | "yes" | "once" => Some(Decision::Once),
        "c" | "chat" => Some(Decision::Chat),
        "a" | "always" => Some(Decision::Always),
        "" | "n" | "no" => Some(Decision::No),
        _ => None,
    }
}

pub fn launch_self() -> Result<()> {
    let program = std::env::current_exe().map_err(|error| {
        ErrorKind::Unreachable
            .error(format!("cannot find this program to start the daemon: {error}"))
    })?;
    dial::launch(&program)
}
