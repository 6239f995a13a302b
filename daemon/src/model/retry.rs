//! Decides whether a failed request is sent again, when, and without what. A request to a model
//! runs no tool, so repeating one never repeats a call.

use std::time::{Duration, SystemTime};

use url::Url;

use super::attachments::Search;
use super::complaint::Complaint;
use super::conversation::{Conversation, SAMPLING};
use super::failure::Fault;
use super::lessons::{Lessons, OPTIONAL_MEMBERS, Omit};
use super::messages;
use super::retry_headers::wait_in_body;
use crate::config::Api;
use crate::net;

const MAX_RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A provider that asks for more patience than this gets no retry.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// A provider that finds fault with more tools than this has something else against the request.
const MOST_TOOLS_REFUSED: usize = 32;

/// How errors inside a stream say that they will pass, if they have no status to say it with.
const PASSING: &[&str] = &[
    "overloaded",
    "rate_limit",
    "rate limit",
    "server_error",
    "api_error",
    "internal",
    "unavailable",
    "timeout",
    "timed out",
    "try again",
    "retry",
    "capacity",
    "too many requests",
    "throttl",
    "resource_exhausted",
    "insufficient_system_resource",
    "network",
    "disconnect",
    "connection",
];
const ABOUT_THINKING: [&str; 8] = [
    "signature",
    "bound to",
    "block_binding",
    "thinking` block",
    "encrypted_content",
    "encrypted content",
    // The ids of reasoning items begin so.
    "rs_",
    "reasoning item",
];
const NO_ENCRYPTION: &str = "encrypted content is not supported";

/// What has been tried for one reply.
pub struct Retries {
    pub lessons: Lessons,
    pub attachments: Search,
    count: u32,
    tools_refused: usize,
}

/// The request that failed.
pub struct Sent<'a> {
    pub conversation: &'a Conversation<'a>,
    pub body: &'a [u8],
}

#[derive(Debug, PartialEq)]
pub struct Retry {
    pub wait: Duration,
    /// The part that is left out from now on, in words.
    pub without: Option<String>,
}

impl Retries {
    pub fn new(lessons: Lessons) -> Self {
        Self { lessons, attachments: Search::default(), count: 0, tools_refused: 0 }
    }

    /// The retry that `fault` calls for.
    pub fn after(
        &mut self,
        fault: &Fault,
        url: &Url,
        sent: &Sent,
        now: SystemTime,
    ) -> Option<Retry> {
        // Local servers refuse a part of a request with a 500. No other passing fault is about one.
        let is_passing = will_pass(fault, url);
        let is_outage = is_passing && !matches!(fault, Fault::Status(status, ..) if *status == 500);
        let is_last_try = !is_passing || self.count == MAX_RETRIES;
        let part = match fault.complaint().filter(|_| fault.is_overflow()) {
            Some(complaint) if complaint.is_too_large() => {
                Some(self.attachments.narrow(&complaint, sent.conversation, sent.body)?.to_owned())
            }
            Some(_) => return None,
            None if is_outage => None,
            None => self.learn(fault, sent).or_else(|| {
                fault.complaint().filter(|_| is_last_try)?;
                self.attachments.drop_documents(sent.conversation).map(str::to_owned)
            }),
        };
        if let Some(part) = part {
            return Some(Retry { wait: Duration::ZERO, without: Some(part) });
        }
        if is_last_try {
            return None;
        }
        let asked = match fault {
            Fault::Status(_, body, advice) => advice.wait(now).or_else(|| wait_in_body(body)),
            Fault::Reported(body) => wait_in_body(body),
            _ => None,
        };
        // Jitter keeps concurrent turns from coming back together.
        let backoff = swb_protocol::backoff(FIRST_WAIT, LONGEST_WAIT, self.count)
            .mul_f64(1.0 - fastrand::f64() / 4.0);
        self.count += 1;
        let wait = asked.unwrap_or(backoff);
        (wait <= LONGEST_WAIT).then_some(Retry { wait, without: None })
    }

    /// Notes the part of the request that `fault` refuses, and returns it in words.
    fn learn(&mut self, fault: &Fault, sent: &Sent) -> Option<String> {
        let complaint = fault.complaint()?;
        let Conversation { model, tools, .. } = sent.conversation;
        let is_ours = |member: &&str| {
            let is_required = model.api == Api::Messages && *member == "max_tokens";
            let is_settled =
                self.lessons.members.contains(member) || model.extra_body.contains_key(*member);
            let key = format!("\"{member}\":");
            !is_required && !is_settled && memchr::memmem::find(sent.body, key.as_bytes()).is_some()
        };
        let member = complaint.unknown_member(OPTIONAL_MEMBERS.into_iter().filter(is_ours));
        // A refusal that names a tool may hold any word, such as "image" in the tool's own name.
        let tool =
            complaint.refused_tool(tools).filter(|_| self.tools_refused < MOST_TOOLS_REFUSED);
        if let Some(tool) = tool.filter(|_| !matches!(member, Some("strict" | "cache_control"))) {
            self.tools_refused += 1;
            self.lessons.tools.push((tool.clone(), fault.quoted(model)));
            return Some(format!("the tool {}", tool.name));
        }
        if let Some(part) = self.leave_out(&complaint, sent.conversation.carried()) {
            return Some(part.to_owned());
        }
        if let Some(part) = self.attachments.narrow(&complaint, sent.conversation, sent.body) {
            return Some(part.to_owned());
        }
        if let Some(member) = member {
            self.lessons.members.push(member);
            return Some(format!("the member {member}"));
        }
        if model.api != Api::Messages || model.max_tokens.is_some() {
            return None;
        }
        self.lessons.output_cap =
            Some(complaint.output_cap(messages::max_tokens(sent.conversation))?);
        Some("our default for max_tokens".to_owned())
    }

    pub(super) fn leave_out(
        &mut self,
        complaint: &Complaint,
        carried: Omit,
    ) -> Option<&'static str> {
        let about = |words: &[&str]| complaint.is_about(words);
        let omit = &mut self.lessons.omit;
        let (omitted, part) = if carried.encryption && about(&[NO_ENCRYPTION]) {
            (&mut omit.encryption, "to encrypt its reasoning")
        } else if carried.thinking && about(&ABOUT_THINKING) {
            (&mut omit.thinking, "its earlier thinking")
        } else if carried.sampling && about(&SAMPLING) {
            (&mut omit.sampling, "the temperature or another sampling setting")
        } else if carried.breaks && about(&["alternat", "successive"]) {
            // Gemma's chat template, among others, insists that the roles take turns.
            (&mut omit.breaks, "two messages in a row from the user")
        } else {
            return None;
        };
        *omitted = true;
        Some(part)
    }
}

fn will_pass(fault: &Fault, url: &Url) -> bool {
    match fault {
        Fault::Status(_, body, _) | Fault::Reported(body)
            if body.contains("insufficient_quota") =>
        {
            false
        }
        Fault::Status(status, _, advice) => {
            advice.should_retry.unwrap_or(is_passing(status.as_u16()))
        }
        Fault::Reported(body) => {
            status_in(body).map_or_else(|| Complaint::new(body).is_about(PASSING), is_passing)
        }
        _ if fault.certificate().is_some() => false,
        Fault::Connect(_) => !net::is_loopback(url) && !fault.is_plain_http(),
        Fault::Cut(_) => true,
        Fault::Silent | Fault::TooLarge | Fault::Redirected(_) | Fault::Foreign(_) => false,
    }
}

/// 501 is how a plain web server refuses a POST.
fn is_passing(status: u16) -> bool {
    matches!(status, 408 | 409 | 429 | 500 | 502..)
}

/// The HTTP status that a router gives an error inside a stream.
fn status_in(body: &str) -> Option<u16> {
    let body: serde_json::Value = serde_json::from_str(body).ok()?;
    let places =
        ["/error/code", "/error/status", "/error/status_code", "/choices/0/error/code", "/code"];
    let numbers = places
        .iter()
        .filter_map(|place| body.pointer(place)?.to_string().trim_matches('"').parse().ok());
    numbers.into_iter().find(|number| (400..600).contains(number))
}
