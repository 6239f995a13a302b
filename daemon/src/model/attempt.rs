//! One try at a request. Whatever is done with its conversation costs as much as the chat is long, so
//! it is done on a worker.

use std::sync::Arc;

use url::Url;

use super::conversation::Conversation;
use super::lessons::Lessons;
use super::{ModelMessage, Request, ToolSpec};
use crate::blocking;
use crate::config::Model;

/// What every try at one request has in common.
pub struct OwnedRequest {
    pub url: Url,
    model: Model,
    history: Arc<Vec<ModelMessage>>,
    tools: Vec<ToolSpec>,
    size: usize,
}

#[derive(Clone)]
pub struct Attempt {
    pub request: Arc<OwnedRequest>,
    pub lessons: Lessons,
    /// The ids of the attachments that it goes without.
    pub left_out: Vec<String>,
}

impl OwnedRequest {
    pub fn new(
        model: &Model,
        history: &Arc<Vec<ModelMessage>>,
        tools: &[ToolSpec],
        url: Url,
    ) -> Arc<Self> {
        let of_message = |ModelMessage { message, .. }: &ModelMessage| {
            let calls = message.tool_calls.iter().map(|call| call.arguments.len());
            let files = message.images.iter().chain(&message.documents).map(|it| it.data.len());
            message.content.len() + calls.chain(files).sum::<usize>()
        };
        let schemas = tools.iter().map(|tool| tool.parameters.text().len());
        let size = history.iter().map(of_message).chain(schemas).sum();
        let (model, history, tools) = (model.clone(), Arc::clone(history), tools.to_vec());
        Arc::new(Self { url, model, history, tools, size })
    }
}

impl Attempt {
    pub async fn with_conversation<T: Send + 'static>(
        &self,
        job: impl FnOnce(Conversation, &Self) -> T + Send + 'static,
    ) -> T {
        let attempt = self.clone();
        blocking::compute(self.request.size, move || {
            let OwnedRequest { url, model, history, tools, .. } = &*attempt.request;
            let request = Request { model, history, tools };
            job(Conversation::new(&request, url, &attempt.lessons, &attempt.left_out), &attempt)
        })
        .await
    }
}
