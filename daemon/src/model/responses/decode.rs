//! Decodes a Responses reply. Deltas build each item until it comes whole, and the final list of
//! items has the last word. Events of unknown types are skipped.

use std::ops::ControlFlow;

use swb_protocol::{Object, ToolCall, Usage};

use crate::model::Delta;
use crate::model::decode::{
    Decode, Reply, arguments, chunk, cost, counted, present, reasoning_tokens, string, unfinished,
};
use crate::model::failure::Fault;
use crate::model::layout::Layout;

const MESSAGE: &str = "message";
const REASONING: &str = "reasoning";
const CALL: &str = "function_call";

#[derive(Default)]
pub struct Decoder {
    begun: bool,
    items: Vec<Item>,
    /// What has gone out as deltas.
    shown_text: String,
    shown_thinking: String,
    /// Set by the last event.
    ending: Option<String>,
    usage: Option<Usage>,
}

#[derive(Default)]
struct Item {
    kind: String,
    index: Option<u64>,
    members: Object,
    /// The text, the thinking or the arguments, by `kind`.
    body: String,
}

impl Decode for Decoder {
    fn event(
        &mut self,
        data: &str,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<ControlFlow<()>, Fault> {
        let event = match data.trim() {
            "" => return Ok(ControlFlow::Continue(())),
            "[DONE]" => return Ok(ControlFlow::Break(())),
            data => chunk(data, self.begun)?,
        };
        let name = event.read::<&str>("type").and_then(|name| name.strip_prefix("response."));
        self.begun |= name.is_some();
        let item =
            || Item::read(event.read("output_index"), event.read("item").unwrap_or_default());
        match name.unwrap_or_default() {
            "output_item.added" => self.items.push(item()?),
            "output_item.done" => {
                let done = item()?;
                let id = done.members.read("call_id").or_else(|| done.members.read("id"));
                match self.find(&done.kind, done.index, id) {
                    Some(open) => open.replace(done),
                    None => self.items.push(done),
                }
            }
            "output_text.delta" | "refusal.delta" => self.extend(MESSAGE, &event, on_delta)?,
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                self.extend(REASONING, &event, on_delta)?;
            }
            "function_call_arguments.delta" => self.extend(CALL, &event, on_delta)?,
            "failed" => {
                return Err(Fault::Reported(failure(&event.read("response").unwrap_or_default())));
            }
            kind @ ("completed" | "incomplete" | "done") => {
                let mut response: Object = event.read("response").unwrap_or_default();
                if kind == "incomplete" {
                    response.set("status", kind);
                }
                self.end(&response, on_delta)?;
                return Ok(ControlFlow::Break(()));
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn whole(&mut self, body: &str, on_delta: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let response = chunk(body, false)?;
        response.read::<Vec<Object>>("output").ok_or_else(|| Fault::Foreign(body.into()))?;
        self.end(&response, on_delta)
    }

    fn is_complete(&self) -> bool {
        self.ending.is_some()
    }

    fn finish(self: Box<Self>) -> Result<Reply, Fault> {
        let ending = self.ending.ok_or_else(|| unfinished(self.begun))?;
        let mut layout = Layout::default();
        for item in self.items {
            item.close(&mut layout);
        }
        Ok(layout.finish(Some(&ending), self.usage))
    }
}

impl Decoder {
    /// llama.cpp sends no index, and names a call by its `call_id`.
    fn find(&mut self, kind: &str, index: Option<u64>, id: Option<&str>) -> Option<&mut Item> {
        let named = |item: &Item| ["id", "call_id"].iter().any(|key| item.members.read(key) == id);
        let placed = |item: &Item| match (index, id) {
            (Some(_), _) => item.index == index,
            (None, Some(_)) => item.members.is_empty(),
            (None, None) => true,
        };
        let last = |test: &dyn Fn(&Item) -> bool| {
            self.items.iter().rposition(|item| item.kind == kind && test(item))
        };
        let at = id.and_then(|_| last(&named)).or_else(|| last(&placed))?;
        self.items.get_mut(at)
    }

    fn extend(
        &mut self,
        kind: &str,
        event: &Object,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<(), Fault> {
        let index = event.read("output_index");
        let piece = string(event, "delta")?.unwrap_or_default();
        let mut shown_as = kind;
        match self.find(kind, index, event.read("item_id")) {
            Some(item) => {
                item.body.push_str(&piece);
                if item.is_commentary() {
                    shown_as = REASONING;
                }
            }
            None => self.items.push(Item {
                kind: kind.into(),
                index,
                body: piece.clone(),
                ..Item::default()
            }),
        }
        self.show(shown_as, piece, on_delta);
        Ok(())
    }

    fn show(&mut self, kind: &str, piece: String, on_delta: &mut dyn FnMut(Delta)) {
        match kind {
            _ if piece.is_empty() => {}
            MESSAGE => {
                self.shown_text.push_str(&piece);
                on_delta(Delta::Text(piece));
            }
            REASONING => {
                self.shown_thinking.push_str(&piece);
                on_delta(Delta::Thinking(piece));
            }
            _ => {}
        }
    }

    fn end(&mut self, response: &Object, on_delta: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let status = response.read("status").unwrap_or("completed");
        if present(response, "error").is_some() || !matches!(status, "completed" | "incomplete") {
            return Err(Fault::Reported(failure(response)));
        }
        // Some servers leave out of the final list what they have streamed.
        let output: Vec<Object> = response.read("output").unwrap_or_default();
        if output.len() >= self.items.len() {
            let items = output.into_iter().map(|members| Item::read(None, members));
            self.items = items.collect::<Result<_, _>>()?;
        }
        for kind in [REASONING, MESSAGE] {
            let items = self
                .items
                .iter()
                .filter(|item| kind == if item.is_commentary() { REASONING } else { &item.kind });
            let all: String = items.map(|item| item.body.as_str()).collect();
            let shown = if kind == MESSAGE { &self.shown_text } else { &self.shown_thinking };
            self.show(kind, all.strip_prefix(shown).unwrap_or_default().into(), on_delta);
        }
        let details: Object = response.read("incomplete_details").unwrap_or_default();
        let is_cut = |item: &Item| item.members.read("status") == Some("incomplete");
        let usual = if status == "incomplete" || self.items.iter().any(is_cut) {
            "length"
        } else if self.items.iter().any(Item::is_refusal) {
            "refusal"
        } else {
            "stop"
        };
        self.ending = Some(details.read("reason").unwrap_or(usual).into());
        self.usage = response.read("usage").map(usage).and_then(counted);
        Ok(())
    }
}

impl Item {
    fn read(index: Option<u64>, members: Object) -> Result<Self, Fault> {
        let mut body = arguments(&members)?;
        for list in ["summary", "content"] {
            for part in members.read::<Vec<Object>>(list).unwrap_or_default() {
                body.extend(string(&part, "text")?.or(string(&part, "refusal")?));
            }
        }
        Ok(Self { kind: members.read("type").unwrap_or_default(), index, members, body })
    }

    /// What the model says on the way to its answer. It is shown as thinking.
    fn is_commentary(&self) -> bool {
        self.members.read("phase") == Some("commentary")
    }

    fn is_refusal(&self) -> bool {
        let parts: Vec<Object> = self.members.read("content").unwrap_or_default();
        parts.iter().any(|part| part.read("type") == Some("refusal"))
    }

    fn replace(&mut self, done: Self) {
        self.members = done.members;
        if !done.body.is_empty() {
            self.body = done.body;
        }
    }

    fn close(self, layout: &mut Layout) {
        let is_commentary = self.is_commentary();
        if self.is_refusal() {
            layout.explanation = Some(self.body.clone());
        }
        let Self { kind, mut members, body, .. } = self;
        // An item's id would make the provider look for its neighbours in a store that is off.
        let extra = |mut members: Object| {
            let known = ["type", "id", "status", "role", "content", "call_id", "name", "arguments"];
            members.retain(|key| !known.contains(&key));
            members
        };
        match kind.as_str() {
            MESSAGE if is_commentary => {
                layout.thinking(&body, None);
                layout.other(super::request::said(&body, extra(members)));
            }
            MESSAGE => layout.text(&body, extra(members)),
            CALL => {
                let id = members.read("call_id");
                let name = members.read("name");
                let call = ToolCall {
                    id: id.unwrap_or_default(),
                    name: name.unwrap_or_default(),
                    arguments: body,
                    ..ToolCall::default()
                };
                layout.call(call, extra(members));
            }
            REASONING => {
                // With neither, it only refers to something that the provider has not stored.
                let holds = |key| {
                    present(&members, key).is_some_and(|it| !matches!(it.text(), "[]" | "\"\""))
                };
                let whole = holds("encrypted_content") || holds("content");
                layout.thinking(&body, whole.then(|| members.to_json()));
            }
            _ => {
                members.remove("id");
                layout.other(members.to_json());
            }
        }
    }
}

/// The error alone, since the rest of a response repeats the request.
fn failure(response: &Object) -> String {
    match present(response, "error") {
        Some(error) => error.to_string(),
        None => format!("its status is {}", response.read("status").unwrap_or("failed")),
    }
}

fn usage(counts: Object) -> Usage {
    let details: Object = counts.read("input_tokens_details").unwrap_or_default();
    Usage {
        input_tokens: counts.read("input_tokens").unwrap_or_default(),
        output_tokens: counts.read("output_tokens").unwrap_or_default(),
        cached_tokens: details.read("cached_tokens").unwrap_or_default(),
        cache_write_tokens: details.read("cache_write_tokens").unwrap_or_default(),
        reasoning_tokens: reasoning_tokens(&counts, "output_tokens_details"),
        cost: cost(&counts),
    }
}
