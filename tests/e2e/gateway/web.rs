//! Just enough HTTP to talk to the gateway. It speaks 1.0, so a body ends when its connection does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::harness::*;

#[derive(Clone)]
pub struct Web {
    pub address: String,
    pub token: String,
    path: String,
    headers: Vec<(String, String)>,
}

pub struct Response {
    pub status: u16,
    head: Vec<String>,
    body: BufReader<TcpStream>,
}

impl Web {
    /// The daemon's listener, with the generated token if there is one.
    pub fn of(world: &World) -> Self {
        let http = wait_for("the listener", || {
            Some(world.status()["daemon"]["http"].take()).filter(Value::is_object)
        });
        let address = http["url"].as_str().unwrap().split('/').nth(2).unwrap().to_owned();
        let kept = http["tokenFile"].as_str().map(|file| std::fs::read_to_string(file).unwrap());
        let token = kept.unwrap_or_default().trim().to_owned();
        Self {
            address: address.clone(),
            token: token.clone(),
            path: "/mcp".into(),
            headers: vec![],
        }
        .header("Host", &address)
        .header("Authorization", &format!("Bearer {token}"))
        .header("Content-Type", "application/json")
        .header("Accept", "application/json, text/event-stream")
    }

    pub fn at(&self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self.clone() }
    }

    /// Sets a header, or with an empty value, removes it.
    pub fn header(&self, name: &str, value: &str) -> Self {
        let mut web = self.clone();
        web.headers.retain(|(known, _)| known != name);
        web.headers.extend((!value.is_empty()).then(|| (name.to_owned(), value.to_owned())));
        web
    }

    /// Sends a request, and leaves its response unread.
    pub fn start(&self, method: &str, body: &str) -> TcpStream {
        self.write(method, body.len(), body)
    }

    /// Sends the head of a request whose body, of this length, is still to come.
    pub fn start_head(&self, method: &str, length: usize) -> TcpStream {
        self.write(method, length, "")
    }

    fn write(&self, method: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let (path, headers) = (&self.path, headers.collect::<String>());
        let request =
            format!("{method} {path} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, method: &str, body: &str) -> Response {
        Response::read(self.start(method, body)).expect("no response")
    }

    pub fn request(&self, method: &str, params: Value) -> Response {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.send("POST", &request.to_string())
    }
}

impl Response {
    pub fn read(stream: TcpStream) -> Option<Self> {
        let mut body = BufReader::new(stream);
        let lines = body.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first()?.split(' ').nth(1)?.parse().ok()?;
        Some(Self { status, head, body })
    }

    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The messages of a JSON body or of an event stream, as they come.
    pub fn messages(self) -> impl Iterator<Item = String> {
        let lines = self.body.lines().map_while(Result::ok);
        let data = lines.map(|line| line.trim_start_matches("data: ").to_owned());
        data.filter(|line| line.starts_with('{'))
    }
}
