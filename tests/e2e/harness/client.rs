//! A JSON-RPC client on the raw socket. It shares no code with the product, so it checks the wire.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde_json::value::RawValue;

use super::{DEADLINE, Value, json, text_of};

#[derive(Clone, Copy, Debug)]
pub enum Framing {
    Lines,
    ContentLength,
}

pub struct Client {
    stream: BufReader<UnixStream>,
    framing: Framing,
    last_id: u64,
    /// Messages that arrived while another was awaited.
    unread: Vec<Message>,
}

/// Members stay as text, because some replies are too deep or too precise for `Value`.
struct Message {
    text: String,
    members: HashMap<String, Box<RawValue>>,
}

impl Client {
    pub fn connect(socket: &Path, framing: Framing) -> io::Result<Self> {
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(DEADLINE))?;
        stream.set_write_timeout(Some(DEADLINE))?;
        Ok(Self { stream: BufReader::new(stream), framing, last_id: 0, unread: Vec::new() })
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result(id)
    }

    /// The text from a call of `server.tool` that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let id = self.start_call(tool, arguments);
        self.text(id)
    }

    /// Sends a call of `server.tool` whose progress token is `"progress"`.
    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        let (server, name) = tool.split_once('.').unwrap();
        let params = json!({"server": server, "name": name, "arguments": arguments, "progressToken": "progress"});
        self.send("tools/call", params)
    }

    /// Sends a request and returns its id. `params` is anything that prints as JSON.
    pub fn send(&mut self, method: &str, params: impl std::fmt::Display) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        self.send_text(&format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#
        ));
        id
    }

    pub fn cancel(&mut self, id: u64) {
        let cancel = json!({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": id}});
        self.send_text(&cancel.to_string());
    }

    /// Frames any text as one message.
    pub fn send_text(&mut self, text: &str) {
        self.write(match self.framing {
            Framing::Lines => format!("{text}\n"),
            Framing::ContentLength => format!("Content-Length: {}\r\n\r\n{text}", text.len()),
        });
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.stream.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// Ends the sending half, as a pipe into `socat` does.
    pub fn close_sending(&self) {
        self.stream.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    }

    #[track_caller]
    pub fn text(&mut self, id: u64) -> String {
        text_of(&self.result(id))
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        serde_json::from_str(&self.raw_result(id)).unwrap()
    }

    /// The result as it came over the wire.
    #[track_caller]
    pub fn raw_result(&mut self, id: u64) -> String {
        let reply = self.take(|message| message.answers(id));
        let Some(result) = reply.member("result") else {
            panic!("no result: {:.2000}", reply.text)
        };
        result.to_owned()
    }

    /// Expects an error of this kind, and returns it.
    #[track_caller]
    pub fn error(&mut self, id: u64, kind: &str) -> Value {
        let mut reply = self.reply(id);
        assert!(reply["error"]["data"]["kind"] == kind, "not {kind}: {:.2000}", reply.to_string());
        reply["error"].take()
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        self.take(|message| message.answers(id)).value()
    }

    /// The oldest message that has not been looked at.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        self.take(|_| true).value()
    }

    /// The next request or notification with this method.
    #[track_caller]
    pub fn incoming(&mut self, method: &str) -> Value {
        let method = json!(method).to_string();
        self.take(|message| message.member("method") == Some(&method)).value()
    }

    /// Takes the messages that arrived while others were awaited.
    pub fn drain(&mut self) -> Vec<Value> {
        self.unread.drain(..).map(|message| message.value()).collect()
    }

    /// Takes those messages, and returns the progress values of one kind among them.
    pub fn progress(&mut self, kind: &str) -> Vec<Value> {
        let values = self.drain().into_iter().map(|mut message| message["params"]["value"].take());
        values.filter(|value| value["kind"] == kind).collect()
    }

    /// Reads and drops everything until the daemon hangs up.
    #[track_caller]
    pub fn expect_closed(&mut self) {
        if let Err(error) = io::copy(&mut self.stream, &mut io::sink()) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the connection stayed open");
        }
    }

    #[track_caller]
    fn take(&mut self, wanted: impl Fn(&Message) -> bool) -> Message {
        if let Some(at) = self.unread.iter().position(&wanted) {
            return self.unread.remove(at);
        }
        loop {
            let text = match self.read_frame() {
                Ok(text) => text,
                Err(error) => {
                    let unread: Vec<_> = self.unread.iter().map(|message| &message.text).collect();
                    panic!(
                        "no message came ({error}); before that: {:.2000}",
                        format!("{unread:?}")
                    )
                }
            };
            let members = serde_json::from_str(&text);
            let members = members.unwrap_or_else(|error| panic!("{error} in {text:.2000}"));
            let message = Message { text, members };
            if wanted(&message) {
                return message;
            }
            self.unread.push(message);
        }
    }

    fn read_frame(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.stream.read_line(&mut line)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if let Framing::Lines = self.framing {
            return Ok(line);
        }
        let length = line.strip_prefix("Content-Length: ").expect("a header").trim_end();
        let mut body = vec![0; "\r\n".len() + length.parse::<usize>().unwrap()];
        self.stream.read_exact(&mut body)?;
        Ok(String::from_utf8(body).unwrap())
    }
}

impl Message {
    fn member(&self, name: &str) -> Option<&str> {
        self.members.get(name).map(|member| member.get())
    }

    fn answers(&self, id: u64) -> bool {
        self.member("method").is_none() && self.member("id") == Some(&id.to_string())
    }

    fn value(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }
}
