//! One HTTP exchange with a model. A reply is read to its end, so that the connection is reused.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use swb_protocol::{ErrorKind, Result};
use tokio::time::timeout;
use url::Url;

use super::Delta;
use super::decode::Decode;
use super::failure::{Fault, MAX_REPLY, MAX_SILENCE};
use super::provider::Provider;
use super::retry_headers::RetryHeaders;
use crate::config::{Api, Model};
use crate::net::{self, Network};
use crate::secret::Secret;

const MAX_ERROR_BODY: usize = 1 << 20;
/// How long reusing a connection is worth waiting for, once the reply is complete.
const DRAIN: Duration = Duration::from_millis(100);
/// How much of a stream's end is searched for an `error:` line.
const TAIL: usize = 4096;

/// The URL of `path` under the model's base URL, whose query is kept.
pub fn endpoint(model: &Model, path: &str) -> Result<Url> {
    let mut url = Url::parse(&model.base_url).map_err(|error| {
        ErrorKind::Config.error(format!("model {:?} has a bad baseUrl: {error}", model.name))
    })?;
    // People paste the whole endpoint from a curl example.
    let base = url.path().trim_end_matches('/');
    let joined = format!("{}{path}", base.strip_suffix(super::path(model.api)).unwrap_or(base));
    url.set_path(&joined);
    Ok(url)
}

/// A request with the model's credentials and headers.
pub async fn request(
    network: &Network,
    model: &Model,
    method: Method,
    url: &Url,
) -> Result<RequestBuilder> {
    let client = network.using(&model.tls, &model.ca_bundles).client(url).await?;
    Ok(client.request(method, url.clone()).headers(header_map(model)?))
}

/// Sends `request` and feeds its reply to `decoder`.
pub async fn run(
    request: RequestBuilder,
    stream: bool,
    decoder: &mut dyn Decode,
    on_delta: &mut (dyn FnMut(Delta) + Send),
) -> Result<(), Fault> {
    let response = send(request).await?;
    if is_stream(&response, stream) {
        read_stream(response, decoder, on_delta).await
    } else {
        decoder.whole(&text(response).await?, on_delta)
    }
}

/// The response to `request`, if its status is a success.
pub async fn send(request: RequestBuilder) -> Result<Response, Fault> {
    accepted(timeout(MAX_SILENCE, request.send()).await??).await
}

pub async fn text(response: Response) -> Result<String, Fault> {
    let body = timeout(MAX_SILENCE, net::body(response, MAX_REPLY)).await??;
    Ok(String::from_utf8_lossy(&body).into_owned())
}

/// The API's own headers. The model entry's replace them.
fn own_headers(model: &Model) -> Vec<(String, Secret)> {
    let mut headers = Vec::new();
    if model.api == Api::Messages {
        headers.push(("anthropic-version".into(), "2023-06-01".into()));
        headers.extend(model.api_key.clone().map(|key| ("x-api-key".into(), key)));
    }
    // Azure takes a key in a header of its own, and only an Entra token, which is a JWT, as a bearer.
    let is_azure = [".azure.com", "/openai/deployments/", "api-version="]
        .iter()
        .any(|it| model.base_url.contains(it));
    let azure_key =
        model.api_key.clone().filter(|key| is_azure && !key.expose().starts_with("eyJ"));
    headers.extend(azure_key.map(|key| ("api-key".into(), key)));
    // Those who imitate Anthropic's API are split on which header holds the key.
    if model.api != Api::Messages || Provider::of(model) != Provider::Anthropic {
        let bearer = model.api_key.iter().map(|key| format!("Bearer {}", key.expose()));
        headers.extend(bearer.map(|value| ("authorization".into(), value.into())));
    }
    headers
}

fn header_map(model: &Model) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    map.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for (name, value) in own_headers(model).iter().chain(&model.headers) {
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
    if let Some(target) = net::redirect_target(&response) {
        return Err(Fault::Redirected(target));
    }
    let advice = RetryHeaders::read(response.headers());
    // The status says enough when the body is lost.
    let body = timeout(MAX_SILENCE, net::body(response, MAX_ERROR_BODY)).await?.unwrap_or_default();
    Err(Fault::Status(status, String::from_utf8_lossy(&body).into_owned(), advice))
}

/// A server may ignore `stream`, so its own label counts for more than what was asked.
fn is_stream(response: &Response, asked: bool) -> bool {
    let label = label(response);
    label.contains("event-stream") || (asked && !label.contains("json") && !label.contains("html"))
}

fn label(response: &Response) -> String {
    let label = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    label.unwrap_or_default().to_ascii_lowercase()
}

async fn read_stream(
    response: Response,
    decoder: &mut dyn Decode,
    on_delta: &mut (dyn FnMut(Delta) + Send),
) -> Result<(), Fault> {
    let labelled = label(&response).contains("event-stream");
    let mut tail = Vec::new();
    let chunks = response.bytes_stream().err_into().inspect_ok(|chunk| {
        if tail.len() > 2 * TAIL {
            tail.drain(..tail.len() - TAIL);
        }
        tail.extend_from_slice(chunk);
    });
    let mut events = net::events_in(chunks.boxed(), MAX_REPLY);
    let mut room = MAX_REPLY;
    let mut broken = None;
    while let Some(event) = timeout(MAX_SILENCE, events.next()).await? {
        let Ok(event) = event.map_err(|error| broken = Some(error)) else { break };
        let data = event.data.unwrap_or_default();
        if event.event.as_deref() == Some("error") {
            return Err(Fault::Reported(data));
        }
        room = room.checked_sub(data.len()).ok_or(Fault::TooLarge)?;
        if decoder.event(&data, on_delta)?.is_break() {
            let _ = timeout(DRAIN, events.by_ref().count()).await;
            break;
        }
    }
    drop(events);
    // llama.cpp has reported failures in a field of this name, which event parsers skip.
    let tail = String::from_utf8_lossy(&tail);
    if let Some(report) = tail.lines().find_map(|line| line.strip_prefix("error:")) {
        return Err(Fault::Reported(report.trim().into()));
    }
    match broken {
        // Only the token counts can be missing.
        _ if decoder.is_complete() => Ok(()),
        Some(error) => Err(error.into()),
        None if labelled && room == MAX_REPLY => {
            Err(Fault::Cut("the stream ended before the message began".into()))
        }
        None => Ok(()),
    }
}
