//! What every command shows while it waits: a spinner, warnings, and the daemon's questions.

use std::ops::ControlFlow;

use swb_protocol::{
    ApprovalParams, Decision, Event, Implementation, InputParams, Json, Progress, VERSION,
};

use super::form;
use super::results::JsonView;
use super::terminal::{self, BOLD, DIM, NAME, PLAIN, Spinner, StyledText};
use crate::observer::Observer;
use crate::os::interrupt;

/// Shows a request on the terminal, and cancels it at Ctrl-C.
pub struct TerminalObserver {
    pub spinner: Spinner,
    /// Whether a resource that the connection subscribes to has changed meanwhile.
    pub outdated: bool,
}

impl TerminalObserver {
    pub fn new(label: &str) -> Self {
        Self { spinner: Spinner::new(label), outdated: false }
    }
}

impl Observer for TerminalObserver {
    fn tick(&mut self) -> ControlFlow<()> {
        if interrupt::requested() {
            self.spinner.clear();
            return ControlFlow::Break(());
        }
        self.spinner.tick();
        ControlFlow::Continue(())
    }

    fn connected(&mut self, daemon: Implementation) {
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
                terminal::say(
                    StyledText::of(DIM, format!("{server} {level}: ")).block(DIM, message),
                );
            }
            Progress::Wire { sent, text } => {
                self.spinner.clear();
                terminal::say(StyledText::of(DIM, if sent { "-> " } else { "<- " }).plain(text));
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

    fn elicit(&mut self, question: &InputParams, still_open: &mut dyn FnMut() -> bool) -> Json {
        self.spinner.clear();
        let answer = form::elicit(question, still_open);
        self.spinner.clear();
        answer
    }

    fn approve(&mut self, call: &ApprovalParams, still_open: &mut dyn FnMut() -> bool) -> Decision {
        self.spinner.clear();
        let tool = format!("{}.{}", call.server, call.tool);
        let arguments = JsonView::of(&call.arguments).pretty();
        let wish = StyledText::from("The model wants to run ").styled(NAME, &tool).plain(" with ");
        terminal::say(wish.block(PLAIN, arguments).exact());
        let question = StyledText::of(BOLD, format!("Run {tool}?"))
            .styled(DIM, " (y once, c in this chat, a always, n no)")
            .plain(" [y/c/a/N] ")
            .exact();
        let answer = loop {
            let Some(typed) = terminal::ask_line_while(&question, still_open) else { break None };
            if let Some(decision) = decision(&typed) {
                break Some(decision);
            }
        };
        if answer.is_none() && !interrupt::requested() && !still_open() {
            terminal::say(StyledText::of(DIM, "The question was withdrawn."));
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
