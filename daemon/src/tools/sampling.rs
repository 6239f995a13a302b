//! Answers a server's sampling requests with the user's model, for the entries that allow it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures::future::BoxFuture;
use rmcp::model::ErrorCode;
use serde::Deserialize;
use serde_json::{Value, json};
use swb_protocol::{ChatMessage, Image, Json, Object, Role};

use super::{Observer, Requester, Tools};
use crate::config::{Sampling, Settings};
use crate::model::{ModelClient, ModelMessage};
use crate::store::Store;
use crate::upstream::revision::META_CAPABILITIES;
use crate::upstream::{Question, rpc_error};
use crate::wire::Outcome;

/// The most that one request may ask the model to read.
const LARGEST_REQUEST: usize = 1 << 20;
/// MCP's code for a sampling request that was turned down.
const REJECTED: ErrorCode = ErrorCode(-1);

struct Sampler {
    who: Requester,
    allowance: Sampling,
    settings: Arc<Settings>,
    models: ModelClient,
    store: Store,
    requests: AtomicU32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    messages: Vec<Value>,
    system_prompt: Option<String>,
    max_tokens: Option<u32>,
    temperature: Option<f64>,
    tools: Option<Vec<Value>>,
}

impl Tools {
    /// The observer of one call. The server is told in `meta` that sampling is to be had, unless the
    /// caller takes its questions `directly`.
    pub(super) fn sampler(
        &self,
        who: &Requester,
        allowance: &Sampling,
        meta: &mut Object,
        directly: bool,
    ) -> Arc<dyn Observer> {
        if let Some(declared) = meta.read::<Object>(META_CAPABILITIES).filter(|_| !directly) {
            meta.set(META_CAPABILITIES, &declared.with("sampling", &Object::default()));
        }
        let settings = Arc::clone(&self.settings);
        let models = self.models.clone();
        Arc::new(Sampler {
            who: who.clone(),
            allowance: allowance.clone(),
            settings,
            models,
            store: self.store.clone(),
            requests: AtomicU32::new(0),
        })
    }
}

impl Sampler {
    async fn sample(&self, Question { server, params, .. }: Question) -> Result<Json, String> {
        let params = params.unwrap_or_default();
        let most = self.allowance.max_requests;
        if self.requests.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(format!("one call may sample at most {most} times (sampling.maxRequests)"));
        }
        if params.text().len() > LARGEST_REQUEST {
            return Err(format!("a sampling request may be at most {LARGEST_REQUEST} bytes"));
        }
        let request: Request =
            params.parse().map_err(|error| format!("the request is not valid: {error}"))?;
        if request.tools.is_some_and(|tools| !tools.is_empty()) {
            return Err("sampling with tools is not supported".to_owned());
        }
        // The reason may name the user's providers, which is not the server's business.
        let failed = |error: swb_protocol::Error| {
            tracing::warn!("sampling for server \"{server}\" failed: {error}");
            "the model did not answer; see: swb logs".to_owned()
        };
        let config = self.settings.current();
        let mut model = config
            .model(self.allowance.model.as_deref(), &self.who.client.caller())
            .map_err(failed)?;
        model.max_tokens =
            Some(request.max_tokens.unwrap_or(u32::MAX).clamp(1, self.allowance.max_tokens));
        model.temperature = request.temperature.or(model.temperature);

        let messages: Vec<_> = request.messages.iter().map(message).collect::<Result<_, _>>()?;
        let system = request.system_prompt.map(|text| ChatMessage::new(Role::System, text));
        let history: Vec<ModelMessage> =
            system.into_iter().chain(messages).map(ModelMessage::from).collect();
        let reply = self
            .models
            .complete(&model, &Arc::new(history), &[], &mut |_| ())
            .await
            .map_err(failed)?
            .message;
        let client = &self.who.client.origin().name;
        self.store.meter(&model.name, client, false).usage = reply.usage.unwrap_or_default();
        let stop = match reply.finish_reason.as_deref() {
            None | Some("stop") => "endTurn",
            Some("length") => "maxTokens",
            Some(other) => other,
        };
        let content = json!({"type": "text", "text": reply.content});
        Ok(Json::of(
            &json!({"role": "assistant", "content": content, "model": model.model, "stopReason": stop}),
        ))
    }
}

impl Observer for Sampler {
    fn client_id(&self) -> u64 {
        self.who.client.id
    }

    fn behind(&self) -> Option<&dyn Observer> {
        Some(&*self.who.observer)
    }

    fn answer(&self, question: Question) -> BoxFuture<'_, Outcome> {
        if question.method != Question::SAMPLING {
            return self.who.observer.answer(question);
        }
        Box::pin(async { self.sample(question).await.map_err(|why| rpc_error(REJECTED, &why)) })
    }
}

fn message(given: &Value) -> Result<ChatMessage, String> {
    let role = if given["role"] == "assistant" { Role::Assistant } else { Role::User };
    let mut message = ChatMessage::new(role, "");
    let mut texts = Vec::new();
    let blocks =
        given["content"].as_array().map_or(std::slice::from_ref(&given["content"]), Vec::as_slice);
    for block in blocks {
        let text = |key: &str| block[key].as_str().unwrap_or_default().to_owned();
        match block["type"].as_str() {
            Some("image") => {
                message.images.push(Image { mime_type: text("mimeType"), data: text("data") })
            }
            Some("text") => texts.push(text("text")),
            _ => return Err(format!("content of type {} is not supported", block["type"])),
        }
    }
    Ok(ChatMessage { content: texts.join("\n\n"), ..message })
}
