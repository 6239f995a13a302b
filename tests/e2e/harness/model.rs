//! A scripted model API on loopback. It keeps connections alive and records what it is sent.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Value, json, repo};

pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `POST /v1/chat/completions`.
    pub target: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    /// Null unless it was JSON.
    pub body: Value,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    content_type: &'static str,
    body: String,
}

type Script = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

struct Shared {
    script: Script,
    has_list: bool,
    requests: Mutex<Vec<Request>>,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

impl Model {
    /// Gives these replies in order, then errors.
    pub fn scripted(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(Vec::from_iter(replies).into_iter());
        let ended = || Reply::error(400, "the script has ended");
        Self::answering(move |_| replies.lock().unwrap().next().unwrap_or_else(ended))
    }

    /// It has no list of models, and does not record a request for one.
    pub fn answering(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(Box::new(script), false)
    }

    /// The script also answers a request for the list of models.
    pub fn with_list(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(Box::new(script), true)
    }

    fn start(script: Script, has_list: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            script,
            has_list,
            requests: Mutex::default(),
            connections: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let model = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(SeqCst))
            {
                shared.connections.fetch_add(1, SeqCst);
                let shared = shared.clone();
                thread::spawn(move || shared.serve(stream));
            }
        });
        model
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// A whole config with these servers, and this as its default model, named `scripted`.
    pub fn config(&self, servers: Value) -> Value {
        let model = json!({"api": "chat", "baseUrl": self.url("/v1"), "model": "test-model"});
        json!({"mcpServers": servers, "models": {"scripted": model}, "defaultModel": "scripted"})
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }

    /// The call id and content of each tool message in the latest request.
    pub fn tool_results(&self) -> Vec<[String; 2]> {
        let request = self.requests().pop().expect("the model got no request");
        let messages = request.body["messages"].as_array().unwrap().iter();
        let fields = |message: &Value| {
            ["tool_call_id", "content"].map(|key| message[key].as_str().unwrap().to_owned())
        };
        messages.filter(|message| message["role"] == "tool").map(fields).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

impl Request {
    pub fn tool_names(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }
}

impl Reply {
    /// A streamed answer, a word at a time. Like `calls`, it costs 10 tokens in and 5 out.
    pub fn text(answer: &str) -> Self {
        Self::stream(answer.split_inclusive(' ').map(|word| json!({"content": word})), "stop")
    }

    /// Streamed tool calls, each an id, a name and arguments.
    pub fn calls<const N: usize>(calls: [(&str, &str, Value); N]) -> Self {
        let deltas = calls.into_iter().enumerate().flat_map(|(index, (id, name, arguments))| {
            [
                json!({"index": index, "id": id, "type": "function", "function": {"name": name}}),
                json!({"index": index, "function": {"arguments": arguments.to_string()}}),
            ]
        });
        Self::stream(deltas.map(|call| json!({"tool_calls": [call]})), "tool_calls")
    }

    /// A file under `tests/data/model-streams`.
    pub fn recorded(name: &str) -> Self {
        let body = std::fs::read_to_string(repo("tests/data/model-streams").join(name)).unwrap();
        let streamed = name.ends_with(".sse");
        Self::http(200, if streamed { "text/event-stream" } else { "application/json" }, body)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::http(status, "application/json", json!({"error": {"message": message}}).to_string())
    }

    pub fn http(status: u16, content_type: &'static str, body: impl Into<String>) -> Self {
        Self { status, content_type, body: body.into() }
    }

    fn stream(deltas: impl Iterator<Item = Value>, finish: &str) -> Self {
        let chunks =
            deltas.map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).chain([
                json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}),
                json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}),
            ]);
        let events: String = chunks.map(|chunk| format!("data: {chunk}\n\n")).collect();
        Self::http(200, "text/event-stream", events + "data: [DONE]\n\n")
    }
}

impl Shared {
    fn answer(&self, request: &Request) -> Reply {
        if request.target.contains("/models") && !self.has_list {
            return Reply::error(404, "there is no list of models");
        }
        self.requests.lock().unwrap().push(request.clone());
        (self.script)(request)
    }

    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(&stream);
        while let Some(request) = read_request(&mut reader)? {
            let Reply { status, content_type, body } = self.answer(&request);
            let mut writer = &stream;
            let headers = format!("Content-Type: {content_type}\r\nTransfer-Encoding: chunked");
            writer
                .write_all(format!("HTTP/1.1 {status} Scripted\r\n{headers}\r\n\r\n").as_bytes())?;
            // As from a real server, the body ends in a write of its own, after the last event.
            for event in body.split_inclusive("\n\n").chain([""]) {
                writer.write_all(format!("{:x}\r\n{event}\r\n", event.len()).as_bytes())?;
            }
        }
        Ok(())
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Option<Request>> {
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let Some(first) = lines.next() else { return Ok(None) };
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body)?;
    let target = first.trim_end_matches(" HTTP/1.1").to_owned();
    Ok(Some(Request { target, headers, body: serde_json::from_slice(&body).unwrap_or_default() }))
}
