//! One HTTP exchange with a model. A reply is read to its end, so that the connection is reused.

use std::time::Duration;

use futures::StreamExt;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use swb_protocol::{ErrorKind, Result};
use tokio::time::timeout;
use url::Url;

use super::completions::Decoder;
use super::failure::Fault;
use super::{Delta, Entry, Native};
use crate::config::Model;
use crate::net::{self, Network};
use crate::secret::Secret;

/// A local model may load, and then read a long prompt, without sending a byte.
pub const MAX_SILENCE: Duration = Duration::from_secs(600);
pub const MAX_REPLY: usize = 64 << 20;
const MAX_ERROR_BODY: usize = 1 << 20;
/// How long reusing a connection is worth waiting for, once the reply is complete.
const DRAIN: Duration = Duration::from_millis(100);

pub struct Outgoing {
    pub url: Url,
    /// The API's own headers. The model entry's replace them.
    pub headers: Vec<(String, Secret)>,
    pub body: String,
}

/// The URL of `path` under the model's base URL, whose query is kept.
pub fn endpoint(model: &Model, path: &str) -> Result<Url> {
    let mut url = Url::parse(&model.base_url).map_err(|error| {
        ErrorKind::Config.error(format!("model {:?} has a bad baseUrl: {error}", model.name))
    })?;
    // People paste the whole endpoint from a curl example.
    let base = url.path().trim_end_matches('/');
    let joined = format!("{}{path}", base.strip_suffix(path).unwrap_or(base));
    url.set_path(&joined);
    Ok(url)
}

pub async fn run(
    network: &Network,
    model: &Model,
    Outgoing { url, headers, body }: Outgoing,
    mut decoder: Decoder,
    on_delta: &mut (dyn FnMut(Delta) + Send),
) -> Result<Entry> {
    let headers = header_map(model, &headers)?;
    let request = network.client(&url)?.post(url.clone()).headers(headers).body(body);
    let outcome = async {
        let response = accepted(timeout(MAX_SILENCE, request.send()).await??).await?;
        if is_stream(&response, model.stream) {
            read_stream(response, &mut decoder, on_delta).await?;
        } else {
            let body = timeout(MAX_SILENCE, net::body(response, MAX_REPLY)).await??;
            decoder.whole(&String::from_utf8_lossy(&body), on_delta)?;
        }
        decoder.finish()
    };
    let (message, state) = outcome.await.map_err(|fault| fault.explain(model, &url))?;
    Ok(Entry { message, native: state.map(|state| Native { endpoint: net::shown(&url), state }) })
}

fn header_map(model: &Model, own: &[(String, Secret)]) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    map.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for (name, value) in own.iter().chain(&model.headers) {
        let parsed = (HeaderName::try_from(name), HeaderValue::try_from(value.expose()));
        let (Ok(name), Ok(mut value)) = parsed else {
            return Err(ErrorKind::Config
                .error(format!("model {:?} has a {name} header that HTTP forbids", model.name))
                .hint("Look for a line break in its apiKey or headers."));
        };
        value.set_sensitive(true);
        map.insert(name, value);
    }
    Ok(map)
}

async fn accepted(response: Response) -> Result<Response, Fault> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    if let Some(target) = location.and_then(|location| response.url().join(location).ok()) {
        return Err(Fault::Redirected(net::shown(&target)));
    }
    // The status says enough when the body is lost.
    let body = timeout(MAX_SILENCE, net::body(response, MAX_ERROR_BODY)).await?.unwrap_or_default();
    Err(Fault::Status(status, String::from_utf8_lossy(&body).into_owned()))
}

/// A server may ignore `stream`, so its own label counts for more than what was asked.
fn is_stream(response: &Response, asked: bool) -> bool {
    let label = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let label = label.unwrap_or_default().to_ascii_lowercase();
    label.contains("event-stream") || (asked && !label.contains("json") && !label.contains("html"))
}

async fn read_stream(
    response: Response,
    decoder: &mut Decoder,
    on_delta: &mut (dyn FnMut(Delta) + Send),
) -> Result<(), Fault> {
    let mut events = net::events(response, MAX_REPLY);
    let mut room = MAX_REPLY;
    while let Some(event) = timeout(MAX_SILENCE, events.next()).await? {
        let data = match event {
            Ok(event) => event.data.unwrap_or_default(),
            // Only the token counts can be missing.
            Err(_) if decoder.is_complete() => break,
            Err(error) => return Err(error.into()),
        };
        room = room.checked_sub(data.len()).ok_or(Fault::TooLarge)?;
        if decoder.event(&data, on_delta)?.is_break() {
            let _ = timeout(DRAIN, events.count()).await;
            break;
        }
    }
    Ok(())
}
