//! The editor's own MCP servers, as config entries. The daemon judges them.

use std::path::Path;

use agent_client_protocol::v1::schema::{HttpHeader, McpServer};
use serde_json::{Value, json};
use swb_protocol::{AttachParams, Object};

pub fn entries(given: Vec<McpServer>, cwd: &Path) -> AttachParams {
    let mut servers = Object::default();
    for (name, entry) in given.into_iter().filter_map(|server| entry(server, cwd)) {
        servers.set(&name, &entry);
    }
    AttachParams { servers }
}

fn entry(server: McpServer, cwd: &Path) -> Option<(String, Value)> {
    Some(match server {
        McpServer::Stdio(it) => {
            let env = Value::from_iter(it.env.into_iter().map(|pair| (pair.name, pair.value)));
            (
                it.name,
                json!({"command": it.command, "args": it.args, "env": env, "cwd": cwd.to_string_lossy()}),
            )
        }
        McpServer::Http(it) => (it.name, remote("http", it.url, it.headers)),
        McpServer::Sse(it) => (it.name, remote("sse", it.url, it.headers)),
        _ => return None,
    })
}

fn remote(transport: &str, url: String, headers: Vec<HttpHeader>) -> Value {
    let headers = Value::from_iter(headers.into_iter().map(|pair| (pair.name, pair.value)));
    json!({"type": transport, "url": url, "headers": headers})
}
