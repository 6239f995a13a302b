//! Whole exchanges with a scripted server.

use swb_protocol::ErrorKind::{Config, ModelError, OutcomeUnknown, Unreachable};

use super::*;
use crate::net::scripted::{Scripted, reply};

const KEY: &str = "sk-very-secret";
const STREAM: &str = "200 OK\r\ncontent-type: text/event-stream";
const JSON: &str = "200 OK\r\ncontent-type: application/json";

pub fn model(base_url: &str) -> Model {
    Model {
        name: "local".into(),
        api: Api::Chat,
        base_url: base_url.into(),
        model: "m".into(),
        api_key: Some(KEY.into()),
        temperature: None,
        max_tokens: None,
        context_window: None,
        system_prompt: None,
        stream: true,
        headers: Vec::new(),
        extra_body: Default::default(),
    }
}

async fn ask(network: &Network, base_url: &str, history: &[Entry]) -> Result<Entry> {
    complete(network, &Request { model: &model(base_url), history, tools: &[] }, &mut drop).await
}

#[tokio::test]
async fn rounds_share_a_connection_and_never_a_call_id() {
    let call = r#"{"tool_calls":[{"id":"0","function":{"name":"f"}}]}"#;
    let streamed = format!("data: {{\"choices\":[{{\"delta\":{call}}}]}}\n\ndata: [DONE]\n\n");
    let whole = format!(r#"{{"choices":[{{"message":{call}}}]}}"#);
    let script = [reply(STREAM, &streamed), reply(JSON, &whole), reply(STREAM, &streamed)];
    let server = Scripted::start(script).await;
    let (network, mut history) = (Network::new(&Default::default()), Vec::new());
    for id in ["0", "call00002", "call00003"] {
        let entry = ask(&network, &server.url, &history).await.unwrap();
        assert_eq!(entry.message.tool_calls[0].id, id);
        history.push(entry);
    }
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn each_failure_names_its_cause_and_never_the_key() {
    let echo = format!(r#"{{"error":{{"message":"bad key {KEY}"}}}}"#);
    let overflow =
        include_str!("../../../tests/model-streams/llama-server/chat-context-overflow.json");
    let half = "data: {\"choices\":[{\"delta\":{\"content\":\"4\"}}]}\n\n";
    let gave_up = "data: {\"choices\":[{\"finish_reason\":\"error\"}]}\n\n";
    let rpc = r#"{"jsonrpc":"2.0","error":{"message":"Not Acceptable"}}"#;
    for (path, head, body, kind, words) in [
        ("/v1", "401 No", echo.as_str(), ModelError, "key was refused"),
        ("/v1", "400 No", &echo, ModelError, "bad key <hidden>"),
        ("/v1", "400 No", overflow, ModelError, "larger context"),
        ("/v1", "429 No", r#"[{"error":{"message":"slow down"}}]"#, ModelError, "slow down"),
        ("/v1", "404 No", r#"{"error":"model 'm' not found"}"#, ModelError, "'m' not found"),
        ("/v1", "502 No", "<html>", ModelError, "502 Bad Gateway\n"),
        ("", "404 No", "404 page not found", Config, "ends in /v1"),
        ("/v1/v1", "404 No", "", Config, "/v1 twice"),
        ("/v1", "406 No", rpc, Config, "looks like an MCP server"),
        ("/mcp", "404 No", "Not Found", Config, "looks like an MCP server"),
        ("/v1", "200 OK\r\ncontent-type: text/html", "<html>", Config, "a web page"),
        ("/v1", JSON, r#"{"ok":true}"#, Config, "not a model API"),
        ("/v1", "200 OK", "hello", Config, "not a model API"),
        ("/v1", "301 Moved\r\nlocation: /login?t=1", "", Config, "/login\n"),
        ("/v1", STREAM, half, OutcomeUnknown, "cut short"),
        ("/v1", STREAM, &format!("{half}data: {echo}\n\n"), ModelError, "failed: bad key"),
        ("/v1", STREAM, &format!("{half}{gave_up}"), ModelError, "Ask again"),
    ] {
        let server = Scripted::start([reply(head, body)]).await;
        let network = Network::new(&Default::default());
        let error = ask(&network, &format!("{}{path}", server.url), &[]).await.unwrap_err();
        let text = error.to_string();
        assert!(error.kind == kind && text.contains(words) && !text.contains(KEY), "{error:?}");
    }
}

#[tokio::test]
async fn a_closed_port_is_unreachable() {
    // Bound but not listening, so that nobody else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let error = ask(&Network::new(&Default::default()), &url, &[]).await.unwrap_err();
    assert_eq!(error.kind, Unreachable, "{error}");
}
