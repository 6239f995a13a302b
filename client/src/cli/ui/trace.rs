//! The lines of a turn's trace: each message in full, then the totals. Nothing here prints.

use swb_protocol::{AskResult, ChatMessage, Role, Usage};

use super::terminal::{BOLD, DIM, NAME, PLAIN, StyledText};

/// A heading, and the whole message indented under it so that it cannot pass for a heading.
pub fn message(message: &ChatMessage) -> Vec<StyledText> {
    let role = match message.role {
        Role::System => "[system]",
        Role::User => "[user]",
        Role::Assistant => "[assistant]",
        Role::Tool => "[tool]",
    };
    let facts = [
        message.name.clone(),
        message.tool_call_id.as_ref().map(|id| format!("id={id}")),
        message.is_error.then(|| "error".to_owned()),
        message.finish_reason.as_ref().map(|reason| format!("finish={reason}")),
        message.usage.as_ref().map(tokens),
    ];
    let heading = facts
        .iter()
        .flatten()
        .fold(StyledText::of(BOLD, role), |line, fact| line.plain(" ").styled(DIM, fact));
    let thinking = message.thinking.iter().flat_map(|text| text.trim().lines());
    let body = thinking
        .map(|line| StyledText::of(DIM, "thinking: ").block(DIM, line))
        .chain(message.content.trim().lines().map(|line| StyledText::default().block(PLAIN, line)))
        .chain(
            message
                .images
                .iter()
                .map(|image| StyledText::of(DIM, format!("image: {}", image.mime_type))),
        )
        .chain(message.tool_calls.iter().map(|call| {
            let rest = format!(" id={} {}", call.id, call.arguments.replace('\n', " "));
            StyledText::from("call ").styled(NAME, &call.name).plain(rest)
        }));
    [heading].into_iter().chain(body.map(|line| StyledText::from("  ").append(line))).collect()
}

pub fn totals(AskResult { finish_reason, usage, .. }: &AskResult) -> StyledText {
    let counts = (*usage != Usage::default()).then(|| format!(" {}", tokens(usage)));
    let totals = format!(" finish={finish_reason}{}", counts.unwrap_or_default());
    StyledText::of(BOLD, "[turn]").styled(DIM, totals)
}

pub fn tokens(Usage { input_tokens, output_tokens, cached_tokens, .. }: &Usage) -> String {
    format!("tokens: {input_tokens} in ({cached_tokens} cached), {output_tokens} out")
}
