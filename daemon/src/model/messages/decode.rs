//! Decodes a Messages reply. Blocks are found by index and read only at the end, because
//! llama.cpp lets them overlap. Events of unknown types are skipped.

use std::ops::ControlFlow;

use swb_protocol::{Json, Object, ToolCall, Usage};

use crate::model::Delta;
use crate::model::decode::{Decode, Reply, chunk, cost, counted, present, string, unfinished};
use crate::model::failure::Fault;
use crate::model::layout::Layout;

#[derive(Default)]
pub struct Decoder {
    begun: bool,
    stopped: bool,
    in_block: bool,
    blocks: Vec<Block>,
    stop_reason: Option<String>,
    explanation: Option<String>,
    /// The latest value of each count.
    counts: Object,
}

#[derive(Default)]
struct Block {
    index: Option<u64>,
    /// The block as it was opened.
    head: Object,
    text: String,
    thinking: String,
    signature: String,
    input: String,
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
        let index = event.read("index");
        let inner = |key| event.read(key).unwrap_or_default();
        match event.read("type").unwrap_or_default() {
            "message_start" => self.note(&inner("message")),
            "content_block_start" => {
                self.in_block = true;
                self.open(index, inner("content_block"), on_delta)?;
            }
            "content_block_stop" => self.in_block = false,
            "content_block_delta" => {
                let in_place = |block: &&mut Block| index.is_none() || block.index == index;
                let block = self.blocks.iter_mut().rfind(in_place);
                let block = block.ok_or_else(|| Fault::Cut("a block has no start".into()))?;
                block.extend(&inner("delta"), on_delta)?;
            }
            "message_delta" => {
                self.note(&inner("delta"));
                self.note(&event);
            }
            "message_stop" => {
                self.stopped = true;
                return Ok(ControlFlow::Break(()));
            }
            "ping" => {}
            _ => return Ok(ControlFlow::Continue(())),
        }
        self.begun = true;
        Ok(ControlFlow::Continue(()))
    }

    fn whole(&mut self, body: &str, on_delta: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let message = chunk(body, false)?;
        let blocks: Vec<Object> =
            message.read("content").ok_or_else(|| Fault::Foreign(body.into()))?;
        self.note(&message);
        self.begun = true;
        self.stopped = true;
        blocks.into_iter().try_for_each(|block| self.open(None, block, on_delta))
    }

    fn is_complete(&self) -> bool {
        self.stopped && !self.in_block || self.stop_reason.is_some()
    }

    fn finish(self: Box<Self>) -> Result<Reply, Fault> {
        if !self.begun || !self.is_complete() {
            return Err(unfinished(self.begun));
        }
        let count = |key| self.counts.read::<u64>(key).unwrap_or_default();
        let cached_tokens = count("cache_read_input_tokens");
        let uncached = count("input_tokens").saturating_add(count("cache_creation_input_tokens"));
        let usage = Usage {
            input_tokens: uncached.saturating_add(cached_tokens),
            output_tokens: count("output_tokens"),
            cached_tokens,
            cache_write_tokens: count("cache_creation_input_tokens"),
            reasoning_tokens: 0,
            cost: cost(&self.counts),
        };
        let mut layout = Layout::default();
        layout.explanation = self.explanation;
        for block in self.blocks {
            block.close(&mut layout);
        }
        Ok(layout.finish(self.stop_reason.as_deref(), counted(usage)))
    }
}

impl Decoder {
    fn note(&mut self, message: &Object) {
        self.stop_reason = message.read("stop_reason").or(self.stop_reason.take());
        let details: Object = message.read("stop_details").unwrap_or_default();
        self.explanation =
            details.read("explanation").or(details.read("category")).or(self.explanation.take());
        let counts: Object = message.read("usage").unwrap_or_default();
        for (key, count) in counts.iter().filter(|(_, count)| !matches!(count.text(), "null" | "0"))
        {
            self.counts.set(key, count);
        }
    }

    fn open(
        &mut self,
        index: Option<u64>,
        head: Object,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<(), Fault> {
        let mut block = Block { index, ..Block::default() };
        block.extend(&head, on_delta)?;
        self.blocks.push(Block { head, ..block });
        Ok(())
    }
}

impl Block {
    fn extend(&mut self, delta: &Object, on_delta: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let piece = |key| string(delta, key).map(|text| text.filter(|text| !text.is_empty()));
        if let Some(thinking) = piece("thinking")? {
            self.thinking.push_str(&thinking);
            on_delta(Delta::Thinking(thinking));
        }
        if let Some(text) = piece("text")? {
            self.text.push_str(&text);
            on_delta(Delta::Text(text));
        }
        if delta.read("type") == Some("compaction_delta") {
            self.head.extend(delta.clone().with("type", "compaction"));
        }
        self.signature.extend(piece("signature")?);
        self.input.extend(piece("partial_json")?);
        Ok(())
    }

    fn close(self, layout: &mut Layout) {
        let Self { mut head, text, thinking, signature, input, .. } = self;
        match head.read::<String>("type").unwrap_or_default().as_str() {
            "text" => layout.text(&text, Object::default()),
            "thinking" => {
                let block = head.with("thinking", &thinking).with("signature", &signature);
                layout.thinking(&thinking, Some(block.to_json()));
            }
            "redacted_thinking" => layout.thinking("", Some(head.to_json())),
            "tool_use" => {
                // A call without arguments may get no delta, and a whole reply gets none at all.
                let whole = present(&head, "input").filter(|_| input.is_empty());
                let call = ToolCall {
                    id: head.read("id").unwrap_or_default(),
                    name: head.read("name").unwrap_or_default(),
                    arguments: whole.map_or(input, Json::to_string),
                    ..ToolCall::default()
                };
                layout.call(call, Object::default());
            }
            _ => {
                if let Ok(input) = Json::from_text(input) {
                    head.set("input", &input);
                }
                layout.other(head.to_json());
            }
        }
    }
}
