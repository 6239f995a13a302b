//! Runs a model's tool calls. Whatever goes wrong becomes the call's result, for the model to read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use swb_protocol::{
    ApprovalParams, CallParams, ChatMessage, Error, ErrorKind, Json, Progress, Result, ToolCall,
};

use super::approval::ApprovalGate;
use super::content;
use super::resets::ResetListener;
use super::tool_messages::{answered, answering, arguments, unanswered};
use super::tool_set::{Resolved, ToolSet};
use crate::blocking;
use crate::logs::spans;
use crate::tools::{Item, Requester, Tools, checked_arguments, outcome_name, unquoted_arguments};

/// Makes the calls of one turn.
pub struct CallRunner<'a> {
    tools: &'a Tools,
    who: &'a Requester,
    tool_set: &'a ToolSet,
    approval: ApprovalGate<'a>,
    json_depth: usize,
    /// The calls that are not read-only, and have run or may be running.
    effects: AtomicUsize,
}

impl<'a> CallRunner<'a> {
    pub fn new(
        tools: &'a Tools,
        who: &'a Requester,
        tool_set: &'a ToolSet,
        approval: ApprovalGate<'a>,
        json_depth: usize,
    ) -> Self {
        Self { tools, who, tool_set, approval, json_depth, effects: AtomicUsize::new(0) }
    }

    pub async fn run(&self, call: &ToolCall) -> ChatMessage {
        let resolved = match arguments(&call.arguments) {
            Ok(given) => self.tool_set.resolve(&call.name, given).await,
            Err(error) => Err(error),
        };
        let (server, tool, arguments) = match resolved {
            Ok(Resolved::Tool { server, tool, arguments }) => (server, tool, arguments),
            Ok(Resolved::Text(text)) => return answered(call, Ok(text)),
            Err(error) => return answered(call, Err(error)),
        };
        let listener = Arc::new(ResetListener::new(self.who.observer.clone()));
        let who = Requester { observer: listener.clone(), ..self.who.clone() };
        let sending = self.send(&who, &call.id, server, tool, arguments);
        let mut message = match spans::traced(spans::agent_call(), outcome_name, sending).await {
            Ok(result) => {
                let size = result.text().len();
                answering(
                    call,
                    blocking::compute(size, move || content::tool_result(&result)).await,
                )
            }
            Err(error) => unanswered(call, &error.to_string()),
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

    async fn send(
        &self,
        who: &Requester,
        call_id: &str,
        server: &str,
        tool: &Arc<Item>,
        arguments: Json,
    ) -> Result<Json> {
        let call_id = call_id.to_owned();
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
            params.arguments = Some(unquoted_arguments(tool, given).await);
            checked = checked_arguments(server, Some(tool), &params, self.json_depth).await;
        }
        let refused = |error: &Error| self.tools.history.refuse(&who.client, &params, error);
        let arguments = checked.inspect_err(refused)?;
        // The rules or the server may have changed since the turn began.
        let offer =
            self.tools.offer(who, server, &name).await.map_err(forbidden).inspect_err(refused)?;
        let read_only = offer.is_read_only;
        let entry = self.tools.entry(who, server)?;
        let request = ApprovalParams {
            server: server.into(),
            tool: name.clone(),
            call_id: call_id.clone(),
            arguments,
        };
        self.approval
            .obtain(&*who.observer, request, &entry, &offer.verdict)
            .await
            .inspect_err(refused)?;
        who.observer.report(Progress::Call {
            call_id,
            server: server.into(),
            tool: name,
            read_only,
        });
        self.effects.fetch_add((!read_only).into(), Ordering::Relaxed);
        let outcome = self.tools.call(who, params).await;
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
