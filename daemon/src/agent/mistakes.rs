//! The ways in which a small model gets stuck: it repeats a call that fails, it only thinks, or its
//! server leaves its calls in the text.

use std::collections::HashMap;

use serde_json::Value;
use swb_protocol::{ChatMessage, Problem, ToolCall};

use super::warning::warning;
use crate::model::{Ending, ToolSpec};

pub const MOST_FAILURES: usize = 3;
/// What the chat templates of local models put around or inside a call.
const CALL_MARKS: [&str; 12] = [
    "<tool_call",
    "<function",
    "<invoke",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "<|python_tag|>",
    "<|tool",
    "｜tool▁call",
    "to=functions.",
    "```tool_code",
    "\"arguments\"",
    "\"parameters\"",
];

/// In how many rounds each call has failed, by its name and its arguments.
#[derive(Default)]
pub struct FailureCounts(HashMap<(String, String), usize>);

impl FailureCounts {
    /// Takes a round's calls and their results, and says whether one has now failed too often.
    pub fn note(&mut self, calls: &[ToolCall], results: &[ChatMessage]) -> bool {
        let failed = calls.iter().zip(results).filter(|(_, result)| result.is_error);
        let count = |(call, _)| {
            let key = identity(call);
            let before = self.0.get(&key).copied().unwrap_or_default();
            (key, before + 1)
        };
        let failed: HashMap<_, _> = failed.map(count).collect();
        // A test that fails again after each edit is progress, not a loop.
        if results.iter().any(|result| !result.is_error) {
            self.0.clear();
        }
        self.0.extend(failed);
        self.0.values().any(|count| *count >= MOST_FAILURES)
    }
}

/// The warning for an answer that is really a call of one of `tools`.
pub fn call_as_text(answer: &str, tools: &[ToolSpec]) -> Option<Problem> {
    let is_marked = CALL_MARKS.iter().any(|mark| answer.contains(mark));
    let opening = answer.trim_start().trim_start_matches('[');
    let is_called = |name: &str| {
        is_marked && answer.contains(name)
            || opening.strip_prefix(name).is_some_and(|rest| rest.starts_with(['(', '{']))
    };
    let tool = tools.iter().find(|tool| is_called(&tool.name))?;
    Some(warning(
        None,
        format!("the model wrote a call of {} as text, so it did not run", tool.name),
        "Its server must parse calls: start llama-server with --jinja, vLLM with \
         --enable-auto-tool-choice --tool-call-parser NAME, or SGLang with --tool-call-parser NAME. \
         With Ollama, use a model that has the \"tools\" capability."
            .into(),
    ))
}

/// Whether a reply that ended normally has its answer or its call only in its thinking.
pub fn is_only_thought(reply: &ChatMessage, tools: &[ToolSpec]) -> bool {
    Ending::of(reply) == Ending::Whole
        && reply.tool_calls.is_empty()
        && reply
            .thinking
            .as_deref()
            .is_some_and(|it| reply.content.trim().is_empty() || has_tagged_call(it, tools))
}

/// Whether a reply rests on a call that never ran. An answer that only speaks of one does not.
pub fn rests_on_unparsed_call(reply: &ChatMessage, tools: &[ToolSpec]) -> bool {
    let text = reply.content.trim();
    let is_a_call =
        text.ends_with("</tool_call>") || CALL_MARKS.iter().any(|mark| text.starts_with(mark));
    is_a_call && call_as_text(text, tools).is_some()
        || reply.thinking.as_deref().is_some_and(|it| has_tagged_call(it, tools))
}

fn has_tagged_call(text: &str, tools: &[ToolSpec]) -> bool {
    ["</tool_call>", "</function>"].iter().any(|tag| text.contains(tag))
        && call_as_text(text, tools).is_some()
}

fn identity(call: &ToolCall) -> (String, String) {
    let normal = serde_json::from_str(&call.arguments).map(|mut arguments: Value| {
        arguments.sort_all_objects();
        arguments.to_string()
    });
    (call.name.clone(), normal.unwrap_or_else(|_| call.arguments.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_that_fails_with_no_progress_between_is_a_loop() {
        // A round is its calls, and a capital letter is one that fails.
        for (rounds, is_loop) in [
            ("A A A", true),
            ("A B A B A", true),
            ("Ab Ab Ab", true),
            ("A b A b A", false),
            ("AAA", false),
        ] {
            let mut failures = FailureCounts::default();
            let found = rounds.split(' ').any(|round| {
                let call = |name: char| ToolCall { name: name.into(), ..ToolCall::default() };
                let result = |name: char| ChatMessage {
                    is_error: name.is_uppercase(),
                    ..Default::default()
                };
                let (calls, results): (Vec<_>, Vec<_>) =
                    round.chars().map(|it| (call(it), result(it))).unzip();
                failures.note(&calls, &results)
            });
            assert_eq!(found, is_loop, "{rounds}");
        }
    }

    #[test]
    fn a_call_in_the_text_is_told_from_talk_of_a_tool() {
        let tools =
            [ToolSpec { name: "s_t".into(), description: None, parameters: Default::default() }];
        for (answer, is_call) in [
            (r#"{"name": "s_t", "parameters": {}}"#, true),
            ("<function=s_t>\n</function>", true),
            ("[s_t(a=1)]", true),
            ("I used s_t (twice).", false),
            (r#"JSON-RPC has "arguments"."#, false),
        ] {
            assert_eq!(call_as_text(answer, &tools).is_some(), is_call, "{answer}");
        }
    }
}
