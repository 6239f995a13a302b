//! Everything that `top` asks of the daemon, on threads that may wait as long as it takes.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use ratatui::crossterm::event::KeyEvent;
use swb_protocol::{
    ApprovalAnswer, ApprovalsAnswer, ApprovalsList, CallRecord, DaemonLogs, DaemonStatus, Decision,
    Empty, HistoryList, HistoryParams, InstancesParams, LogsParams, Result, ServerStatus,
    ServersRestart, Status, WaitingApproval,
};

use crate::client::{Client, ClientBuilder};
use crate::dial::AutoStart;

pub const INTERVAL: Duration = Duration::from_secs(1);
const MOST_CALLS: u32 = 1000;
const MOST_LINES: usize = 200;

/// What wakes the thread that draws.
pub enum Update {
    Key(KeyEvent),
    Resized,
    Signal(i32),
    Sample(Result<Box<Sample>>),
    /// What to say of a restart or an answer that has ended.
    Done(Result<String>),
    Lost(io::Error),
}

pub struct StatusPoller {
    followed: Arc<Mutex<Option<String>>>,
    thread: Thread,
}

#[derive(Default)]
pub struct Sample {
    pub status: Status,
    /// The calls that have ended since the last sample.
    pub calls: Vec<CallRecord>,
    pub approvals: Vec<WaitingApproval>,
    pub log: Log,
}

#[derive(Default)]
pub struct Log {
    /// `None` is the daemon.
    pub server: Option<String>,
    pub lines: Vec<String>,
}

impl StatusPoller {
    pub fn start(updates: SyncSender<Update>) -> Result<Self> {
        let followed = Arc::new(Mutex::new(None));
        let mut client = builder().build()?;
        let wanted = Arc::clone(&followed);
        let sampler = thread::spawn(move || {
            let mut after = None;
            loop {
                let server = wanted.lock().clone();
                let sample = sample(&mut client, server, &mut after).map(Box::new);
                if updates.send(Update::Sample(sample)).is_err() {
                    return;
                }
                thread::park_timeout(INTERVAL);
            }
        });
        Ok(Self { followed, thread: sampler.thread().clone() })
    }

    /// Chooses whose log the samples carry. A change brings the next sample forward.
    pub fn follow(&self, server: Option<&str>) {
        let mut followed = self.followed.lock();
        if followed.as_deref() != server {
            *followed = server.map(str::to_owned);
            self.thread.unpark();
        }
    }
}

/// A restart waits for the server's running calls, so it gets a connection of its own.
pub fn restart(ServerStatus { name, scope, owner, .. }: ServerStatus, updates: SyncSender<Update>) {
    thread::spawn(move || {
        // In another project the same name may mean another server.
        let builder = match owner.filter(|_| scope == "workspace") {
            Some(workspace) => builder().cwd(workspace),
            None => builder(),
        };
        let params = InstancesParams { all: false, server: name.clone() };
        let outcome = builder.build().and_then(|mut it| it.request::<ServersRestart>(&params));
        updates.send(Update::Done(outcome.map(|_| format!("Restarted {name}.")))).ok()
    });
}

pub fn answer(answer: ApprovalAnswer, updates: SyncSender<Update>) {
    thread::spawn(move || {
        let outcome = builder().build().and_then(|mut it| it.request::<ApprovalsAnswer>(&answer));
        let notice = if answer.decision == Decision::No { "Declined." } else { "Allowed." };
        updates.send(Update::Done(outcome.map(|_| notice.to_owned()))).ok()
    });
}

fn builder() -> ClientBuilder {
    Client::builder("swb top").auto_start(AutoStart::Never)
}

fn sample(client: &mut Client, server: Option<String>, after: &mut Option<u64>) -> Result<Sample> {
    let status = client.request::<DaemonStatus>(&Empty {})?;
    // A fault of the database is among the status's problems, and the rest is still worth seeing.
    let since = HistoryParams { after: *after, limit: Some(MOST_CALLS), ..Default::default() };
    let calls = client.request::<HistoryList>(&since).unwrap_or_default().calls;
    *after = calls.last().map(|call| call.id).or(*after);
    let end =
        LogsParams { server: server.clone(), lines: Some(MOST_LINES), ..LogsParams::default() };
    let lines = client.request::<DaemonLogs>(&end).map_or_else(|e| vec![e.message], |it| it.lines);
    let approvals = client.request::<ApprovalsList>(&Empty {}).unwrap_or_default().approvals;
    Ok(Sample { status, calls, approvals, log: Log { server, lines } })
}
