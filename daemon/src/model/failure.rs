//! Says why an exchange with a model failed, and what to do next. No secret gets into the message.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;
use swb_protocol::{Error, ErrorKind};
use tokio::time::error::Elapsed;
use url::Url;

use super::complaint::{Complaint, said};
use super::retry_headers::RetryHeaders;
use crate::config::{Api, Model};
use crate::net::{self, BodyError, CertificateFault};
use crate::secret::HIDDEN;

/// A local model may load, and then read a long prompt, without sending a byte.
pub const MAX_SILENCE: Duration = Duration::from_secs(600);
pub const MAX_REPLY: usize = 64 << 20;

/// How much of a provider's own message is quoted, in characters.
const MAX_QUOTE: usize = 600;

#[derive(Debug, PartialEq)]
pub enum Fault {
    /// No connection was made, for this cause.
    Connect(String),
    /// The connection broke, for this cause.
    Cut(String),
    Silent,
    TooLarge,
    Redirected(String),
    Status(StatusCode, String, RetryHeaders),
    /// The body of a successful response, or of one of its events, that reports an error.
    Reported(String),
    /// A body that no model API would send.
    Foreign(String),
}

impl Fault {
    /// What the provider has against this request. A refused key, a rate limit or a gateway's
    /// failure is about something else, whatever its words.
    pub fn complaint(&self) -> Option<Complaint> {
        match self {
            Self::Status(status, ..) if matches!(status.as_u16(), 401 | 402 | 408 | 429 | 504) => {
                None
            }
            // A proxy's page for it may say anything.
            Self::Status(StatusCode::PAYLOAD_TOO_LARGE, body, _) => {
                Some(Complaint::new(&format!("request_too_large {body}")))
            }
            Self::Status(_, body, _) | Self::Reported(body) => Some(Complaint::new(body)),
            _ => None,
        }
    }

    pub fn is_overflow(&self) -> bool {
        self.complaint().is_some_and(|it| it.is_overflow() || it.is_too_large())
    }

    /// The provider's own words, fit to be shown.
    pub fn quoted(&self, model: &Model) -> String {
        match self {
            Self::Status(_, body, _) | Self::Reported(body) => {
                quote(model, said(body).as_deref().unwrap_or(body))
            }
            _ => String::new(),
        }
    }

    /// The server's answer to a TLS greeting was not TLS.
    pub fn is_plain_http(&self) -> bool {
        matches!(self, Self::Connect(cause) if cause.contains("corrupt message"))
    }

    pub fn certificate(&self) -> Option<CertificateFault> {
        match self {
            Self::Connect(cause) | Self::Cut(cause) => CertificateFault::of(cause),
            Self::Status(status, body, _) => CertificateFault::of_page(*status, body),
            _ => None,
        }
    }

    pub fn explain(self, model: &Model, url: &Url) -> Error {
        let who = format!("model {:?} at {}", model.name, net::without_user_or_query(url));
        if let Some(CertificateFault { what, fix }) = self.certificate() {
            return ErrorKind::Unreachable.error(format!("{who} {what}")).hint(fix);
        }
        let overflow = self.is_overflow();
        let plain_http = self.is_plain_http();
        let said = self.quoted(model);
        match self {
            _ if overflow => {
                ErrorKind::Limit.error(format!("the context of {who} is full: {said}")).hint(
                    "Offer fewer tools with --server, attach less, or give the model a larger context.",
                )
            }
            Self::Connect(_) if plain_http => ErrorKind::Config
                .error(format!("{who} does not speak HTTPS"))
                .hint("Begin its baseUrl with http:// instead."),
            // A plain server may also hang up on the greeting, or wait for more of it.
            Self::Connect(cause) if url.scheme() == "https" && url.port().is_some() => {
                ErrorKind::Unreachable.error(format!("cannot reach {who}: {cause}")).hint(
                    "Start the model's server, or correct its baseUrl. If that port has no TLS, use http://.",
                )
            }
            Self::Connect(cause) => ErrorKind::Unreachable
                .error(format!("cannot reach {who}: {cause}"))
                .hint("Start the model's server, or correct its baseUrl."),
            Self::Cut(cause) => ErrorKind::OutcomeUnknown
                .error(format!("the reply of {who} was cut short: {cause}"))
                .hint(r#"Ask again. If it keeps happening, see that server's log or set "stream": false."#),
            Self::Silent => ErrorKind::OutcomeUnknown
                .error(format!("{who} sent nothing for {} s", MAX_SILENCE.as_secs()))
                .hint("See that server's log, then ask again."),
            Self::TooLarge => ErrorKind::ModelError
                .error(format!("the reply of {who} is over the limit of {} MiB", MAX_REPLY >> 20))
                .hint("Set the model's maxTokens."),
            Self::Redirected(target) => ErrorKind::Config
                .error(format!("{who} redirects to {target}"))
                .hint("If that is the model's API, point its baseUrl there."),
            Self::Status(status, body, _) => refusal(model, url, &who, status, &body),
            Self::Reported(body) if !is_mcp(&body) => {
                ErrorKind::ModelError
                    .error(format!("{who} failed: {said}"))
                    .hint("Ask again, or see that server's log.")
            }
            Self::Reported(body) | Self::Foreign(body) => {
                not_a_model(model, url, &body, "something other than a model's reply")
            }
        }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let cause = net::cause(&error);
        if error.is_connect() { Self::Connect(cause) } else { Self::Cut(cause) }
    }
}

impl From<BodyError> for Fault {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge => Self::TooLarge,
            BodyError::Broken(cause) => Self::Cut(cause),
        }
    }
}

impl From<Elapsed> for Fault {
    fn from(_: Elapsed) -> Self {
        Self::Silent
    }
}

fn refusal(model: &Model, url: &Url, who: &str, status: StatusCode, body: &str) -> Error {
    let answered = format!("{who} answered HTTP {status}");
    if status == StatusCode::UNAUTHORIZED {
        // The body is left out, because providers quote parts of the key in it.
        return ErrorKind::ModelError.error(answered).hint(match model.api_key.is_some() || !model.headers.is_empty() {
            true => {
                "Its API key was refused. Check the model's apiKey, or the variable it comes from."
            }
            false => {
                r#"It needs an API key. Give the model an "apiKey", such as "${OPENAI_API_KEY}"."#
            }
        });
    }
    let said = said(body).or_else(|| (!is_html(body)).then(|| body.to_owned())).unwrap_or_default();
    let mentions = |word: &str| said.to_lowercase().contains(word);
    let no_such_path = matches!(status.as_u16(), 404 | 405 | 501) && !mentions("model");
    if no_such_path || is_mcp(body) {
        return not_a_model(model, url, body, &format!("HTTP {status}"));
    }
    let hint = match status.as_u16() {
        402 | 403 => "Check the account's credit, and that its key may use this model.",
        404 => r#"Check that the server has the model named by "model"."#,
        429 => "Wait and ask again, or check the account's quota.",
        _ if mentions("/v1/responses") => r#"Set the model's "api" to "responses"."#,
        _ if mentions("--jinja") => "Start llama-server with --jinja, which tools need.",
        _ if mentions("image") => "Use a model with vision, or leave out what gave the image.",
        500.. => "Ask again, or see that server's log.",
        _ => "Check the model's entry in the config, or offer fewer tools with --server.",
    };
    let message = match quote(model, &said) {
        said if said.is_empty() => answered,
        said => format!("{answered}: {said}"),
    };
    ErrorKind::ModelError.error(message).hint(hint)
}

fn not_a_model(model: &Model, url: &Url, body: &str, answer: &str) -> Error {
    let path = url.path();
    let origin = url.origin().ascii_serialization();
    let mcp = is_mcp(body) || path.contains("/mcp/") || path.contains("/sse/");
    let hint = if mcp {
        r#"That looks like an MCP server, which belongs under "mcpServers". Point baseUrl at the model's own port."#.into()
    } else if path.contains("/v1/v1/") {
        "Its baseUrl has /v1 twice. Remove one.".into()
    } else if !path.contains("/v1") {
        format!("A baseUrl usually ends in /v1. Try {origin}/v1")
    } else if model.api != Api::Chat && !is_html(body) {
        r#"Check its baseUrl. If the server lacks this API, set the model's "api" to "chat"."#
            .into()
    } else {
        "Check the host and port in its baseUrl: a website or an MCP server may be there."
            .to_owned()
    };
    let page = if is_html(body) { " (a web page)" } else { "" };
    let message = format!(
        "the baseUrl of model {:?} is not a model API: {} answered {answer}{page}",
        model.name,
        net::without_user_or_query(url)
    );
    ErrorKind::Config.error(message).hint(hint)
}

fn is_html(body: &str) -> bool {
    body.trim_start().starts_with('<')
}

fn is_mcp(body: &str) -> bool {
    serde_json::from_str::<Value>(body).is_ok_and(|body| body.get("jsonrpc").is_some())
}

/// A provider's words on one short line, without the secrets that were sent to it.
fn quote(model: &Model, said: &str) -> String {
    let secrets = model.api_key.iter().chain(model.headers.iter().map(|(_, value)| value));
    let said = secrets
        .filter_map(|secret| secret.expose().split_whitespace().last())
        // Hiding a placeholder such as "x" would only garble the text.
        .filter(|secret| secret.len() > 4)
        .fold(said.to_owned(), |said, secret| said.replace(secret, HIDDEN));
    said.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_QUOTE).collect()
}
