//! Keeps a file from costing more to parse than a config can need. A tree takes a few hundred bytes
//! for each value, and editors keep megabytes of history beside their servers.

use std::borrow::Cow;
use std::ops::Range;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

pub const MOST_VALUES: usize = 200_000;
/// A list of fewer bytes is worth skipping only in a file that has too many values.
const LONG_LIST: usize = 64 << 10;
/// The keys under which a list may matter, at the top or in one of Claude Code's `projects`.
const NEEDED: [&str; 8] = [
    "mcpServers",
    "servers",
    "mcp",
    "mcp_servers",
    "context_servers",
    "permissions",
    "disabledMcpServers",
    "inputs",
];

/// Whether JSON or TOML `text` certainly has few enough values, since each follows one of these marks.
pub fn is_small(text: &str) -> bool {
    text.bytes().filter(|byte| b",:=[.".contains(byte)).nth(MOST_VALUES).is_none()
}

/// The JSON `text` with each thing where it was. If it is large and `may_skip`, lists that say
/// nothing of servers are blanked out. `None` if it has too many values all the same.
pub fn affordable(text: &str, may_skip: bool) -> Option<Cow<'_, str>> {
    let is_small = is_small(text);
    if is_small && (!may_skip || text.len() < LONG_LIST) {
        return Some(text.into());
    }
    let (values, mut skipped) = survey(text, may_skip);
    if is_small {
        skipped.retain(|list| list.len() >= LONG_LIST);
    } else if values > MOST_VALUES {
        return None;
    }
    let mut kept = String::with_capacity(text.len());
    let mut from = 0;
    for range in skipped {
        kept.push_str(&text[from..range.start]);
        from = range.end;
        kept.extend(text[range].chars().map(|it| if it == '\n' { it } else { ' ' }));
    }
    Some((kept + &text[from..]).into())
}

/// How many values there are outside the lists that can be skipped, and the insides of those.
/// It stops at a fault, which the parser will find too.
fn survey(text: &str, may_skip: bool) -> (usize, Vec<Range<usize>>) {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let mut values = 0;
    let mut skipped = Vec::new();
    // The key that is being read in each open object or list.
    let mut keys: Vec<Cow<'_, str>> = Vec::new();
    let mut last_text = Cow::from("");
    while values <= MOST_VALUES
        && let Ok(Some(token)) = scanner.scan()
    {
        match token {
            Token::OpenBracket if may_skip && !is_needed(&keys) => {
                let start = scanner.token_end();
                skipped.extend(end_of_list(&mut scanner).map(|end| start..end));
                values += 1;
            }
            Token::OpenBracket | Token::OpenBrace => {
                keys.push("".into());
                values += 1;
            }
            Token::CloseBracket | Token::CloseBrace => drop(keys.pop()),
            Token::String(text) => last_text = text,
            Token::Word(word) => last_text = word.into(),
            Token::Colon => {
                if let Some(key) = keys.last_mut() {
                    *key = std::mem::take(&mut last_text);
                }
            }
            Token::Comma => values += 1,
            _ => {}
        }
    }
    // What could not be skipped, such as a list that never closes, would be parsed up to the fault.
    let unread = &text[skipped.last().map_or(0, |last| last.end)..];
    let is_broken = !keys.is_empty() && !is_small(unread);
    (if is_broken { usize::MAX } else { values }, skipped)
}

/// A top-level object may be a server, so the lists right inside it are kept.
fn is_needed(keys: &[Cow<'_, str>]) -> bool {
    match keys {
        [top, _, key, ..] if top == "projects" => NEEDED.contains(&&**key),
        [top, ..] => keys.len() == 2 || NEEDED.contains(&&**top),
        [] => true,
    }
}

fn end_of_list(scanner: &mut Scanner<'_>) -> Option<usize> {
    let mut depth = 1_usize;
    while depth > 0 {
        match scanner.scan().ok()?? {
            Token::OpenBracket => depth += 1,
            Token::CloseBracket => depth -= 1,
            _ => {}
        }
    }
    Some(scanner.token_start())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_lists_that_say_nothing_of_servers_are_skipped() {
        let many = vec!["]"; MOST_VALUES];
        let server = json!({"command": "a", "args": ["b"]});
        let file = |history: &[&str]| {
            let project = json!({"history": history, "mcpServers": {"s": server}});
            json!({"history": history, "bare": server, "projects": {"/p": project}})
        };
        let text = format!("{:#}", file(&many));
        let kept = affordable(&text, true).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&kept).unwrap(), file(&[]));
        assert_eq!(kept.lines().count(), text.lines().count());

        assert_eq!(affordable(&text, false), None);
        assert_eq!(affordable(&text[..text.len() / 2 - 99].repeat(2), true), None);
        assert_eq!(
            affordable(&json!({"mcpServers": {"s": {"args": many}}}).to_string(), true),
            None
        );
    }
}
