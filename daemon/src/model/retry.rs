//! Decides whether a failed request is sent again, when, and without what. A request to a model
//! runs no tool, so repeating one never repeats a call.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use url::Url;

use super::conversation::{Omit, SAMPLING};
use super::failure::Fault;
use crate::net;

const MAX_RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A provider that asks for more patience than this gets no retry.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// How errors inside a stream say that they will pass.
const PASSING: [&str; 5] = ["overloaded", "rate_limit", "server_error", "api_error", "unavailable"];
const ABOUT_IMAGES: [&str; 3] = ["image", "vision", "multimodal"];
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
#[derive(Default)]
pub struct Retries {
    /// The parts that were refused.
    pub omit: Omit,
    count: u32,
}

#[derive(Debug, PartialEq)]
pub struct Retry {
    pub wait: Duration,
    /// The part that is left out from now on, in words.
    pub without: Option<&'static str>,
}

/// What a response's headers say about a retry.
#[derive(Debug, Default, PartialEq)]
pub struct RetryHeaders {
    should_retry: Option<bool>,
    after: Option<Duration>,
    at: Option<SystemTime>,
}

impl Retries {
    /// The retry that `fault` calls for, in a request that had the parts `carried`.
    pub fn after(
        &mut self,
        fault: &Fault,
        url: &Url,
        carried: Omit,
        now: SystemTime,
    ) -> Option<Retry> {
        if fault.is_overflow() {
            return None;
        }
        if let Some(part) = self.leave_out(fault, carried) {
            return Some(Retry { wait: Duration::ZERO, without: Some(part) });
        }
        if self.count == MAX_RETRIES || !will_pass(fault, url) {
            return None;
        }
        let asked = match fault {
            Fault::Status(.., advice) => advice.wait(now),
            _ => None,
        };
        // Jitter keeps concurrent turns from coming back together.
        let backoff = swb_protocol::backoff(FIRST_WAIT, LONGEST_WAIT, self.count)
            .mul_f64(1.0 - fastrand::f64() / 4.0);
        self.count += 1;
        let wait = asked.unwrap_or(backoff);
        (wait <= LONGEST_WAIT).then_some(Retry { wait, without: None })
    }

    fn leave_out(&mut self, fault: &Fault, carried: Omit) -> Option<&'static str> {
        let complaint = fault.complaint()?;
        let about = |words: &[&str]| words.iter().any(|word| has_word(&complaint, word));
        let (omitted, part) = if carried.encryption && about(&[NO_ENCRYPTION]) {
            (&mut self.omit.encryption, "to encrypt its reasoning")
        } else if carried.thinking && about(&ABOUT_THINKING) {
            (&mut self.omit.thinking, "its earlier thinking")
        } else if carried.images && about(&ABOUT_IMAGES) {
            (&mut self.omit.images, "the images")
        } else if carried.sampling && about(&SAMPLING) {
            (&mut self.omit.sampling, "the temperature or another sampling setting")
        } else if carried.breaks && about(&["alternat", "successive"]) {
            // Gemma's chat template, among others, insists that the roles take turns.
            (&mut self.omit.breaks, "two messages in a row from the user")
        } else {
            return None;
        };
        *omitted = true;
        Some(part)
    }
}

impl RetryHeaders {
    pub fn read(headers: &HeaderMap) -> Self {
        let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
        let duration = |name, per_second: f64| {
            let count = text(name)?.parse::<f64>().ok().filter(|count| *count >= 0.0)?;
            Some(Duration::try_from_secs_f64(count / per_second).unwrap_or(Duration::MAX))
        };
        Self {
            should_retry: text("x-should-retry").and_then(|flag| flag.parse().ok()),
            after: duration("retry-after-ms", 1000.0).or_else(|| duration("retry-after", 1.0)),
            at: text("retry-after").and_then(|date| httpdate::parse_http_date(date).ok()),
        }
    }

    fn wait(&self, now: SystemTime) -> Option<Duration> {
        self.after.or(self.at.map(|at| at.duration_since(now).unwrap_or_default()))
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
            // 501 is how a plain web server refuses a POST.
            advice.should_retry.unwrap_or(matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..))
        }
        Fault::Reported(body) => PASSING.iter().any(|word| body.contains(word)),
        _ if fault.certificate().is_some() => false,
        Fault::Connect(_) => !net::is_loopback(url) && !fault.is_plain_http(),
        Fault::Cut(_) => true,
        Fault::Silent | Fault::TooLarge | Fault::Redirected(_) | Fault::Foreign(_) => false,
    }
}

/// Whether a word of `text` starts with `word`, so that "provisioned" is not about vision.
fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| !text[..at].ends_with(char::is_alphabetic))
}
