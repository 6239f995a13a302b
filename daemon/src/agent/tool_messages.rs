//! The two messages of a tool call as a model sees them: the arguments that it wrote, and the result.

use swb_protocol::{ChatMessage, ErrorKind, Json, Result, Role, ToolCall};

/// The result of a call that no tool answered.
pub fn unanswered(call: &ToolCall, why: &str) -> ChatMessage {
    answering(call, ChatMessage { is_error: true, ..ChatMessage::new(Role::Tool, why) })
}

/// The result of a call that the agent answers itself.
pub fn answered(call: &ToolCall, outcome: Result<String>) -> ChatMessage {
    match outcome {
        Ok(text) => answering(call, ChatMessage::new(Role::Tool, text)),
        Err(error) => unanswered(call, &error.to_string()),
    }
}

pub fn answering(call: &ToolCall, message: ChatMessage) -> ChatMessage {
    ChatMessage { tool_call_id: Some(call.id.clone()), name: Some(call.name.clone()), ..message }
}

pub fn arguments(text: &str) -> Result<Json> {
    let fault = match Json::from_text(text) {
        Ok(object) if object.is_object() => return Ok(object),
        _ if matches!(text.trim(), "" | "null") => return Ok(Json::empty_object()),
        Ok(_) => "are not a JSON object".into(),
        Err(error) => format!("are not valid JSON ({error})"),
    };
    let start: String = text.chars().take(200).collect();
    Err(ErrorKind::InvalidArguments
        .error(format!("Not run: the arguments {fault}: {start}"))
        .hint("Call the tool again with one complete JSON object."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_object_or_nothing_at_all_runs() {
        for (text, expected) in [
            (" {\"z\": 1.10}\n", Some("{\"z\": 1.10}")),
            (" ", Some("{}")),
            ("null", Some("{}")),
            ("{\"a\":", None),
            ("{}{}", None),
            ("[1]", None),
        ] {
            assert_eq!(arguments(text).ok().as_ref().map(Json::text), expected, "{text:?}");
        }
    }
}
