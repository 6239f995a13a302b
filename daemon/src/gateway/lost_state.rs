//! Tells a host's model that a server has lost its state, in the next tool result from that server.
//! Hosts show their models no log messages, so this is the one change that we make to a result.

use parking_lot::Mutex;
use serde_json::json;
use swb_protocol::{Json, Object};

use super::Host;
use super::threads::CODEX;
use crate::access::Audience;
use crate::clients::Thread;
use crate::tools::Kind;
use crate::wire::Outcome;

const MEMBER: &str = "switchboardNotice";
/// These show their model a result's `structuredContent` in place of its text.
const READ_ONLY_STRUCTURE: [&str; 3] = ["claude-code", CODEX, "Visual Studio Code"];

/// The notices that no result has carried yet, by server and thread.
#[derive(Default)]
pub struct UntoldLosses(Mutex<Vec<(String, Option<Thread>, String)>>);

impl UntoldLosses {
    pub fn add(&self, server: String, thread: Option<Thread>, notice: String) {
        self.take(&server, thread.as_ref());
        self.0.lock().push((server, thread, notice));
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    fn take(&self, server: &str, thread: Option<&Thread>) -> Option<String> {
        let mut untold = self.0.lock();
        let at = untold.iter().position(|it| it.0 == server && it.1.as_ref() == thread)?;
        Some(untold.remove(at).2)
    }
}

impl Host {
    /// Adds the notice that is due, if one is, to the outcome of a call of `tool`.
    pub(super) async fn with_lost_state(
        &self,
        server: &str,
        tool: &str,
        thread: Option<&Thread>,
        outcome: Outcome,
    ) -> Outcome {
        let (Ok(body) | Err(body)) = &outcome;
        let mut body = body.members();
        // The model sees nothing of a round that only asks for input.
        if body.read("resultType") == Some("input_required") {
            return outcome;
        }
        let Some(notice) = self.untold_losses.take(server, thread) else { return outcome };
        let mut notice = format!("[Switchboard: before this call, {notice}.]");
        if outcome.is_err() {
            let message: String = body.read("message").unwrap_or_default();
            return Err(body.with("message", &format!("{message}\n{notice}")).to_json());
        }
        if let Some(structured) = body.get("structuredContent").cloned() {
            let extended = structured.members().with(MEMBER, &notice).to_json();
            let host_name = &self.guard.client.origin().name;
            if structured.is_object() && self.fits_output_schema(server, tool, &extended).await {
                body.insert("structuredContent", extended);
            } else if READ_ONLY_STRUCTURE.iter().any(|name| host_name.starts_with(name)) {
                // Only an error may lack the structure that its tool's schema promises.
                body.remove("structuredContent");
                if body.read("isError") != Some(true) {
                    notice += " The call itself ran and succeeded, so do not repeat it.";
                }
                notice += &format!(" Its result: {structured}");
                body.set("isError", &true);
            }
        }
        let mut content: Vec<Json> = body.read("content").unwrap_or_default();
        content.push(Json::of(&json!({"type": "text", "text": notice})));
        Ok(Object::with(body, "content", &content).to_json())
    }

    async fn fits_output_schema(&self, server: &str, tool: &str, structured: &Json) -> bool {
        let servers = [server.to_owned()];
        let listing =
            self.gateway.tools.list(&self.background_requester(), Kind::Tools, &servers).await;
        match listing.ok().and_then(|it| it.view.get(server, tool, Audience::All).cloned()) {
            Some(tool) => tool.item.output_faults(structured).await.is_none(),
            None => false,
        }
    }
}
