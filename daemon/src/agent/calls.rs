//! Runs a model's tool calls. Whatever goes wrong becomes the call's result, for the model to read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use serde_json::json;
use swb_protocol::{
    ApprovalParams, CallParams, ChatMessage, ClientToolCall, Error, ErrorKind, Json, Problem,
    Progress, Result, Severity, ToolCall,
};

use super::approval::ApprovalGate;
use super::asker::Asker;
use super::content;
use super::own_tools::{CLIENT, OwnTool};
use super::resets::ResetListener;
use super::tool_messages::{answered, answering, arguments, unanswered};
use super::tool_set::{Resolved, ToolSet};
use crate::access::Offer;
use crate::blocking;
use crate::logs::spans;
use crate::tools::{
    Item, Requester, Tools, checked_arguments, outcome_name, unquoted_arguments,
    without_needless_nulls,
};

/// Makes the calls of one turn.
pub struct CallRunner<'a> {
    tools: &'a Tools,
    who: &'a Requester,
    asker: &'a dyn Asker,
    tool_set: &'a ToolSet,
    approval: ApprovalGate<'a>,
    json_depth: usize,
    /// The calls that are not read-only, and have run or may be running.
    effects: AtomicUsize,
    /// The calls that a rule or the user refused, or whose server could not be reached.
    lacks: Mutex<Vec<Problem>>,
}

/// A call whose tool is known.
pub struct PlannedCall<'a> {
    pub call: &'a ToolCall,
    pub server: &'a str,
    /// Whether the client runs it. Its `server` is then only a label.
    pub is_clients: bool,
    pub is_read_only: bool,
    tool: &'a Arc<Item>,
    arguments: Json,
}

/// A call that has passed its checks and has been approved.
pub struct ClearedCall {
    params: CallParams,
    is_read_only: bool,
}

impl<'a> CallRunner<'a> {
    pub fn new(
        tools: &'a Tools,
        who: &'a Requester,
        asker: &'a dyn Asker,
        tool_set: &'a ToolSet,
        approval: ApprovalGate<'a>,
        json_depth: usize,
    ) -> Self {
        Self {
            tools,
            who,
            asker,
            tool_set,
            approval,
            json_depth,
            effects: AtomicUsize::new(0),
            lacks: Mutex::default(),
        }
    }

    /// The error is the result of a call that needs no server.
    pub async fn plan(&self, call: &'a ToolCall) -> Result<PlannedCall<'a>, Box<ChatMessage>> {
        let resolved = match arguments(&call.arguments) {
            Ok(given) => self.tool_set.resolve(&call.name, given).await,
            Err(error) => Err(error),
        };
        match resolved {
            Ok(Resolved::Tool(Offer { server, item, is_read_only, .. }, arguments)) => {
                Ok(PlannedCall {
                    call,
                    server,
                    is_clients: false,
                    is_read_only: *is_read_only,
                    tool: item,
                    arguments,
                })
            }
            Ok(Resolved::Own(OwnTool { item, is_read_only, is_clients: true }, arguments)) => {
                Ok(PlannedCall {
                    call,
                    server: CLIENT,
                    is_clients: true,
                    is_read_only: *is_read_only,
                    tool: item,
                    arguments,
                })
            }
            Ok(Resolved::Own(..)) => {
                let why =
                    "Not accepted: call this tool alone, once you have the other calls' results.";
                Err(unanswered(call, why).into())
            }
            Ok(Resolved::Text(text)) => Err(answered(call, Ok(text)).into()),
            Err(error) => Err(answered(call, Err(error)).into()),
        }
    }

    /// Makes the call, if [`CallRunner::clear`] has let it through, and returns its result.
    pub async fn run(
        &self,
        planned: &PlannedCall<'_>,
        cleared: Result<ClearedCall>,
    ) -> ChatMessage {
        let PlannedCall { call, server, .. } = *planned;
        let listener = Arc::new(ResetListener::new(self.who.observer.clone()));
        let who = Requester { observer: listener.clone(), ..self.who.clone() };
        let sending = async { self.send(&who, planned, cleared?).await };
        let mut message = match spans::traced(spans::agent_call(), outcome_name, sending).await {
            Ok(result) => {
                let size = result.text().len();
                answering(
                    call,
                    blocking::compute(size, move || content::tool_result(&result)).await,
                )
            }
            Err(error) => {
                self.note_lack(planned, &error);
                unanswered(call, &error.to_string())
            }
        };
        if let Some(reason) = listener.reason() {
            let note = format!(
                "[The server {server:?} restarted before this call ({reason}). Any state from \
                 earlier calls to it is gone.]"
            );
            content::add_text(&mut message, &note);
        }
        message
    }

    pub fn approved_for_chat(&self) -> Vec<String> {
        self.approval.approved_for_chat()
    }

    pub fn lacks(&self) -> Vec<Problem> {
        self.lacks.lock().clone()
    }

    fn note_lack(&self, PlannedCall { server, tool, .. }: &PlannedCall, error: &Error) {
        if !matches!(error.kind, ErrorKind::InvalidArguments | ErrorKind::ServerError) {
            let error = error.kind.error(format!("{server}.{}: {}", tool.key, error.message));
            let (problem, mut lacks) =
                (Problem::new(Severity::Warning, Some(server), error), self.lacks.lock());
            if !lacks.contains(&problem) {
                lacks.push(problem);
            }
        }
    }

    /// `Unreachable` promises that a retry is safe, which is untrue of a turn that has acted.
    pub fn with_effects(&self, mut error: Error) -> Error {
        if self.effects.load(Ordering::Relaxed) > 0 {
            error
                .message
                .push_str(" (tools have run in this turn, and asking again may repeat them)");
            if matches!(error.kind, ErrorKind::Unreachable | ErrorKind::NeedsLogin) {
                error.kind = ErrorKind::OutcomeUnknown;
            }
        }
        error
    }

    /// Checks a call, and has it approved.
    pub async fn clear(&self, planned: &PlannedCall<'_>) -> Result<ClearedCall> {
        let PlannedCall { call, server, tool, .. } = *planned;
        let who = self.who;
        let arguments = without_needless_nulls(tool, planned.arguments.clone()).await;
        let name = tool.key.clone();
        let mut params = CallParams {
            server: Some(server.into()),
            name: name.clone(),
            arguments: Some(arguments),
            ..CallParams::default()
        };
        // The user is not asked about a call that could not run.
        let mut checked = checked_arguments(server, Some(tool), &params, self.json_depth).await;
        if checked.as_ref().is_err_and(|error| error.kind == ErrorKind::InvalidArguments) {
            let given = params.arguments.take().unwrap_or_default();
            let unquoted = unquoted_arguments(tool, given).await;
            params.arguments = Some(without_needless_nulls(tool, unquoted).await);
            checked = checked_arguments(server, Some(tool), &params, self.json_depth).await;
        }
        if planned.is_clients {
            params.arguments = Some(checked?);
            return Ok(ClearedCall { params, is_read_only: planned.is_read_only });
        }
        let refused = |error: &Error| self.tools.history.refuse(&who.client, &params, error);
        let arguments = checked.inspect_err(refused)?;
        // The rules or the server may have changed since the turn began.
        let offer =
            self.tools.offer(who, server, &name).await.map_err(forbidden).inspect_err(refused)?;
        let entry = self.tools.entry(who, server)?;
        let request = ApprovalParams {
            request: None,
            server: server.into(),
            tool: name,
            call_id: call.id.clone(),
            arguments,
        };
        self.approval
            .obtain(&*who.observer, request, &entry, &offer.verdict)
            .await
            .inspect_err(refused)?;
        Ok(ClearedCall { params, is_read_only: offer.is_read_only })
    }

    /// An exception in the client's function is that function's result.
    async fn ask_client(&self, call: &ToolCall, params: CallParams) -> Result<Json> {
        let (name, arguments) = (params.name, params.arguments.unwrap_or_default());
        let request = ClientToolCall { request: None, name, call_id: call.id.clone(), arguments };
        match self.asker.run_tool(request).await {
            Some(Ok(result)) if is_mcp_result(&result) => Ok(result),
            Some(Ok(value)) => {
                let text = value.parse().unwrap_or_else(|_| value.to_string());
                Ok(Json::of(&json!({"content": [{"type": "text", "text": text}]})))
            }
            Some(Err(error)) => {
                let message = error.members().read("message").unwrap_or_else(|| error.to_string());
                Err(ErrorKind::ServerError.error(message))
            }
            None => Err(ErrorKind::OutcomeUnknown.error("the client stopped answering")),
        }
    }

    async fn send(
        &self,
        who: &Requester,
        planned: &PlannedCall<'_>,
        cleared: ClearedCall,
    ) -> Result<Json> {
        let ClearedCall { params, is_read_only: read_only } = cleared;
        who.observer.report(Progress::Call {
            call_id: planned.call.id.clone(),
            server: planned.server.into(),
            tool: planned.tool.key.clone(),
            read_only,
        });
        self.effects.fetch_add((!read_only).into(), Ordering::Relaxed);
        let outcome = match planned.is_clients {
            true => self.ask_client(planned.call, params).await,
            false => self.tools.call(who, params).await,
        };
        let kind = outcome.as_ref().err().map(|error| error.kind);
        let sent = matches!(kind, None | Some(ErrorKind::OutcomeUnknown | ErrorKind::ServerError));
        self.effects.fetch_sub((!sent && !read_only).into(), Ordering::Relaxed);
        outcome.map_err(|error| match error.kind {
            ErrorKind::OutcomeUnknown => {
                error.hint("The outcome is unknown: it may have run. Check before repeating it.")
            }
            _ => error,
        })
    }
}

/// Words a refusal for the model, which must not be told how to lift it.
fn forbidden(error: Error) -> Error {
    match error.kind {
        ErrorKind::NotPermitted => ErrorKind::NotPermitted
            .error(format!("Not run: the user's rules forbid this tool ({}).", error.message))
            .hint("Do not try it again."),
        _ => error,
    }
}

/// A function's own value may have a member that is called `content` too.
fn is_mcp_result(value: &Json) -> bool {
    const MEMBERS: [&str; 5] = ["content", "structuredContent", "isError", "_meta", "resultType"];
    const BLOCKS: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];
    let members = value.members();
    let is_block =
        |block: &Json| block.members().read("type").is_some_and(|it| BLOCKS.contains(&it));
    members.iter().all(|(key, _)| MEMBERS.contains(&key))
        && members.read::<Vec<Json>>("content").is_some_and(|blocks| blocks.iter().all(is_block))
}
