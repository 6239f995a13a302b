//! `swb rpc`: the native protocol on stdio, in the framing that the client chooses.
//!
//! The client sees the replies to its own requests and no others. A native connection has state
//! that only its client can rebuild, so this bridge ends with the daemon.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::thread;

use interprocess::local_socket::Stream;
use swb_protocol::{
    Decoder, ErrorKind, FrameError, Id, Initialize, Json, Message, Method, Object, Result,
};

use super::envelope::{self, Envelope};
use super::{LARGEST_MESSAGE, refuse_frame, request, wire};
use crate::client;
use crate::os::{self, socket};

pub const HELP: &str = r#"Messages are JSON-RPC 2.0, one per line or in Content-Length frames.

Example:
  echo '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' | swb rpc"#;

/// The id of the `initialize` that is sent for a client that sends none.
const OWN_HANDSHAKE: &str = "swb-rpc-initialize";

pub fn run() -> Result<()> {
    let stream = super::connect()?;
    super::explain_on_a_terminal("This is Switchboard's own protocol, for a program to use.");
    let bridge = Arc::new(RpcBridge { stream, owed: 0.into(), input_ended: false.into() });
    let sender = Arc::clone(&bridge);
    thread::spawn(move || {
        // A daemon that has gone is reported by the other direction.
        if sender.relay_input().is_ok() {
            sender.input_ended.store(true, SeqCst);
            let _ = socket::end_input(&sender.stream);
            os::exit_when_stdout_closes();
        }
    });
    bridge.relay_output();
    match (bridge.owed.load(SeqCst) > 0, bridge.input_ended.load(SeqCst)) {
        (true, _) => Err(ErrorKind::OutcomeUnknown
            .error("the daemon hung up before it replied: it stopped, or too much output went unread (limits.unsentBytes)")
            .hint("The request may have run, so check before you repeat it. See: swb logs")),
        (false, false) => Err(ErrorKind::Unreachable
            .error("the daemon has stopped")
            .hint("Running swb rpc again starts it.")),
        (false, true) => Ok(()),
    }
}

struct RpcBridge {
    stream: Stream,
    /// Requests sent, less replies received.
    owed: AtomicIsize,
    input_ended: AtomicBool,
}

impl RpcBridge {
    fn relay_input(&self) -> io::Result<()> {
        let mut decoder = Decoder::new(None, LARGEST_MESSAGE);
        let mut more = true;
        let mut introduced = false;
        while more {
            more = wire::fill_from_host(&mut decoder);
            // The frame is copied because the decoder knows the framing only once it has one.
            while let Some(frame) = decoder.next_frame().map(|frame| frame.map(<[u8]>::to_vec)) {
                let framing = decoder.framing();
                let mut frame = match frame {
                    Ok(frame) => frame,
                    Err(error) => {
                        wire::deliver_own(framing, refuse_frame(&error));
                        match error {
                            FrameError::TooLarge { .. } => continue,
                            _ => return Ok(()),
                        }
                    }
                };
                if let Envelope { id: Some(id), method: Some(method) } = Envelope::of(&frame) {
                    self.owed.fetch_add(1, SeqCst);
                    if !introduced && method == Initialize::NAME {
                        frame = completed(id, &frame).map_or(frame, |it| it.into_text().into());
                    } else if !introduced {
                        let hello = handshake(Id::Text(OWN_HANDSHAKE.into()), Object::default());
                        wire::send(&self.stream, framing, hello.into_text().as_bytes())?;
                    }
                    introduced = true;
                }
                wire::send(&self.stream, framing, &frame)?;
            }
        }
        Ok(())
    }

    fn relay_output(&self) {
        let mut decoder = Decoder::new(None, usize::MAX);
        while wire::fill_from_daemon(&self.stream, &mut decoder) {
            while let Some(Ok(frame)) = decoder.next_frame().map(|it| it.map(<[u8]>::to_vec)) {
                match Envelope::of_daemon(&frame) {
                    Envelope { id: Some(Id::Text(id)), .. } if id == OWN_HANDSHAKE => continue,
                    Envelope { id: Some(_), method: None } => _ = self.owed.fetch_sub(1, SeqCst),
                    _ => {}
                }
                wire::deliver(decoder.framing(), &frame);
            }
        }
    }
}

/// The client's own `initialize`, unless it is so wrong that the daemon should see it as it is.
fn completed(id: Id, frame: &[u8]) -> Option<Message> {
    let Message::Request { params, .. } = envelope::open(frame)? else { return None };
    let given = params.map_or_else(|| Ok(Object::default()), |params| params.parse());
    Some(handshake(id, given.ok()?))
}

fn handshake(id: Id, mut given: Object) -> Message {
    for (key, ours) in Json::of(&client::hello("swb rpc")).members().iter() {
        if given.get(key).is_none_or(|theirs| theirs.text() == "null") {
            given.set(key, ours);
        }
    }
    request(id, Initialize::NAME, given.to_json())
}
