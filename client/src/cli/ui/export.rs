//! A stored chat as a document.
//!
//! In Markdown, nothing that was said can pass for the document's own structure: messages are block
//! quotes, which end whatever they leave open, and data is in a fence longer than any inside it.

use std::fmt::Write;
use std::path::Path;

use swb_protocol::{Chat, ChatMessage, Json, Result, Role};

use crate::cli::input::usage;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ExportFormat {
    #[value(alias = "md")]
    Markdown,
    Json,
}

impl ExportFormat {
    pub fn of_file(path: &Path) -> Self {
        if path.extension().is_some_and(|it| it == "json") { Self::Json } else { Self::Markdown }
    }

    pub fn document(self, chat: &Chat) -> String {
        match self {
            Self::Markdown => markdown(chat),
            Self::Json => format!("{}\n", Json::of(chat)),
        }
    }

    pub fn save(self, chat: &Chat, path: &Path) -> Result<()> {
        std::fs::write(path, self.document(chat))
            .map_err(|error| usage(format!("cannot write {}: {error}", path.display())))
    }
}

/// A Markdown code fence that no run of backticks in `text` can close.
pub fn fence_for(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest_run.max(2) + 1)
}

fn markdown(Chat { chat, system, messages, .. }: &Chat) -> String {
    let mut out = format!("# {}\n\nStarted {}.\n", literal(&chat.name), chat.created_at);
    if let Some(text) = system {
        section(&ChatMessage::new(Role::System, text), &mut out);
    }
    for message in messages {
        section(message, &mut out);
    }
    out
}

fn section(message: &ChatMessage, out: &mut String) {
    let (title, detail) = match message.role {
        Role::System => ("## System", &None),
        Role::User => ("## User", &None),
        Role::Assistant => ("## Assistant", &message.model),
        Role::Tool if message.is_error => ("### Error", &message.name),
        Role::Tool => ("### Result", &message.name),
    };
    let detail = detail.as_deref().map(|it| format!(" ({})", literal(it))).unwrap_or_default();
    let _ = write!(out, "\n{title}{detail}\n");
    out.extend(message.thinking.iter().map(|text| fenced("thinking", text.trim())));
    match message.role {
        Role::Tool => out.push_str(&fenced("", &message.content)),
        _ if message.content.trim().is_empty() => {}
        _ => out.push_str(&block_quote(&message.content)),
    }
    for image in &message.images {
        let _ = write!(out, "\nImage ({}), kept in the JSON export.\n", literal(&image.mime_type));
    }
    for call in &message.tool_calls {
        let _ = write!(out, "\n### Call ({})\n", literal(&call.name));
        out.push_str(&fenced("json", &call.arguments));
    }
}

fn block_quote(text: &str) -> String {
    // Markdown ends a line at a lone carriage return too.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = text.trim_matches('\n').lines();
    lines
        .fold("\n".into(), |out, line| out + if line.is_empty() { ">" } else { "> " } + line + "\n")
}

fn fenced(language: &str, text: &str) -> String {
    let fence = fence_for(text);
    format!("\n{fence}{language}\n{}\n{fence}\n", text.strip_suffix('\n').unwrap_or(text))
}

fn literal(name: &str) -> String {
    let spell = |c: char| match c {
        _ if c.is_control() => " ".into(),
        _ if "\\`*[]<>&#~".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    name.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_stays_inside_its_container() {
        assert_eq!(fenced("", "a\n````\n# b\n"), "\n`````\na\n````\n# b\n`````\n");
        assert_eq!(block_quote("```\r## User\r\n\nx"), "\n> ```\n> ## User\n>\n> x\n");
        assert_eq!(literal("<b>\n# x_y"), r"\<b\> \# x_y");
    }
}
