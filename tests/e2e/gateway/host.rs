//! An MCP host of either era, on any route. It shares no code with the product.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use super::web::{Response, Web};
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Legacy,
    Modern,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Socket,
    Stdio,
    Http,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct View<'a> {
    pub server: Option<&'a str>,
    pub search: bool,
    /// Where a bridge is started, if not in the working folder.
    pub folder: Option<&'a str>,
    /// More variables for a bridge.
    pub env: &'a [(&'a str, &'a str)],
    pub session: Option<&'a str>,
    pub profile: Option<&'a str>,
}

pub struct Host {
    pub era: Era,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// What a modern host declares with each request.
    pub meta: Value,
    wire: Wire,
    inbox: (Sender<String>, Receiver<String>),
    /// Messages that arrived while another was awaited, each with its text.
    unread: Vec<(Value, String)>,
    last_id: u64,
}

/// A host's standing wish to hear of changes.
pub struct Following(Option<u64>, Option<String>);

enum Wire {
    Socket(UnixStream),
    Stdio(Child),
    /// With the connection of each request by its id. The stream of notices is number 0.
    Http(Web, HashMap<u64, TcpStream>),
}

impl Era {
    pub fn flag(self) -> &'static str {
        if self == Self::Modern { "modern" } else { "legacy" }
    }
}

impl<'a> View<'a> {
    pub const MERGED: Self =
        Self { server: None, search: false, folder: None, env: &[], session: None, profile: None };
    pub const SEARCH: Self = Self { search: true, ..Self::MERGED };

    pub fn only(server: &'a str) -> Self {
        Self { server: Some(server), ..Self::MERGED }
    }
}

impl Host {
    /// A host that can answer elicitation and sampling.
    pub fn attach(world: &World, way: (Route, Era), view: View) -> Self {
        Self::able(world, way, view, json!({"elicitation": {}, "sampling": {}}))
    }

    pub fn able(world: &World, (route, era): (Route, Era), view: View, able: Value) -> Self {
        eprintln!("attaching: {route:?}, {era:?}, {view:?}");
        let inbox = channel();
        let wire = Wire::open(world, route, view, &inbox.0);
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": able,
        });
        let mut host =
            Self { era, greeting: Value::Null, meta, wire, inbox, unread: vec![], last_id: 0 };
        if route == Route::Socket {
            let view = json!({"servers": Vec::from_iter(view.server), "search": view.search, "profile": view.profile});
            host.write(json!({"id": 0, "method": "gateway/open", "params": view}));
            host.result(0);
        }
        host.greeting = match era {
            Era::Modern => host.request("server/discover", json!({})),
            Era::Legacy => host.initialize(able),
        };
        host
    }

    /// Sends a request and returns its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == Era::Modern {
            for (key, value) in self.meta.as_object().unwrap() {
                params["_meta"][key] = value.clone();
            }
        }
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result(id)
    }

    /// The error of a request that must fail.
    #[track_caller]
    pub fn refusal(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let reply = self.reply(id).0;
        assert!(reply["error"].is_object(), "no error in {reply}");
        reply["error"].clone()
    }

    pub fn start_call(&mut self, name: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": name, "arguments": arguments}))
    }

    /// The text that a tool gives.
    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> String {
        let id = self.start_call(name, arguments);
        text_of(&self.result(id))
    }

    /// The names of the tools, resources or prompts.
    #[track_caller]
    pub fn names(&mut self, kind: &str) -> Vec<String> {
        let list = self.request(&format!("{kind}/list"), json!({}));
        strings(&list[kind], "name").into_iter().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let (mut reply, text) = self.reply(id);
        assert!(reply["result"].is_object(), "no result in {text:.2000}");
        reply["result"].take()
    }

    /// The reply, and its text as it came over the wire.
    #[track_caller]
    pub fn reply(&mut self, id: u64) -> (Value, String) {
        let reply = self.take(|message| message["id"] == id && message["method"].is_null());
        if let Wire::Http(_, open) = &mut self.wire {
            open.remove(&id);
        }
        reply
    }

    /// The next request or notification with this method.
    #[track_caller]
    pub fn incoming(&mut self, method: &str) -> Value {
        self.take(|message| message["method"] == method).0
    }

    /// Takes the params of the messages with this method that came while others were awaited.
    pub fn overheard(&mut self, method: &str) -> Vec<Value> {
        let found = self.unread.extract_if(.., |(message, _)| message["method"] == method);
        found.map(|(mut message, _)| message["params"].take()).collect()
    }

    pub fn forget_notices(&mut self) {
        self.unread.retain(|(message, _)| message["method"].is_null());
    }

    pub fn answer(&mut self, question: &Value, result: Value) {
        self.write(json!({"id": question["id"], "result": result}));
    }

    pub fn notify(&mut self, method: &str) {
        self.write(json!({"method": method}));
    }

    pub fn cancel(&mut self, id: u64) {
        match &self.wire {
            Wire::Http(_, open) if self.era == Era::Modern => {
                open[&id].shutdown(Shutdown::Both).unwrap();
            }
            _ => self
                .write(json!({"method": "notifications/cancelled", "params": {"requestId": id}})),
        }
    }

    /// Asks to hear of list changes, and of updates to `uri`.
    pub fn follow(&mut self, uri: Option<&str>) -> Following {
        if self.era == Era::Legacy {
            uri.map(|uri| self.request("resources/subscribe", json!({"uri": uri})));
            return Following(None, uri.map(str::to_owned));
        }
        let wanted = json!({
            "toolsListChanged": true, "resourcesListChanged": true, "promptsListChanged": true,
            "resourceSubscriptions": Vec::from_iter(uri),
        });
        let id = self.send("subscriptions/listen", json!({"notifications": wanted}));
        let params = self.incoming("notifications/subscriptions/acknowledged")["params"].take();
        assert_eq!(params["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
        assert_eq!(params["notifications"]["resourceSubscriptions"][0].as_str(), uri);
        Following(Some(id), None)
    }

    pub fn unfollow(&mut self, Following(listen, uri): Following) {
        listen.into_iter().for_each(|id| self.cancel(id));
        uri.map(|uri| self.request("resources/unsubscribe", json!({"uri": uri})));
    }

    fn initialize(&mut self, able: Value) -> Value {
        let info = json!({"name": "test", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": able, "clientInfo": info});
        let greeting = if let Wire::Http(web, open) = &mut self.wire {
            let response = web.request("initialize", params);
            *web = web.header("Mcp-Session-Id", response.header("mcp-session-id").unwrap());
            let stream = web.start("GET", "");
            open.insert(0, stream.try_clone().unwrap());
            let (notices, inbox) = (Response::read(stream).unwrap(), self.inbox.0.clone());
            thread::spawn(move || notices.messages().try_for_each(|text| inbox.send(text)));
            let reply: Value = serde_json::from_str(&response.messages().next().unwrap()).unwrap();
            reply["result"].clone()
        } else {
            self.request("initialize", params)
        };
        self.write(json!({"method": "notifications/initialized"}));
        greeting
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let line = format!("{message}\n");
        let (mut web, open) = match &mut self.wire {
            Wire::Socket(stream) => return stream.write_all(line.as_bytes()).unwrap(),
            Wire::Stdio(bridge) => {
                return bridge.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
            }
            Wire::Http(web, open) => (web.clone(), open),
        };
        let (Some(id), Some(method)) = (message["id"].as_u64(), message["method"].as_str()) else {
            return assert_eq!(web.send("POST", &line).status, 202);
        };
        if self.era == Era::Modern {
            let name =
                ["name", "uri", "taskId"].iter().find_map(|it| message["params"][it].as_str());
            web = web.header("MCP-Protocol-Version", "2026-07-28").header("Mcp-Method", method);
            web = web.header("Mcp-Name", name.unwrap_or_default());
        }
        let (stream, inbox) = (web.start("POST", &line), self.inbox.0.clone());
        open.insert(id, stream.try_clone().unwrap());
        thread::spawn(move || {
            // If the test has not cancelled it, this shows in the message of the wait that fails.
            let Some(response) = Response::read(stream) else {
                return inbox.send(json!({"closedWithNoResponse": id}).to_string()).ok();
            };
            response.messages().try_for_each(|t| inbox.send(t).ok())
        });
    }

    #[track_caller]
    fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> (Value, String) {
        loop {
            if let Some(at) = self.unread.iter().position(|(message, _)| wanted(message)) {
                return self.unread.remove(at);
            }
            let Ok(text) = self.inbox.1.recv_timeout(DEADLINE) else {
                let unread: Vec<_> = self.unread.iter().map(|(_, text)| text).collect();
                panic!("no message came; before that: {:.2000}", format!("{unread:?}"))
            };
            self.unread.push((serde_json::from_str(&text).unwrap(), text));
        }
    }
}

impl Wire {
    fn open(world: &World, route: Route, view: View, inbox: &Sender<String>) -> Self {
        world.client();
        match route {
            Route::Socket => {
                let stream = UnixStream::connect(world.socket()).unwrap();
                deliver(stream.try_clone().unwrap(), inbox.clone());
                Self::Socket(stream)
            }
            Route::Stdio => {
                let mut command = Command::new(env!("CARGO_BIN_EXE_swb"));
                command.arg("mcp").args(view.server.iter().flat_map(|name| ["--server", name]));
                command
                    .args(view.search.then_some("--search"))
                    .current_dir(world.path(view.folder.unwrap_or("work")));
                command.args(view.session.iter().flat_map(|name| ["--session", name]));
                command.args(view.profile.iter().flat_map(|name| ["--profile", name]));
                command.env_clear().envs(world.environment()).envs(view.env.iter().copied());
                let mut bridge =
                    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
                deliver(bridge.stdout.take().unwrap(), inbox.clone());
                Self::Stdio(bridge)
            }
            Route::Http => {
                let server = view.server.map(|name| format!("/{name}")).unwrap_or_default();
                let options = [
                    view.search.then(|| "search".to_owned()),
                    view.session.map(|name| format!("session={name}")),
                    view.profile.map(|name| format!("profile={name}")),
                ];
                let query = Vec::from_iter(options.into_iter().flatten()).join("&");
                let query = if query.is_empty() { query } else { format!("?{query}") };
                Self::Http(Web::of(world).at(&format!("/mcp{server}{query}")), HashMap::new())
            }
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        match self {
            Self::Socket(stream) => drop(stream.shutdown(Shutdown::Both)),
            Self::Stdio(bridge) => drop((bridge.kill(), bridge.wait())),
            Self::Http(_, open) => open.values().for_each(|s| drop(s.shutdown(Shutdown::Both))),
        }
    }
}

fn deliver(stream: impl Read + Send + 'static, inbox: Sender<String>) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    thread::spawn(move || lines.try_for_each(|line| inbox.send(line)));
}
