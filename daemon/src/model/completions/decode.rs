//! Decodes a Chat Completions reply. Tool calls come in pieces, and are whole only at the end.

use std::ops::ControlFlow;

use swb_protocol::{ChatMessage, Json, Object, Role, ToolCall, Usage};

use super::State;
use crate::model::Delta;
use crate::model::decode::{
    Decode, Reply, arguments, chunk, cost, counted, present, reasoning_tokens, string, unfinished,
};
use crate::model::failure::Fault;
use crate::model::stop::{finish_detail, finish_reason};

/// vLLM renamed the first to the second, and may send both.
const REASONING: [&str; 2] = ["reasoning_content", "reasoning"];

#[derive(Default)]
pub struct Decoder {
    /// Something shaped like a completion has come.
    begun: bool,
    done: bool,
    text: String,
    /// By the names in [`REASONING`].
    reasoning: [Option<String>; 2],
    /// OpenRouter's signed reasoning.
    reasoning_details: Vec<Detail>,
    has_refused: bool,
    /// Gemini's signature on a reply without calls.
    extra_content: Option<Json>,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
}

impl Decode for Decoder {
    fn event(
        &mut self,
        data: &str,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<ControlFlow<()>, Fault> {
        match data.trim() {
            "" => {}
            "[DONE]" => {
                self.done = true;
                return Ok(ControlFlow::Break(()));
            }
            data => {
                if let Some(choice) = self.open(data)? {
                    let delta: Object = choice.read("delta").unwrap_or_default();
                    self.take_text(&delta, on_delta)?;
                    for piece in tool_calls(&delta)? {
                        match self.continued(&piece) {
                            Some(call) => call.extend(piece),
                            None => self.calls.push(piece),
                        }
                    }
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn whole(&mut self, body: &str, on_delta: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let message = self.open(body)?.and_then(|choice| choice.read::<Object>("message"));
        let message = message.ok_or_else(|| Fault::Foreign(body.into()))?;
        self.take_text(&message, on_delta)?;
        self.calls = tool_calls(&message)?;
        self.done = true;
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.done || self.finish_reason.is_some()
    }

    fn finish(self: Box<Self>) -> Result<Reply, Fault> {
        if !self.begun || !self.is_complete() {
            return Err(unfinished(self.begun));
        }
        let (tool_calls, calls): (Vec<_>, Vec<_>) =
            self.calls.into_iter().map(|partial| (partial.call, partial.extra)).unzip();
        let mut state = State { message: Object::default(), calls };
        for (key, text) in REASONING.iter().zip(&self.reasoning) {
            if let Some(text) = &text {
                state.message.set(key, text);
            }
        }
        if !self.reasoning_details.is_empty() {
            let details = self.reasoning_details.into_iter().map(Detail::joined);
            state.message.set("reasoning_details", &details.collect::<Vec<_>>());
        }
        if let Some(extra) = &self.extra_content {
            state.message.set("extra_content", extra);
        }
        let has_state = !state.message.is_empty() || !state.calls.iter().all(Object::is_empty);

        let said = if self.has_refused { Some("refusal") } else { self.finish_reason.as_deref() };
        let message = ChatMessage {
            thinking: self.reasoning.into_iter().flatten().find(|text| !text.is_empty()),
            finish_reason: Some(finish_reason(said, &tool_calls)),
            finish_detail: finish_detail(said, self.has_refused.then(|| self.text.clone())),
            tool_calls,
            usage: self.usage,
            ..ChatMessage::new(Role::Assistant, self.text)
        };
        Ok((message, has_state.then(|| Json::of(&state))))
    }
}

impl Decoder {
    /// Reads what a chunk and a whole reply have in common, and gives the first choice.
    fn open(&mut self, data: &str) -> Result<Option<Object>, Fault> {
        let chunk = chunk(data, self.begun)?;
        self.usage = chunk.read("usage").map(usage).and_then(counted).or(self.usage);
        let choices: Option<Vec<Object>> = chunk.read("choices");
        self.begun |= choices.is_some();
        let choice = choices.into_iter().flatten().next();
        let reason = choice.as_ref().and_then(|choice| choice.read::<String>("finish_reason"));
        let has_error = choice.as_ref().is_some_and(|it| it.read::<Object>("error").is_some());
        let so_far = finish_reason(self.finish_reason.as_deref(), &[]);
        match reason.as_deref().filter(|_| !has_error).or(has_error.then_some("error")) {
            None | Some("") => {}
            // What came before it is half a reply, which must not pass for an answer.
            Some("error" | "network_error" | "insufficient_system_resource") => {
                return Err(Fault::Reported(data.into()));
            }
            // Some routers say `stop` again with the usage, however the reply ended.
            Some(_) if so_far != "stop" => {}
            Some(_) => self.finish_reason = reason,
        }
        Ok(choice)
    }

    fn take_text(&mut self, delta: &Object, on_delta: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let mut thought = None;
        for (key, kept) in REASONING.iter().zip(&mut self.reasoning) {
            if let Some(piece) = string(delta, key)? {
                kept.get_or_insert_default().push_str(&piece);
                thought = thought.or((!piece.is_empty()).then_some(piece));
            }
        }
        if let Some(piece) = thought {
            on_delta(Delta::Thinking(piece));
        }
        for piece in delta.read::<Vec<Object>>("reasoning_details").unwrap_or_default() {
            if !self.reasoning_details.last().is_some_and(|open| open.goes_on_in(&piece)) {
                self.reasoning_details.push(Detail::default());
            }
            self.reasoning_details.last_mut().expect("one was just added").extend(piece)?;
        }
        self.has_refused |= string(delta, "refusal")?.is_some_and(|text| !text.is_empty());
        if let Some(extra) = present(delta, "extra_content") {
            self.extra_content = Some(extra.clone());
        }

        // Mistral's reasoning models send a list of parts.
        let parts: Vec<Object> = delta.read("content").unwrap_or_default();
        let listed = parts.iter().filter_map(|part| part.read("text"));
        let pieces = listed.chain(string(delta, "content")?).chain(string(delta, "refusal")?);
        for piece in pieces.filter(|piece| !piece.is_empty()) {
            self.text.push_str(&piece);
            on_delta(Delta::Text(piece));
        }
        Ok(())
    }

    /// The call that `piece` belongs to, unless it opens one. Neither ids nor indexes can be
    /// trusted alone: Ollama has given every call index 0, and Gemini no index and an empty id.
    fn continued(&mut self, piece: &PartialCall) -> Option<&mut PartialCall> {
        let ToolCall { id, name, arguments, .. } = &piece.call;
        let in_place = |open: &PartialCall| piece.index.is_none() || open.index == piece.index;
        let same_id = |open: &PartialCall| !id.is_empty() && open.call.id == *id;
        let by_id = self.calls.iter().rposition(|open| in_place(open) && same_id(open));
        let at = by_id.or_else(|| self.calls.iter().rposition(in_place))?;
        let open = &mut self.calls[at];
        if name.is_empty() || open.call.name.is_empty() {
            return Some(open);
        }
        let other_id = !id.is_empty() && !open.call.id.is_empty() && by_id.is_none();
        let starts_again =
            arguments.starts_with('{') && Json::from_text(open.call.arguments.as_str()).is_ok();
        (!other_id && !starts_again && open.call.name == *name).then_some(open)
    }
}

/// One block of OpenRouter's reasoning. It is streamed in fragments, and signed as a whole.
#[derive(Default)]
struct Detail {
    members: Object,
    /// The member that holds its words, and those so far.
    words: Option<(&'static str, String)>,
}

impl Detail {
    fn goes_on_in(&self, piece: &Object) -> bool {
        let is_set =
            |object: &Object, key| object.read::<String>(key).is_some_and(|it| !it.is_empty());
        let is_closed = is_set(&self.members, "data")
            || is_set(&self.members, "signature") && is_set(piece, "text");
        !is_closed && ["type", "index"].iter().all(|key| self.members.get(key) == piece.get(key))
    }

    fn extend(&mut self, piece: Object) -> Result<(), Fault> {
        for key in ["text", "summary"] {
            if let Some(text) = string(&piece, key)? {
                self.words.get_or_insert((key, String::new())).1.push_str(&text);
            }
        }
        for (key, value) in piece.iter() {
            if self.members.get(key).is_none() || !matches!(value.text(), "null" | "\"\"") {
                self.members.set(key, value);
            }
        }
        Ok(())
    }

    fn joined(self) -> Object {
        self.words.into_iter().fold(self.members, |members, (key, text)| members.with(key, &text))
    }
}

/// A piece of a tool call, or several pieces joined.
struct PartialCall {
    index: Option<u64>,
    call: ToolCall,
    extra: Object,
}

impl PartialCall {
    fn read(mut item: Object) -> Result<Self, Fault> {
        let function: Object = item.read("function").unwrap_or_default();
        let call = ToolCall {
            id: item.read("id").unwrap_or_default(),
            name: function.read("name").unwrap_or_default(),
            arguments: arguments(&function)?,
            ..ToolCall::default()
        };
        let index = item.read("index");
        item.retain(|key| !matches!(key, "index" | "id" | "type" | "function"));
        Ok(Self { index, call, extra: item })
    }

    fn extend(&mut self, piece: Self) {
        if self.call.id.is_empty() {
            self.call.id = piece.call.id;
        }
        if self.call.name.is_empty() {
            self.call.name = piece.call.name;
        }
        self.call.arguments.push_str(&piece.call.arguments);
        for (key, value) in piece.extra.iter().filter(|(_, value)| value.text() != "null") {
            self.extra.set(key, value);
        }
    }
}

fn tool_calls(delta: &Object) -> Result<Vec<PartialCall>, Fault> {
    let items: Vec<Object> = delta.read("tool_calls").unwrap_or_default();
    items.into_iter().map(PartialCall::read).collect()
}

fn usage(counts: Object) -> Usage {
    let details: Object = counts.read("prompt_tokens_details").unwrap_or_default();
    let cached = details.read("cached_tokens").or_else(|| counts.read("prompt_cache_hit_tokens"));
    Usage {
        input_tokens: counts.read("prompt_tokens").unwrap_or_default(),
        output_tokens: counts.read("completion_tokens").unwrap_or_default(),
        cached_tokens: cached.unwrap_or_default(),
        cache_write_tokens: details.read("cache_write_tokens").unwrap_or_default(),
        reasoning_tokens: reasoning_tokens(&counts, "completion_tokens_details"),
        cost: cost(&counts),
    }
}
