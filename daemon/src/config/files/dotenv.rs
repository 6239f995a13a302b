//! `.env` files. Values are taken as written: a `$` in a password is never a variable.

use std::path::Path;

use serde_json::{Map, Value};
use swb_protocol::Result;

use crate::config::invalid;

pub fn parse(path: &Path, text: &str) -> Result<Map<String, Value>> {
    let text = text.replace("\r\n", "\n");
    // Such a line would become one value, with the secrets of the lines after it. One LF does not
    // clear a file, since `echo >>` adds that to any.
    if let Some(index) = text.lines().position(|line| line.trim().contains('\r')) {
        let line = index + 1;
        return Err(invalid(format!("{}:{line}:1: its lines end in CR alone", path.display()))
            .hint("Save it with LF or CRLF line endings."));
    }
    let mut values = Map::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            let (name, value, after) = assignment(rest).ok_or_else(|| {
                let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
                invalid(format!("{}:{line}:1: expected NAME=value", path.display()))
                    .hint(format!("Check the name, the = and the quotes on line {line}."))
            })?;
            values.insert(name.to_owned(), value.into());
            rest = after;
        }
        rest = first_line(rest).1.trim_start();
    }
    Ok(values)
}

/// The name, the value, and the text from the value's end.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, text) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
        return None;
    }
    let start = text.trim_start_matches([' ', '\t']);
    let (value, after) = if let Some(quoted) = start.strip_prefix('\'') {
        quoted.split_once('\'').map(|(value, after)| (value.to_owned(), after))?
    } else if let Some(quoted) = start.strip_prefix('"') {
        double_quoted(quoted)?
    } else {
        let line = first_line(text).0;
        let end = [" #", "\t#"].iter().filter_map(|comment| line.find(comment)).min();
        let (value, after) = text.split_at(end.unwrap_or(line.len()));
        (value.trim().to_owned(), after)
    };
    let tail = first_line(after).0.trim();
    (tail.is_empty() || tail.starts_with('#')).then_some((name, value, after))
}

fn double_quoted(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => match characters.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
