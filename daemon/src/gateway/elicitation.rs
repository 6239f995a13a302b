//! Elicitation in the form that a host's revision and capabilities allow.
//!
//! In 2025-11-25 a URL elicitation has an id, may come as an error, and is followed by a notice of
//! its completion. In 2026-07-28 it has none of these.

use std::collections::VecDeque;

use parking_lot::Mutex;
use swb_protocol::{Error, ErrorKind, Json, Object, Result};

use super::Host;
use super::era::{self, HostRequest};
use crate::secret::Secret;
use crate::upstream::{Question, elicitation};

/// The `requestState` of a request that the server refused until its user had been to a web page.
const AFTER_VISIT: &str = "swb-after-visit";
const MOST_AWAITED: usize = 256;
const FIRST_WITH_URLS: &str = "2025-11-25";

/// The URL elicitations that a legacy host has been shown, by server and id.
#[derive(Default)]
pub struct AwaitedCompletions(Mutex<VecDeque<(String, String)>>);

impl AwaitedCompletions {
    /// Whether this host is to be told that the elicitation is complete.
    pub fn take(&self, server: &str, id: &str) -> bool {
        let mut awaited = self.0.lock();
        let found = awaited.iter().position(|(of, known)| of == server && known == id);
        found.and_then(|at| awaited.remove(at)).is_some()
    }

    fn add(&self, server: &str, id: String) {
        let mut awaited = self.0.lock();
        awaited.truncate(MOST_AWAITED - 1);
        awaited.push_front((server.to_owned(), id));
    }
}

impl Host {
    /// Whether a host that declared `capabilities` takes an elicitation in this mode.
    pub(super) fn can_elicit(&self, capabilities: &Object, params: &Object, modern: bool) -> bool {
        let Some(modes) = capabilities.read::<Object>("elicitation") else { return false };
        match params.read("mode").unwrap_or("form") {
            "url" if !modern && self.revision() < FIRST_WITH_URLS => false,
            // Hosts from before there were modes declare none, or keys of their own.
            "form" => modes.get("form").is_some() || modes.get("url").is_none(),
            mode => modes.get(mode).is_some(),
        }
    }

    /// An elicitation's params for this host, and the id that it was given if it came with none.
    pub(super) fn elicitation(
        &self,
        server: &str,
        mut params: Object,
        modern: bool,
    ) -> (Object, Option<String>) {
        if self.only_server().is_none() {
            let message: String = params.read("message").unwrap_or_default();
            params.set("message", &format!("[{server}] {message}"));
        }
        if modern {
            params.remove("elicitationId");
        } else if let Some(id) = params.read("elicitationId") {
            self.awaited_completions.add(server, id);
        } else if params.read("mode") == Some("url") {
            let id = Secret::random().expose().to_owned();
            return (params.with("elicitationId", &id), Some(id));
        }
        (params, None)
    }

    /// Names the server in the questions that a modern server's result puts to a merged host.
    pub(super) fn with_askers_named(&self, server: &str, result: Json) -> Json {
        let may_ask = memchr::memmem::find(result.text().as_bytes(), b"inputRequests").is_some();
        let members = if may_ask { result.members() } else { Object::default() };
        let Some(mut requests) = members.read::<Object>("inputRequests") else { return result };
        for (key, request) in requests.clone().iter() {
            let request = request.members();
            if request.read("method") == Some(Question::ELICITATION) {
                let params = request.read("params").unwrap_or_default();
                requests
                    .set(key, &request.with("params", &self.elicitation(server, params, true).0));
            }
        }
        members.with("inputRequests", &requests).to_json()
    }

    /// Passes on a server's error. One that demands a visit to a web page is put in the host's terms.
    pub(super) fn relay_error(
        &self,
        server: &str,
        method: &str,
        mut error: Error,
        capabilities: Option<Json>,
        modern: bool,
    ) -> Result<Json> {
        let Some(pages) = error.upstream.as_ref().and_then(elicitation::demanded_by) else {
            return Err(error);
        };
        let capabilities = capabilities.unwrap_or_default().members();
        let demand = error.upstream.take().unwrap_or_default().members();
        if pages.is_empty() || !pages.iter().all(|it| self.can_elicit(&capabilities, it, modern)) {
            let is_call = method == "tools/call";
            return is_call.then(|| era::tool_result(&error.to_string(), true)).ok_or(error);
        }
        let pages = pages.into_iter().map(|page| self.elicitation(server, page, modern).0);
        if !modern {
            let data: Object = demand.read("data").unwrap_or_default();
            let data = data.with("elicitations", &pages.collect::<Vec<_>>());
            error.upstream = Some(demand.with("data", &data).to_json());
            return Err(error);
        }
        let mut requests = Object::default();
        for (number, page) in pages.enumerate() {
            let request = Object::default().with("method", Question::ELICITATION);
            requests.set(&format!("visit-{number}"), &request.with("params", &page));
        }
        let result = Object::default().with("resultType", "input_required");
        Ok(result.with("inputRequests", &requests).with("requestState", AFTER_VISIT).to_json())
    }
}

/// Turns a modern host's retry after such a visit back into the request that the server refused.
pub fn after_visit(call: &mut HostRequest) -> Result<()> {
    if call.params.read("requestState") != Some(AFTER_VISIT) {
        return Ok(());
    }
    call.params.remove("requestState");
    let answers = call.params.remove("inputResponses").unwrap_or_default().members();
    match answers.iter().all(|(_, answer)| answer.members().read("action") == Some("accept")) {
        true => Ok(()),
        false => {
            Err(ErrorKind::Cancelled
                .error("the user did not open the server's page, so nothing ran"))
        }
    }
}
