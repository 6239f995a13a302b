//! An entry's `headersCommand`: a program that prints the headers for a remote server. It is read as
//! a server's own program is, with the entry's `env`, `inheritEnv` and `cwd`.

use serde_json::{Map, Value, json};
use swb_protocol::Result;

use super::command::ProgramTemplate;
use crate::config::files::table::Table;
use crate::config::files::template::TemplateContext;
use crate::editors::variables::escape;

pub const KEY: &str = "headersCommand";
/// Claude Code's key, which a project's `.mcp.json` may have. It holds a line for a shell.
pub const HELPER_KEY: &str = "headersHelper";

pub fn read(entry: &Table, context: &mut TemplateContext) -> Result<Option<Box<ProgramTemplate>>> {
    let mut keys = entry.map.clone();
    from_helper(&mut keys);
    let (command, args) = match keys.get(KEY).unwrap_or(&Value::Null) {
        Value::Null => return Ok(None),
        Value::String(line) if !line.trim().is_empty() => (json!(line), json!([])),
        Value::Array(words) if !words.is_empty() => (words[0].clone(), json!(words[1..])),
        _ => return Err(entry.error(KEY, format_args!("`{KEY}` must be a command, or its words"))),
    };
    keys.extend([("command".to_owned(), command), ("args".to_owned(), args)]);
    ProgramTemplate::read(&entry.holding(&keys), context).map(|it| Some(Box::new(it)))
}

/// Puts our keys in place of a helper, which runs in a shell with all of its editor's variables.
pub fn from_helper(entry: &mut Map<String, Value>) {
    let Some(line) = entry.shift_remove(HELPER_KEY).filter(|it| it != "" && !it.is_null()) else {
        return;
    };
    let is_plain = |c: char| c.is_alphanumeric() || " ./_-:@+,".contains(c);
    let command = match line.as_str() {
        Some(text) if !text.chars().all(is_plain) => {
            let shell = if cfg!(windows) { ["cmd", "/c"] } else { ["sh", "-c"] };
            json!([shell[0], shell[1], escape(text)])
        }
        _ => line,
    };
    entry.entry(KEY).or_insert(command);
    entry.entry("inheritEnv").or_insert(true.into());
}
