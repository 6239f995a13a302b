//! `swb mcp` and `swb rpc`: stdio on one side, the daemon's socket on the other.
//!
//! Each direction has a thread that reads and then writes, so a message costs two system calls
//! and changes no thread. Neither direction waits for the other. Stdout carries messages alone.

pub mod mcp;
pub mod rpc;

mod batch;
mod envelope;
mod in_flight;
mod replay;
mod wire;

use std::io::{self, IsTerminal};

use swb_protocol::{Error, ErrorKind, FrameError, Id, InitializeParams, Json, Message, Result};

use crate::cli::ui::terminal;
use crate::client::Client;
use crate::dial::AutoStart;

/// The most that a bridge holds of one message from stdin, and the daemon's default limit too.
const LARGEST_MESSAGE: usize = 64 << 20;

/// A client of the daemon that introduces itself with `hello`.
fn connect(hello: InitializeParams, start: AutoStart) -> Result<Client> {
    Client::builder("swb").auto_start(start).hello(hello).connect()
}

/// A person who runs a bridge by hand would otherwise take it for hung.
fn explain_on_a_terminal(purpose: &str) {
    if io::stdin().is_terminal() {
        terminal::say(format!("{purpose} Waiting for JSON-RPC on stdin; Ctrl-D ends it."));
    }
}

fn request(id: Id, method: &str, params: Json) -> Message {
    Message::Request { id, method: method.to_owned(), params: Some(params) }
}

fn refusal(id: Option<Id>, error: &Error) -> Message {
    Message::Response { id, outcome: Err(Json::of(error)) }
}

fn refuse_frame(error: &FrameError) -> Message {
    let reason = match error {
        FrameError::TooLarge { limit, .. } => ErrorKind::Limit
            .error(format!("a message on stdin is larger than {} MiB", limit >> 20))
            .hint("Send less at a time."),
        _ => ErrorKind::Parse.error(error.to_string()),
    };
    refusal(error.id(), &reason)
}
