//! One session: a thread with its own connection to the daemon, which runs prompts in order.
//!
//! The editor's servers end with that connection, so each turn first checks that it is the same.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread;

use agent_client_protocol::JsonRpcResponse;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, LoadSessionResponse, McpServer, NewSessionResponse, PromptRequest,
    PromptResponse, SessionId, StopReason,
};
use swb_protocol::{
    AskParams, AttachParams, ChatGetParams, ChatsAsk, ChatsGet, Empty, Error, ErrorKind,
    EventsUnsubscribe, Problem, Progress, Result, ServersAttach,
};

use super::editor::{EditorConnection, SessionView, reply};
use super::transcript::Transcript;
use super::turn::{Cancellation, TurnObserver};
use super::{prompt, servers};
use crate::cli::commands::ask;
use crate::client::Client;
use crate::observer::Observer;

const WAITING_PROMPTS: usize = 16;

pub struct AcpSession {
    client: Client,
    servers: AttachParams,
    /// The connection that has them, by [`Client::dials`], and why some were left out.
    attached: Option<(u64, Vec<Problem>)>,
    flags: AskParams,
    view: SessionView,
}

/// The request that opens a session. If it fails, so does every prompt.
pub enum Opening {
    New(Responder<NewSessionResponse>),
    Load { responder: Responder<LoadSessionResponse>, may_be_empty: bool },
}

/// How the dispatch loop reaches a session. Dropping it cancels the turn and ends the thread.
pub struct SessionHandle {
    prompts: SyncSender<QueuedPrompt>,
    /// Shared by the prompts that have come since the last cancel.
    cancelled: Arc<AtomicBool>,
}

struct QueuedPrompt {
    blocks: Vec<ContentBlock>,
    responder: Responder<PromptResponse>,
    cancelled: Arc<AtomicBool>,
}

impl AcpSession {
    pub fn new(
        id: SessionId,
        cwd: PathBuf,
        mcp_servers: Vec<McpServer>,
        flags: AskParams,
        editor: EditorConnection,
    ) -> Result<Self> {
        if !cwd.is_absolute() || !cwd.is_dir() {
            return Err(ErrorKind::InvalidParams
                .error(format!("the session's cwd, {cwd:?}, is not the absolute path of a folder"))
                .hint("Open a folder in the editor, and start a session there."));
        }
        Ok(Self {
            servers: servers::entries(mcp_servers, &cwd),
            client: client_in(cwd)?,
            attached: None,
            flags: AskParams { chat: Some(id.to_string()), ..flags },
            view: SessionView { id, editor, transcript: Transcript::default() },
        })
    }

    pub fn start(self, opening: Opening) -> SessionHandle {
        let (prompts, queue) = mpsc::sync_channel(WAITING_PROMPTS);
        thread::spawn(move || self.serve(opening, queue));
        SessionHandle { prompts, cancelled: Arc::default() }
    }

    fn serve(mut self, opening: Opening, queue: Receiver<QueuedPrompt>) {
        let opened = match opening {
            // Editors drop updates to a session they do not know yet, so problems wait for a turn.
            Opening::New(responder) => {
                let id = self.view.id.clone();
                settle(responder, self.attach().map(|_| NewSessionResponse::new(id)))
            }
            Opening::Load { responder, may_be_empty } => settle(responder, self.load(may_be_empty)),
        };
        for QueuedPrompt { blocks, responder, cancelled } in queue {
            let stop = Cancellation { cancelled, request: responder.cancellation() };
            let outcome =
                if opened { self.turn(blocks, &stop) } else { Err(not_open(&self.view.id)) };
            let outcome = match outcome {
                _ if stop.is_requested() => Ok(StopReason::Cancelled),
                Err(error) if error.kind == ErrorKind::Cancelled => Ok(StopReason::Cancelled),
                outcome => outcome,
            };
            reply(responder, outcome.map(PromptResponse::new));
        }
    }

    fn load(&mut self, may_be_empty: bool) -> Result<LoadSessionResponse> {
        self.attach()?;
        let params = ChatGetParams { chat: self.view.id.to_string(), last: None };
        let messages = match self.client.request::<ChatsGet>(&params) {
            Err(error) if error.kind == ErrorKind::UnknownName && may_be_empty => Vec::new(),
            chat => chat?.messages,
        };
        for message in messages {
            self.view.show(|transcript| transcript.replay(message));
        }
        Ok(LoadSessionResponse::new())
    }

    fn turn(&mut self, blocks: Vec<ContentBlock>, stop: &Cancellation) -> Result<StopReason> {
        let params = prompt::question(blocks, self.flags.clone())?;
        let problems = self.attach()?;
        if stop.is_requested() {
            return Ok(StopReason::Cancelled);
        }
        let mut turn = TurnObserver { view: &mut self.view, stop, abandoned: false };
        for problem in problems {
            turn.progress(Progress::Warning { problem });
        }
        let outcome = self.client.request_with::<ChatsAsk>(&params, &mut turn);
        self.view.show(Transcript::end_turn);
        outcome.and_then(|result| stop_reason(&result.finish_reason))
    }

    /// Attaching restarts the servers, so it is done once for each connection.
    fn attach(&mut self) -> Result<Vec<Problem>> {
        if let Some((dials, problems)) = &self.attached
            // Only a request finds out that a daemon has gone, and this one has no effect.
            && self.client.request::<EventsUnsubscribe>(&Empty {}).is_ok()
            && self.client.dials() == *dials
        {
            return Ok(problems.clone());
        }
        let problems = self.client.request::<ServersAttach>(&self.servers)?.problems;
        self.attached = Some((self.client.dials(), problems.clone()));
        Ok(problems)
    }
}

impl SessionHandle {
    pub fn prompt(&self, request: PromptRequest, responder: Responder<PromptResponse>) {
        let prompt =
            QueuedPrompt { blocks: request.prompt, responder, cancelled: self.cancelled.clone() };
        match self.prompts.try_send(prompt) {
            Ok(()) => {}
            Err(TrySendError::Full(QueuedPrompt { responder, .. })) => {
                let message =
                    format!("{WAITING_PROMPTS} prompts are already waiting in this session");
                let error =
                    ErrorKind::Busy.error(message).hint("Wait for them, or cancel the turn.");
                reply(responder, Err(error));
            }
            Err(TrySendError::Disconnected(QueuedPrompt { responder, .. })) => {
                reply(responder, Err(not_open(&request.session_id)));
            }
        }
    }

    /// Cancels the running prompt and the waiting ones, and none that come later.
    pub fn cancel(&mut self) {
        std::mem::take(&mut self.cancelled).store(true, Ordering::Relaxed);
    }
}

impl Drop for SessionHandle {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// A client that works in `cwd`, with our environment, and answers approvals.
pub fn client_in(cwd: PathBuf) -> Result<Client> {
    crate::cli::client::builder_named("swb acp").cwd(cwd).approvals(true).build()
}

pub fn not_open(id: &SessionId) -> Error {
    ErrorKind::UnknownName
        .error(format!("the session {:?} is not open", id.0))
        .hint("Start a session in the editor, or load this one again.")
}

/// Replies, and says whether that was with a result.
fn settle<T: JsonRpcResponse>(responder: Responder<T>, outcome: Result<T>) -> bool {
    let succeeded = outcome.is_ok();
    reply(responder, outcome);
    succeeded
}

fn stop_reason(finish_reason: &str) -> Result<StopReason> {
    Ok(match finish_reason {
        "stop" => StopReason::EndTurn,
        "length" => StopReason::MaxTokens,
        "max_rounds" | "repeated_failure" => StopReason::MaxTurnRequests,
        "refusal" => StopReason::Refusal,
        other => return Err(ask::unfinished(other, None)),
    })
}
