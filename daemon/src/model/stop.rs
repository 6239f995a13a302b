//! Why a reply ended, in one set of words for every API.

use swb_protocol::{ChatMessage, ToolCall};

/// What a reply's end means for its turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// It is whole, and any calls in it may run.
    Whole,
    /// The provider goes on when it is sent back as it is.
    Paused,
    /// It reached a limit on tokens.
    Cut,
    Refused,
    /// It timed out, was discarded, or ended in a way that we do not know.
    Broken,
}

impl Ending {
    pub fn of(reply: &ChatMessage) -> Self {
        match reply.finish_reason.as_deref().unwrap_or("stop") {
            "stop" | "tool_calls" => Self::Whole,
            "pause_turn" | "compaction" => Self::Paused,
            "length" => Self::Cut,
            "refusal" => Self::Refused,
            _ => Self::Broken,
        }
    }
}

/// Servers say `stop` with calls and `tool_calls` without, so the calls decide between those.
pub fn finish_reason(said: Option<&str>, calls: &[ToolCall]) -> String {
    let said = said.filter(|said| !said.is_empty()).unwrap_or("stop").to_lowercase();
    // Gemini adds the filter's category, as in `content_filter: PROHIBITED_CONTENT`.
    let word = match said.split(':').next().unwrap_or_default() {
        "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "tool_calls"
        | "tool_call" | "function_call" | "tool_use" => match calls.is_empty() {
            true => "stop",
            false => "tool_calls",
        },
        "max_tokens" | "max_output_tokens" | "model_length" | "model_context_window_exceeded" => {
            "length"
        }
        "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "safety"
        | "sensitive"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii" => "refusal",
        other => other,
    };
    word.to_owned()
}

/// The provider's own account of a reply that is not whole, where our word for it says less.
pub fn finish_detail(said: Option<&str>, explanation: Option<String>) -> Option<String> {
    let ours = finish_reason(said, &[]);
    let is_plain = |said: &&str| [&*ours, "max_tokens", "max_output_tokens"].contains(said);
    explanation
        .or(said.filter(|said| !is_plain(said)).map(str::to_owned))
        .filter(|_| ours != "stop")
}
