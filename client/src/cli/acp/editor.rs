//! What goes out to the editor: replies, errors, and a session's updates.

use agent_client_protocol::v1::schema::{SessionId, SessionNotification, SessionUpdate};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as acp, ErrorCode, JsonRpcResponse};
use serde_json::json;
use swb_protocol::{Error, ErrorKind, Result};

use super::transcript::Transcript;

pub type EditorConnection = ConnectionTo<acp::Client>;

/// Where the editor shows one session.
pub struct SessionView {
    pub id: SessionId,
    pub editor: EditorConnection,
    pub transcript: Transcript,
}

impl SessionView {
    pub fn show(&mut self, updates: impl FnOnce(&mut Transcript) -> Vec<SessionUpdate>) {
        for update in updates(&mut self.transcript) {
            // This fails only when the editor has gone, which ends the process.
            let _ =
                self.editor.send_notification(SessionNotification::new(self.id.clone(), update));
        }
    }
}

pub fn reply<T: JsonRpcResponse>(responder: Responder<T>, outcome: Result<T>) {
    // This fails only when the editor has gone, which ends the process.
    let _ = responder.respond_with_result(outcome.map_err(for_editor));
}

/// Editors show the message alone, so it carries the hint. Our usual code, -32000, would tell them
/// to ask for a login.
fn for_editor(error: Error) -> acp::Error {
    let code = match error.kind {
        ErrorKind::InvalidParams | ErrorKind::UnknownName => ErrorCode::INVALID_PARAMS,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    acp::Error::new(code, error.to_string()).data(json!({"kind": error.kind, "hint": error.hint}))
}
