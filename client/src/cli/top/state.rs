//! What `top` knows, and what each key does to it. Nothing here does I/O.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use swb_protocol::{
    ApprovalAnswer, CallRecord, Decision, Error, Result, ServerStatus, Status, WaitingApproval,
    swb_command,
};

use super::feed::{Log, Sample};

/// More calls than the widest sparkline shows.
const KEPT: usize = 240;

#[derive(Default)]
pub struct TopState {
    pub daemon: DaemonState,
    /// Empty while the daemon is away.
    pub status: Status,
    /// The latest calls, oldest first: of all servers, and of each.
    pub calls: VecDeque<CallRecord>,
    pub calls_to: HashMap<String, VecDeque<CallRecord>>,
    pub approvals: Vec<WaitingApproval>,
    pub log: Log,
    pub log_fills_screen: bool,
    /// The row in the table of servers. Row 0 is the daemon.
    pub row: usize,
    pub footer: Footer,
}

pub enum DaemonState {
    /// Asked at this time, with no answer so far.
    Asked(Instant),
    Heard(Instant),
    Away(Error),
}

#[derive(Default)]
pub enum Footer {
    #[default]
    Keys,
    /// It holds the server, so that rows that move meanwhile cannot change what is agreed to.
    Confirm(Box<ServerStatus>),
    /// A call that is shown whole, scrolled by this many lines, until it is answered or left.
    Review(Box<WaitingApproval>, u16),
    Notice(String),
    Failure(String),
}

#[derive(Debug, PartialEq)]
pub enum KeyAction {
    Quit,
    Interrupt,
    Suspend,
    Restart(Box<ServerStatus>),
    Answer(ApprovalAnswer),
}

impl TopState {
    pub fn server(&self) -> Option<&ServerStatus> {
        self.status.servers.get(self.row.checked_sub(1)?)
    }

    pub fn absorb(&mut self, sample: Result<Box<Sample>>) {
        let (Sample { status, calls, approvals, log }, daemon) = match sample {
            Ok(sample) => (*sample, DaemonState::Heard(Instant::now())),
            Err(error) => (Sample::default(), DaemonState::Away(error)),
        };
        // The selection stays with its server as rows come and go.
        let found = self.server().and_then(|old| {
            let same = |new: &ServerStatus| new.name == old.name && new.owner == old.owner;
            let mut rows = status.servers.iter();
            rows.clone().position(same).or_else(|| rows.position(|new| new.name == old.name))
        });
        self.row = found.map_or(0, |index| index + 1);
        for call in calls {
            keep(self.calls_to.entry(call.server.clone()).or_default(), call.clone());
            keep(&mut self.calls, call);
        }
        self.daemon = daemon;
        self.status = status;
        self.approvals = approvals;
        self.log = log;
    }

    pub fn done(&mut self, outcome: Result<String>) {
        if !matches!(self.footer, Footer::Confirm(_) | Footer::Review(..)) {
            self.footer =
                outcome.map_or_else(|error| Footer::Failure(error.message), Footer::Notice);
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<KeyAction> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match (key.code, std::mem::take(&mut self.footer)) {
            (KeyCode::Char('c'), _) if control => return Some(KeyAction::Interrupt),
            (KeyCode::Char('z'), _) if control => return Some(KeyAction::Suspend),
            _ if control => {}
            (KeyCode::Char('y' | 'Y'), Footer::Confirm(server)) => {
                let notice = format!("Restarting {}, once its calls have finished…", server.name);
                self.footer = Footer::Notice(notice);
                return Some(KeyAction::Restart(server));
            }
            (KeyCode::Char(key @ ('y' | 'n')), Footer::Review(call, _)) => {
                let decision = if key == 'y' { Decision::Once } else { Decision::No };
                return Some(KeyAction::Answer(ApprovalAnswer { id: call.id, decision }));
            }
            (KeyCode::Up | KeyCode::Char('k'), Footer::Review(call, line)) => {
                self.footer = Footer::Review(call, line.saturating_sub(1));
            }
            (KeyCode::Down | KeyCode::Char('j'), Footer::Review(call, line)) => {
                self.footer = Footer::Review(call, line.saturating_add(1));
            }
            (_, Footer::Confirm(_) | Footer::Review(..)) => {}
            (KeyCode::Char('a'), _) => {
                let nothing = Footer::Notice("No call waits for approval.".into());
                self.footer = self
                    .approvals
                    .first()
                    .map_or(nothing, |it| Footer::Review(it.clone().into(), 0));
            }
            (KeyCode::Esc, _) if self.log_fills_screen => self.log_fills_screen = false,
            (KeyCode::Char('q') | KeyCode::Esc, _) => return Some(KeyAction::Quit),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.row = self.row.saturating_sub(1),
            (KeyCode::Down | KeyCode::Char('j'), _) => {
                self.row = self.status.servers.len().min(self.row + 1);
            }
            (KeyCode::Enter, _) => self.log_fills_screen ^= true,
            (KeyCode::Char('r'), _) => self.footer = self.offer_restart(),
            _ => {}
        }
        None
    }

    fn offer_restart(&self) -> Footer {
        match self.server() {
            None => Footer::Notice("Select a server first, with ↓.".into()),
            Some(ServerStatus { scope, owner: Some(name), .. }) if scope == "session" => {
                Footer::Notice(format!(
                    "To end a session, run: {}",
                    swb_command("sessions close", &[name])
                ))
            }
            Some(server) => Footer::Confirm(Box::new(server.clone())),
        }
    }
}

impl Default for DaemonState {
    fn default() -> Self {
        Self::Asked(Instant::now())
    }
}

fn keep(calls: &mut VecDeque<CallRecord>, call: CallRecord) {
    if calls.len() == KEPT {
        calls.pop_front();
    }
    calls.push_back(call);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(state: &mut TopState, names: &[&str]) {
        let row = |name: &&str| ServerStatus { name: (*name).into(), ..Default::default() };
        let status = Status { servers: names.iter().map(row).collect(), ..Default::default() };
        state.absorb(Ok(Box::new(Sample { status, ..Default::default() })));
    }

    fn restarts(state: &mut TopState, keys: &str) -> Vec<String> {
        let restart = |key| match state.press(KeyCode::Char(key).into())? {
            KeyAction::Restart(server) => Some(server.name),
            other => panic!("{other:?}"),
        };
        keys.chars().filter_map(restart).collect()
    }

    #[test]
    fn only_a_yes_to_the_question_restarts() {
        for (keys, expected) in
            [("jry", "a"), ("jjjjry", "b"), ("ry", ""), ("jy", ""), ("jrny", ""), ("jrqy", "")]
        {
            let mut state = TopState::default();
            show(&mut state, &["a", "b"]);
            assert_eq!(restarts(&mut state, keys).concat(), expected, "{keys}");
        }
    }

    #[test]
    fn only_the_call_that_is_shown_is_answered() {
        let waiting = |id: &str| WaitingApproval { id: id.into(), ..Default::default() };
        let mut state = TopState { approvals: vec![waiting("first")], ..Default::default() };
        assert_eq!(state.press(KeyCode::Char('y').into()), None);
        state.press(KeyCode::Char('a').into());
        state.approvals = vec![waiting("second")];
        let answer = ApprovalAnswer { id: "first".into(), decision: Decision::Once };
        assert_eq!(state.press(KeyCode::Char('y').into()), Some(KeyAction::Answer(answer)));
    }

    #[test]
    fn rows_that_move_change_neither_the_selection_nor_the_question() {
        let mut state = TopState::default();
        show(&mut state, &["b"]);
        restarts(&mut state, "jr");
        show(&mut state, &["a", "b"]);
        assert_eq!(state.server().unwrap().name, "b");
        show(&mut state, &["a"]);
        assert_eq!(restarts(&mut state, "y"), ["b"]);
    }
}
