//! One client's connection, on each transport that is measured. Every connection is kept alive.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use crate::{Result, USAGE};

const BUFFER: usize = 64 * 1024;
const REVISION: &str = "2025-11-25";

pub enum Link {
    Lines {
        to: Box<dyn Write>,
        from: BufReader<Box<dyn Read>>,
        child: Option<Child>,
    },
    /// Streamable HTTP, where a reply is in the response to its request.
    Http(Http),
}

impl Link {
    pub fn open(target: &[String]) -> Result<Self> {
        let words: Vec<&str> = target.iter().map(String::as_str).collect();
        Ok(match words[..] {
            ["socket", path] => {
                let socket = UnixStream::connect(path)?;
                Self::lines(socket.try_clone()?, socket, None)
            }
            ["pipes", to, from] => Self::lines(File::create(to)?, File::open(from)?, None),
            ["stdio", program, ref arguments @ ..] => {
                let mut command = Command::new(program);
                command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
                let mut child = command.spawn()?;
                let (to, from) = child.stdin.take().zip(child.stdout.take()).expect("both piped");
                Self::lines(to, from, Some(child))
            }
            ["http", address, path] => Self::Http(Http::connect(address, path)?),
            ["http", address, path, token] => {
                let mut http = Http::connect(address, path)?;
                http.headers += &format!("Authorization: Bearer {token}\r\n");
                Self::Http(http)
            }
            _ => return Err(USAGE.into()),
        })
    }

    pub fn shake_hands(&mut self) -> Result<()> {
        let client = r#""capabilities":{},"clientInfo":{"name":"load","version":"1"}"#;
        let params = format!(r#"{{"protocolVersion":"{REVISION}",{client}}}"#);
        self.send(&format!(
            r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{params}}}"#
        ))?;
        let mut reply = Vec::new();
        self.receive(&mut reply)?;
        let reply = str::from_utf8(&reply)?;
        if !reply.contains("\"serverInfo\"") {
            return Err(format!("the handshake failed: {reply}").into());
        }
        self.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#)?;
        if let Self::Http(http) = self {
            http.read_response()?;
        }
        // As a host does before its first call.
        self.send(r#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#)?;
        self.receive(&mut Vec::new())
    }

    pub fn send(&mut self, message: &str) -> Result<()> {
        match self {
            Self::Lines { to, .. } => Ok(to.write_all([message, "\n"].concat().as_bytes())?),
            Self::Http(http) => http.post(message),
        }
    }

    /// Reads the next reply, passing over notifications.
    pub fn receive(&mut self, reply: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Lines { from, .. } => loop {
                reply.clear();
                if from.read_until(b'\n', reply)? == 0 {
                    return Err("the connection closed".into());
                }
                // Only a short message is searched, so that a large result is timed without a scan.
                if reply.len() > BUFFER || !str::from_utf8(reply)?.contains("\"notifications/") {
                    return Ok(());
                }
            },
            Self::Http(http) => {
                http.read_response()?;
                reply.clear();
                reply.append(&mut http.body);
                Ok(())
            }
        }
    }

    pub fn close(self) -> Result<()> {
        if let Self::Lines { child: Some(mut child), .. } = self {
            child.kill()?;
            child.wait()?;
        }
        Ok(())
    }

    fn lines(to: impl Write + 'static, from: impl Read + 'static, child: Option<Child>) -> Self {
        let from = BufReader::with_capacity(BUFFER, Box::new(from) as Box<dyn Read>);
        Self::Lines { to: Box::new(to), from, child }
    }
}

pub struct Http {
    stream: BufReader<TcpStream>,
    path: String,
    headers: String,
    in_session: bool,
    body: Vec<u8>,
    line: String,
}

impl Http {
    fn connect(address: &str, path: &str) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream: BufReader::new(stream),
            path: path.to_owned(),
            headers: format!(
                "Host: {address}\r\nContent-Type: application/json\r\n\
                 Accept: application/json, text/event-stream\r\n"
            ),
            in_session: false,
            body: Vec::new(),
            line: String::new(),
        })
    }

    fn post(&mut self, body: &str) -> Result<()> {
        let (path, headers, length) = (&self.path, &self.headers, body.len());
        let text =
            format!("POST {path} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
        Ok(self.stream.get_mut().write_all(text.as_bytes())?)
    }

    fn read_response(&mut self) -> Result<()> {
        self.body.clear();
        match self.read_head()? {
            Some(length) => self.read_body(length)?,
            None => while self.read_chunk()? > 0 {},
        }
        Ok(())
    }

    /// Gives the length of the body, or nothing if it comes in chunks.
    fn read_head(&mut self) -> Result<Option<usize>> {
        if !self.read_line()?.starts_with("HTTP/1.1 2") {
            return Err(format!("{} answered {}", self.path, self.line.trim()).into());
        }
        let mut length = None;
        while !self.read_line()?.is_empty() {
            let (name, value) = self.line.split_once(':').ok_or("a header has no colon")?;
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.trim().parse()?);
            } else if name.eq_ignore_ascii_case("mcp-session-id") && !self.in_session {
                self.in_session = true;
                self.headers += &format!("{}MCP-Protocol-Version: {REVISION}\r\n", self.line);
            }
        }
        Ok(length)
    }

    fn read_chunk(&mut self) -> Result<usize> {
        let length = usize::from_str_radix(self.read_line()?, 16)?;
        self.read_body(length)?;
        self.read_line()?;
        Ok(length)
    }

    fn read_body(&mut self, length: usize) -> Result<()> {
        let start = self.body.len();
        self.body.resize(start + length, 0);
        Ok(self.stream.read_exact(&mut self.body[start..])?)
    }

    fn read_line(&mut self) -> Result<&str> {
        self.line.clear();
        if self.stream.read_line(&mut self.line)? == 0 {
            return Err("the connection closed".into());
        }
        Ok(self.line.trim_end())
    }
}
