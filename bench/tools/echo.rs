//! An MCP server on stdio that costs next to nothing, so that a benchmark sees what is in front of it.
//!
//! Usage: `echo [TOOLS [NAME]]`. It offers `echo`, then `tool_1` and so on up to TOOLS in all. Each answers
//! `Echo: ` and its `message`, `repeat` times over. Members are found by name and not by parsing,
//! which holds for the benchmark's own messages only. NAME goes into each description, so that two
//! servers have no tool in common.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

const BUFFER: usize = 64 * 1024;
const VERBS: [&str; 7] = ["Create", "Delete", "List", "Read", "Search", "Update", "Watch"];
const NOUNS: [&str; 9] =
    ["branch", "calendar", "file", "invoice", "issue", "message", "page", "table", "user"];

fn main() -> io::Result<()> {
    let tools = std::env::args().nth(1).map_or(Ok(1), |n| n.parse()).map_err(io::Error::other)?;
    let mut input = BufReader::with_capacity(BUFFER, io::stdin());
    let mut output = BufWriter::with_capacity(BUFFER, io::stdout());
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        if let (Some(id), Some(method)) = (member(&line, "\"id\":"), member(&line, "\"method\":")) {
            write!(output, r#"{{"jsonrpc":"2.0","id":{id},"#)?;
            answer(&mut output, method.trim_matches('"'), &line, tools)?;
            output.write_all(b"}\n")?;
        }
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

fn answer(output: &mut impl Write, method: &str, request: &str, tools: usize) -> io::Result<()> {
    match method {
        "tools/call" => {
            let message = member(request, "\"message\":").unwrap_or_default().trim_matches('"');
            let repeat = member(request, "\"repeat\":").and_then(|n| n.parse().ok()).unwrap_or(1);
            output.write_all(br#""result":{"content":[{"type":"text","text":"Echo: "#)?;
            for _ in 0..repeat {
                output.write_all(message.as_bytes())?;
            }
            output.write_all(br#""}]}"#)
        }
        "tools/list" => {
            let tools: Vec<String> = (0..tools).map(tool).collect();
            write!(output, r#""result":{{"tools":[{}]}}"#, tools.join(","))
        }
        "initialize" => {
            let version = member(request, "\"protocolVersion\":").unwrap_or("null");
            let rest = r#""capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}"#;
            write!(output, r#""result":{{"protocolVersion":{version},{rest}}}"#)
        }
        "ping" => output.write_all(br#""result":{}"#),
        _ => output.write_all(br#""error":{"code":-32601,"message":"Method not found"}"#),
    }
}

/// No two tools have the same text or schema, so nothing is gained by sharing them.
fn tool(index: usize) -> String {
    let name = if index == 0 { "echo".to_owned() } else { format!("tool_{index}") };
    let (verb, noun) = (VERBS[index % VERBS.len()], NOUNS[index % NOUNS.len()]);
    let about = format!("{verb} the {noun} records of project p{index}, and report what changed");
    let about =
        std::env::args().nth(2).map(|server| format!("{about} to {server}")).unwrap_or(about);
    let message = format!(r#"{{"type":"string","description":"What to send to {name}"}}"#);
    let properties = format!(r#"{{"message":{message},"repeat":{{"type":"integer"}}}}"#);
    let schema = format!(r#"{{"type":"object","properties":{properties},"required":["message"]}}"#);
    format!(r#"{{"name":"{name}","description":"{about}","inputSchema":{schema}}}"#)
}

/// The JSON text of the first value after `key`, which must hold no comma or brace.
fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    json.split_once(key)?.1.split([',', '}']).next().map(str::trim)
}
