//! Calls an echo tool without pause, checks every reply, and prints the figures as JSON.
//!
//! One thread visits the clients in turn, taking a reply and sending the next call at once. Calls
//! are answered in much the same order, so this keeps them all busy and leaves the other cores to
//! the program that is measured.

mod link;

use std::collections::VecDeque;
use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use link::Link;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "\
usage: load [OPTION...] TARGET
  socket PATH | stdio COMMAND... | pipes TO FROM | http ADDRESS PATH [TOKEN]
  --tool NAME    the tool to call; several are called in turn (echo)
  --bare         no MCP handshake: for swb's own protocol, or a session that is open
  --clients N    connections (1)
  --depth N      calls in flight on each, which must be answered in order (1)
  --bytes N      the size of each message, and so of its result
  --repeat       send a short message, and have the native echo server repeat it to that size
  --warm S       seconds of calls that are not counted (0.1)
  --seconds S    seconds of calls that are (1)";

/// Large results repeat this, since real text has escapes and a parser pays for them.
const LINE: &str = r"and the rest of a line of plain text that ends in an escape\n";

fn main() -> ExitCode {
    match Options::parse(std::env::args().skip(1)).and_then(|options| run(&options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("load: {error}");
            ExitCode::FAILURE
        }
    }
}

#[derive(Default)]
struct Options {
    target: Vec<String>,
    tools: Vec<String>,
    bare: bool,
    clients: usize,
    depth: usize,
    bytes: Option<usize>,
    repeat: bool,
    warm: f64,
    seconds: f64,
}

impl Options {
    fn parse(mut words: impl Iterator<Item = String>) -> Result<Self> {
        let mut options = Self { clients: 1, depth: 1, warm: 0.1, seconds: 1.0, ..Self::default() };
        loop {
            let word = words.next().ok_or(USAGE)?;
            let mut value = || words.next().ok_or(USAGE);
            match word.as_str() {
                "--tool" => options.tools.push(value()?),
                "--bare" => options.bare = true,
                "--clients" => options.clients = value()?.parse()?,
                "--depth" => options.depth = value()?.parse()?,
                "--bytes" => options.bytes = Some(value()?.parse()?),
                "--repeat" => options.repeat = true,
                "--warm" => options.warm = value()?.parse()?,
                "--seconds" => options.seconds = value()?.parse()?,
                _ => {
                    options.target = [word].into_iter().chain(words).collect();
                    break;
                }
            }
        }
        if options.clients == 0 || options.depth == 0 {
            return Err(USAGE.into());
        }
        if options.tools.is_empty() {
            options.tools.push("echo".to_owned());
        }
        Ok(options)
    }
}

fn run(options: &Options) -> Result<()> {
    let mut links = Vec::new();
    for _ in 0..options.clients {
        let mut link = Link::open(&options.target)?;
        if !options.bare {
            link.shake_hands()?;
        }
        links.push(link);
    }
    let mut load = Load { options, links, last_id: 0, reply: Vec::new() };
    load.drive(options.warm, options.tools.len())?;
    let start = Instant::now();
    let mut times = load.drive(options.seconds, 1)?;
    let rate = times.len() as f64 / start.elapsed().as_secs_f64();
    times.sort();
    let calls = times.len();
    let [p50, p99] = [50, 99].map(|rank| times[calls * rank / 100].as_secs_f64() * 1e3);
    println!(r#"{{"calls":{calls},"perSecond":{rate:.1},"p50Ms":{p50:.4},"p99Ms":{p99:.4}}}"#);
    load.links.into_iter().try_for_each(Link::close)
}

struct Load<'a> {
    options: &'a Options,
    links: Vec<Link>,
    last_id: usize,
    reply: Vec<u8>,
}

impl Load<'_> {
    /// Calls for `seconds` and at least `calls` times, and gives the time that each call took.
    fn drive(&mut self, seconds: f64, calls: usize) -> Result<Vec<Duration>> {
        let end = Instant::now() + Duration::try_from_secs_f64(seconds)?;
        let (mut open, mut times) = (VecDeque::new(), Vec::new());
        for slot in 0..self.links.len() * self.options.depth {
            open.push_back(self.send(slot % self.links.len())?);
        }
        while let Some(call) = open.pop_front() {
            self.links[call.client].receive(&mut self.reply)?;
            let now = Instant::now();
            times.push(now - call.sent);
            call.check(str::from_utf8(&self.reply)?)?;
            if now < end || times.len() < calls {
                open.push_back(self.send(call.client)?);
            }
        }
        Ok(times)
    }

    fn send(&mut self, client: usize) -> Result<Call> {
        self.last_id += 1;
        let (id, tools) = (self.last_id, &self.options.tools);
        let (message, repeat, extra) = match self.options.bytes {
            None => (format!("call {id}"), 1, String::new()),
            Some(bytes) => {
                let message = format!("call {id} {LINE}");
                let repeat = bytes.div_ceil(message.len());
                match self.options.repeat {
                    true => (message, repeat, format!(r#","repeat":{repeat}"#)),
                    false => (message.repeat(repeat), 1, String::new()),
                }
            }
        };
        let tool = &tools[id % tools.len()];
        let params = format!(r#"{{"name":"{tool}","arguments":{{"message":"{message}"{extra}}}}}"#);
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#);
        let sent = Instant::now();
        self.links[client].send(&request)?;
        Ok(Call { client, id, message, repeat, sent })
    }
}

struct Call {
    client: usize,
    id: usize,
    message: String,
    repeat: usize,
    sent: Instant,
}

impl Call {
    fn check(&self, reply: &str) -> Result<()> {
        let after = |marker| reply.split_once(marker).map(|(_, rest)| rest);
        let id = after("\"id\":").and_then(|rest| rest.split([',', '}']).next()?.parse().ok());
        let end = after("\"Echo: ").and_then(|text| {
            (0..self.repeat).try_fold(text, |rest, _| rest.strip_prefix(&self.message))
        });
        if id == Some(self.id) && end.is_some_and(|end| end.starts_with('"')) {
            return Ok(());
        }
        Err(format!("call {} got a wrong reply: {reply:.400}", self.id).into())
    }
}
