//! Agrees on a revision with a server that may be of either era, slow to start, or upset by the
//! other era's opening.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    ClientCapabilities, ElicitationCapability, ErrorCode, FormElicitationCapability,
    Implementation, InitializeRequestParams, TASKS_EXTENSION_ID, UrlElicitationCapability,
};
use serde::{Deserialize, Serialize};
use swb_protocol::{Error, ErrorKind, Json, Message, Object, Result, VERSION};
use tokio::time::{sleep, timeout};

use super::extensions;
use super::link::{Link, Transport};
use super::request::Request;
use super::revision::{
    self, APPS_EXTENSION, META_CAPABILITIES, META_CLIENT, META_SERVER, META_VERSION,
};

/// How long a probe may go unanswered before `initialize` is sent after it.
const PROBE_SILENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HandshakeMode<'a> {
    /// Tries `server/discover`, and `initialize` if that is refused or ignored.
    Probe,
    /// Opens the way this revision does.
    As(&'a str),
}

/// What the server said of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handshake {
    pub revision: String,
    pub capabilities: Object,
    pub info: Option<Json>,
    pub instructions: Option<String>,
}

impl Handshake {
    pub fn supports(&self, capability: &str, feature: &str) -> bool {
        let capability = self.capabilities.read::<Object>(capability);
        capability.and_then(|capability| capability.read(feature)).unwrap_or(false)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.capabilities.read::<Object>("extensions").is_some_and(|all| all.get(name).is_some())
    }

    /// Whether the server says that it sends messages of its own accord, as a channel does.
    pub fn declares_pushes(&self) -> bool {
        let experimental = self.capabilities.read::<Object>("experimental");
        experimental.is_some_and(|all| all.get("claude/channel").is_some())
    }

    /// Whether the server can run a tool call as a task.
    pub fn has_tasks(&self) -> bool {
        if revision::is_modern(&self.revision) {
            return self.has_extension(TASKS_EXTENSION_ID);
        }
        let mut path = ["tasks", "requests", "tools", "call"].into_iter();
        path.try_fold(self.capabilities.clone(), |outer, key| outer.read(key)).is_some()
    }
}

pub(super) async fn perform(link: &Arc<Link>, opening: HandshakeMode<'_>) -> Result<Handshake> {
    let handshake = match opening {
        HandshakeMode::As(revision) if revision::is_modern(revision) => discover(link).await?,
        HandshakeMode::As(revision) => initialize(link, revision).await?,
        HandshakeMode::Probe => probe(link).await?,
    };
    if let Transport::Http(http) = &link.transport {
        http.agree(&handshake.revision);
    }
    if !revision::is_modern(&handshake.revision) {
        let method = "notifications/initialized".to_owned();
        link.send(Message::Notification { method, params: None }).await;
    }
    Ok(handshake)
}

/// The `_meta` that every modern request carries.
pub fn modern_meta() -> Object {
    Object::default()
        .with(META_VERSION, revision::modern())
        .with(META_CLIENT, &implementation())
        .with(META_CAPABILITIES, &capabilities())
}

/// Silence may mean an old server that ignores the probe, or a new one that is still starting.
/// Sending both openings tells them apart with no guess about time: the server reads them in
/// order, and either accepts `initialize` or refuses it because the probe came first.
async fn probe(link: &Arc<Link>) -> Result<Handshake> {
    let mut discovery = pin!(discover(link));
    match timeout(PROBE_SILENCE, &mut discovery).await {
        Ok(Err(error)) if !is_unsent(&error) && !link.is_closed() => {}
        // Some front ends let only the methods that they know through, whatever the credentials.
        Ok(Err(error)) if matches!(&link.transport, Transport::Http(it) if it.was_denied()) => {
            return initialize_after_probe(link).await.map_err(|_| error);
        }
        Ok(outcome) => return outcome,
        Err(_) => {
            let mut legacy = pin!(initialize_after_probe(link));
            return tokio::select! {
                biased;
                Ok(modern) = &mut discovery => match timeout(PROBE_SILENCE, legacy).await {
                    Ok(Ok(legacy)) => Ok(legacy),
                    _ => Ok(modern),
                },
                outcome = &mut legacy => match outcome {
                    Ok(handshake) => Ok(handshake),
                    Err(error) if code(&error) == Some(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION) => discover(link).await,
                    Err(error) => Err(error),
                },
            };
        }
    }
    initialize_after_probe(link).await
}

/// Python's `mcp` 1.6 crashes on the probe but only exits when it reads another line, so a stdio
/// server is pinged while it keeps us waiting.
async fn initialize_after_probe(link: &Arc<Link>) -> Result<Handshake> {
    let note = "trying initialize; any complaint above about server/discover is harmless";
    link.server_log.record("swb", note);
    let nudge = async {
        while let Transport::Stdio(_) = link.transport {
            sleep(PROBE_SILENCE).await;
            link.request_detached("ping", &Object::default());
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = initialize(link, revision::legacy()) => outcome,
        outcome = nudge => outcome,
    }
}

async fn discover(link: &Arc<Link>) -> Result<Handshake> {
    let mut declared = Json::of(&capabilities()).members();
    extensions::pass_on(&link.host_extensions, &mut declared, |_| true);
    let meta = modern_meta().with(META_CAPABILITIES, &declared);
    let attempt = || ask(link, "server/discover", Object::default(), meta.clone());
    let result = match attempt().await {
        Err(error) if offers_our_revision(&error) => attempt().await,
        outcome => outcome,
    }?;
    let supported: Vec<String> = result.read("supportedVersions").unwrap_or_default();
    if !supported.iter().any(|revision| revision == revision::modern()) {
        let what = format!("does not speak MCP {}", revision::modern());
        return Err(link.error(ErrorKind::ServerError, &what));
    }
    Ok(handshake(revision::modern().to_owned(), &result))
}

/// `of_host` is what the host that starts the server has declared of extensions.
pub(super) fn initialize_params(offered: &str, of_host: &Object) -> Object {
    let mut capabilities = capabilities();
    capabilities.roots.get_or_insert_default().list_changed = Some(true);
    let mut declared = Json::of(&capabilities).members();
    extensions::pass_on(of_host, &mut declared, |_| true);
    let params = InitializeRequestParams::new(capabilities, implementation())
        .with_protocol_version(revision::typed(offered));
    Json::of(&params).members().with("capabilities", &declared)
}

async fn initialize(link: &Arc<Link>, offered: &str) -> Result<Handshake> {
    let params = initialize_params(offered, &link.host_extensions);
    let result = ask(link, "initialize", params, Object::default()).await?;
    let revision: String = result.read("protocolVersion").ok_or_else(|| {
        link.error(ErrorKind::ServerError, "answered initialize with something that is not MCP")
    })?;
    // Whatever date it names, a server that took `initialize` is in a legacy session.
    let revision = if revision::is_modern(&revision) { offered.to_owned() } else { revision };
    Ok(handshake(revision, &result))
}

async fn ask(link: &Arc<Link>, method: &str, params: Object, meta: Object) -> Result<Object> {
    // The whole start has one deadline, which the caller keeps.
    Ok(link.request(Request::own(method, params, meta)).await?.members())
}

fn handshake(revision: String, result: &Object) -> Handshake {
    let modern_info = || result.read::<Object>("_meta")?.remove(META_SERVER);
    Handshake {
        revision,
        capabilities: result.read("capabilities").unwrap_or_default(),
        info: result.get("serverInfo").cloned().or_else(modern_info),
        instructions: result.read("instructions"),
    }
}

/// The code of the server's own error, if that is what this is.
pub fn code(error: &Error) -> Option<ErrorCode> {
    super::error_code(error.upstream.as_ref()?)
}

pub fn is_unsent(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Unreachable | ErrorKind::NeedsLogin)
}

/// A refusal of our revision that lists it as supported asks for one more try.
fn offers_our_revision(error: &Error) -> bool {
    let data = error.upstream.as_ref().and_then(|error| error.members().read::<Object>("data"));
    let supported: Vec<String> = data.and_then(|data| data.read("supported")).unwrap_or_default();
    code(error) == Some(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION)
        && supported.iter().any(|r| r == revision::modern())
}

/// How Switchboard names itself, to servers and to hosts.
pub fn implementation() -> Implementation {
    Implementation::new("switchboard", VERSION)
}

/// A shared session outlives its callers, so it declares all that any of them may answer.
fn capabilities() -> ClientCapabilities {
    let elicitation = ElicitationCapability::new()
        .with_form(FormElicitationCapability::new())
        .with_url(UrlElicitationCapability::new());
    let mut capabilities = ClientCapabilities::default();
    capabilities.elicitation = Some(elicitation);
    capabilities.roots = Some(Default::default());
    capabilities.sampling = Some(Default::default());
    let pages = [("mimeTypes".to_owned(), ["text/html;profile=mcp-app"].into())];
    capabilities.extensions = Some([(APPS_EXTENSION.into(), pages.into_iter().collect())].into());
    capabilities
}
