//! Whole exchanges with a scripted server, and the decisions to retry.

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use swb_protocol::ErrorKind::{Config, Limit, ModelError, OutcomeUnknown, Unreachable};
use swb_protocol::Image;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::model::retry_headers::RetryHeaders;
use crate::net::scripted::{Scripted, reply};

const STREAM: &str = "200 OK\r\ncontent-type: text/event-stream";
const JSON: &str = "200 OK\r\ncontent-type: application/json";

fn client() -> ModelClient {
    ModelClient::new(Network::new(&Default::default()))
}

async fn ask(
    models: &ModelClient,
    base_url: &str,
    history: &[ModelMessage],
) -> Result<ModelMessage> {
    models.complete(&model(Api::Chat, base_url), &Arc::new(history.into()), &[], &mut drop).await
}

#[tokio::test]
async fn rounds_share_a_connection_and_never_a_call_id() {
    let call = r#"{"tool_calls":[{"id":"0","function":{"name":"f"}}]}"#;
    let streamed = format!("data: {{\"choices\":[{{\"delta\":{call}}}]}}\n\ndata: [DONE]\n\n");
    let whole = format!(r#"{{"choices":[{{"message":{call}}}]}}"#);
    let script = [reply(STREAM, &streamed), reply(JSON, &whole), reply(STREAM, &streamed)];
    let server = Scripted::start(script).await;
    let models = client();
    let mut history = Vec::new();
    for id in ["0", "call00002", "call00003"] {
        let entry = ask(&models, &server.url, &history).await.unwrap();
        assert_eq!(entry.message.tool_calls[0].id, id);
        history.push(entry);
    }
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn each_failure_names_its_cause_and_never_the_key() {
    let echo = format!(r#"{{"error":{{"message":"bad key {KEY}"}}}}"#);
    let half = "data: {\"choices\":[{\"delta\":{\"content\":\"4\"}}]}\n\n";
    let gave_up = "data: {\"choices\":[{\"finish_reason\":\"error\"}]}\n\n";
    let rpc = r#"{"jsonrpc":"2.0","error":{"message":"Not Acceptable"}}"#;
    for (path, head, body, kind, words) in [
        ("/v1", "401 No", echo.as_str(), ModelError, "key was refused"),
        ("/v1", "400 No", &echo, ModelError, "bad key <hidden>"),
        (
            "/v1",
            STREAM,
            "error: {\"message\":\"no slot\"}\n\ndata: [DONE]\n\n",
            ModelError,
            "failed: no slot",
        ),
        ("/v1", STREAM, "event: error\ndata: no slot\n\n", ModelError, "failed: no slot"),
        (
            "/v1",
            "400 No",
            r#"{"error":"use /v1/responses"}"#,
            ModelError,
            r#""api" to "responses""#,
        ),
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
        let head = format!("{head}\r\nx-should-retry: false");
        let server = Scripted::start([reply(&head, body)]).await;
        let models = client();
        let error = ask(&models, &format!("{}{path}", server.url), &[]).await.unwrap_err();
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
    let error = ask(&client(), &url, &[]).await.unwrap_err();
    assert_eq!(error.kind, Unreachable, "{error}");
}

#[tokio::test]
async fn https_on_a_plain_port_suggests_http() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await?;
        stream.read_u8().await?;
        stream.write_all(reply("400 Bad Request", "").as_bytes()).await?;
        stream.read_to_end(&mut Vec::new()).await
    });
    let error = ask(&client(), &url, &[]).await.unwrap_err();
    assert!(error.kind == Config && error.to_string().contains("with http://"), "{error:?}");
}

/// The outcome of asking a server that gives `replies`, and the reason for each retry.
async fn retried(
    api: Api,
    history: &[ModelMessage],
    replies: Vec<String>,
) -> (Result<ModelMessage>, Vec<String>) {
    let server = Scripted::start(replies).await;
    let (model, history) = (model(api, &server.url), Arc::new(history.to_vec()));
    let mut reasons = Vec::new();
    let mut note = |delta| {
        if let Delta::Retrying { reason, .. } = delta {
            reasons.push(reason);
        }
    };
    (client().complete(&model, &history, &[], &mut note).await, reasons)
}

#[tokio::test]
async fn a_stream_that_fails_is_retried_only_before_anything_is_shown() {
    let answer = reply(STREAM, &recording("llama-server/messages-final-answer.sse"));
    let overloaded = sse(
        &json!([{ "type": "error", "error": { "type": "overloaded_error", "message": "Busy" } }]),
    );
    for (first, words) in [(overloaded.as_str(), "Busy"), (": waiting\n\n", "cut short")] {
        let (entry, reasons) =
            retried(Api::Messages, &[], vec![reply(STREAM, first), answer.clone()]).await;
        assert_eq!(entry.unwrap().message.content, "The sum is 42.");
        assert!(matches!(&reasons[..], [reason] if reason.contains(words)), "{reasons:?}");
    }
    let begun = sse(&json!([{ "type": "content_block_start", "content_block": { "text": "Hi" } }]));
    let (entry, reasons) =
        retried(Api::Messages, &[], vec![reply(STREAM, &(begun + &overloaded)), answer]).await;
    assert_eq!((entry.unwrap_err().kind, reasons.len()), (ModelError, 0));
}

#[tokio::test]
async fn refused_images_are_left_out_once() {
    let images = vec![Image { mime_type: "image/png".into(), data: "AA==".into() }];
    let history = [ChatMessage { images, ..ChatMessage::new(Role::User, "See") }.into()];
    let refusal = reply("400 No", r#"{"error":"image input is not supported"}"#);
    let (entry, reasons) = retried(Api::Chat, &history, vec![refusal; 3]).await;
    assert_eq!(entry.unwrap_err().kind, ModelError);
    assert_eq!(reasons, [r#"model "local" refused an image"#]);
}

fn status(code: u16, body: &str, headers: &[(&'static str, &str)]) -> Fault {
    let headers: HeaderMap = headers
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    Fault::Status(StatusCode::from_u16(code).unwrap(), body.into(), RetryHeaders::read(&headers))
}

#[test]
fn an_overflow_and_nothing_else_is_a_limit() {
    let kind = |fault: Fault| {
        fault.explain(&model(Api::Chat, ELSEWHERE), &ELSEWHERE.parse().unwrap()).kind
    };
    let recorded =
        APIS.map(|api| recording(&format!("llama-server/{}-context-overflow.json", api.name())));
    for words in recorded.iter().map(String::as_str).chain([
        "This model's maximum context length is 8192 tokens",
        "Your input exceeds the context window of this model",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit",
        "Too many tokens: the request has 9000, and 8192 are allowed",
        "Range of input length should be [1, 30720]",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097",
        "the conversation does not fit in the model's window",
        "输入长度超过了模型的上限",
        "request_too_large",
        "The input token count (9) exceeds the maximum number of tokens allowed (8)",
    ]) {
        assert_eq!(
            [kind(status(400, words, &[])), kind(Fault::Reported(words.into()))],
            [Limit; 2],
            "{words}"
        );
    }
    for (code, words) in [
        (429, "Too many tokens per minute. Reduce the length of the messages"),
        (500, "context canceled"),
        (500, "context deadline exceeded"),
        (400, "image exceeds 5 MB maximum in the input"),
        (400, "max_tokens is too large"),
    ] {
        assert_eq!(kind(status(code, words, &[])), ModelError, "{words}");
    }
}

#[test]
fn retries_follow_the_status_and_the_headers() {
    let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT").unwrap();
    let wait = |fault: &Fault, url: &str| {
        let model = model(Api::Chat, url);
        let request = Request { model: &model, history: &[], tools: &[] };
        let sent = Sent { conversation: &prepared(&request, Omit::default()), body: b"{}" };
        let retry =
            Retries::new(Lessons::default()).after(fault, &url.parse().unwrap(), &sent, now);
        retry.map(|retry| retry.wait.as_millis())
    };
    for code in [408, 409, 429, 500, 502, 503, 529] {
        let waited = wait(&status(code, "", &[("retry-after", "soon")]), ELSEWHERE);
        assert!(matches!(waited, Some(375..=500)), "{code}");
    }
    for code in [400, 401, 403, 404, 413, 422, 501] {
        assert_eq!(wait(&status(code, "", &[]), ELSEWHERE), None, "{code}");
    }
    for (fault, expected) in [
        (status(429, "", &[("retry-after", "2")]), Some(2000)),
        (status(429, "", &[("retry-after", "1.5")]), Some(1500)),
        (status(429, "", &[("retry-after", "9"), ("retry-after-ms", "250")]), Some(250)),
        (status(503, "", &[("retry-after", "Sun, 06 Nov 1994 08:49:40 GMT")]), Some(3000)),
        (status(503, "", &[("retry-after", "Sun, 06 Nov 1994 08:00:00 GMT")]), Some(0)),
        (status(429, "", &[("retry-after", "121")]), None),
        (status(429, "", &[("retry-after", "1e99")]), None),
        (status(400, "", &[("x-should-retry", "true"), ("retry-after", "0")]), Some(0)),
        (status(500, "", &[("x-should-retry", "false")]), None),
        (status(429, "insufficient_quota", &[]), None),
        (Fault::Reported(r#"{"error":{"code":400,"message":"do not try again"}}"#.into()), None),
        (status(500, "Context size has been exceeded.", &[]), None),
    ] {
        assert_eq!(wait(&fault, ELSEWHERE), expected, "{fault:?}");
    }
    for inside in [r#"{"error":{"code":502,"message":"Oh"}}"#, r#"{"error":"Upstream timed out"}"#]
    {
        assert!(wait(&Fault::Reported(inside.into()), ELSEWHERE).is_some(), "{inside}");
    }
    let refused = Fault::Connect("Connection refused".into());
    assert!(wait(&refused, ELSEWHERE).is_some() && wait(&refused, "http://localhost/v1").is_none());
}

#[test]
fn a_refused_part_is_left_out_if_the_request_had_it() {
    let all = Omit { thinking: true, encryption: true, sampling: true, breaks: true };
    for (words, expected) in [
        ("Invalid `signature` in `thinking` block", Omit { thinking: true, ..Omit::default() }),
        (
            "this block is bound to a different conversation",
            Omit { thinking: true, ..Omit::default() },
        ),
        ("invalid_encrypted_content", Omit { thinking: true, ..Omit::default() }),
        ("Item with id 'rs_1' not found.", Omit { thinking: true, ..Omit::default() }),
        (
            "Encrypted content is not supported with this model.",
            Omit { encryption: true, ..Omit::default() },
        ),
        ("Unsupported parameter: 'temperature'", Omit { sampling: true, ..Omit::default() }),
        ("Conversation roles must alternate", Omit { breaks: true, ..Omit::default() }),
        ("no provisioned throughput", Omit::default()),
    ] {
        for (carried, expected) in [(all, expected), (Omit::default(), Omit::default())] {
            let mut retries = Retries::new(Lessons::default());
            retries.leave_out(&status(400, words, &[]).complaint().unwrap(), carried);
            assert_eq!(retries.lessons.omit, expected, "{words}");
        }
    }
}
