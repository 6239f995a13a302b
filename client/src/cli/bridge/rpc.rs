//! `swb rpc`: the native protocol on stdio, in the framing that the client chooses.
//!
//! The client sees the replies to its own requests and no others. A native connection has state
//! that only its client can rebuild, so this bridge ends with the daemon.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use interprocess::local_socket::Stream;
use swb_protocol::{
    Decoder, ErrorKind, FrameError, Id, Initialize, InitializeResult, Json, Message, Method,
    Object, Result, backoff,
};

use super::envelope::{self, Envelope};
use super::{LARGEST_MESSAGE, refuse_frame, request, wire};
use crate::client;
use crate::dial::{AutoStart, Dialer};
use crate::os::{self, socket};

pub const HELP: &str = r#"Messages are JSON-RPC 2.0, one per line or in Content-Length frames.

Example:
  echo '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' | swb rpc"#;

/// The id of the `initialize` that is sent for a client that sends none.
const OWN_HANDSHAKE: &str = "swb-rpc-initialize";

const FIRST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Wait until a daemon runs, instead of starting one
    #[arg(long)]
    wait: bool,
}

pub fn run(args: Args) -> Result<()> {
    if args.wait {
        wait_for_daemon()?;
    }
    // The program brings its own handshake, so a first connection sees to an older daemon.
    super::connect(Default::default(), AutoStart::ThisProgram)?;
    let stream = Dialer::new(None, AutoStart::ThisProgram)?.find_or_start()?;
    super::explain_on_a_terminal("This is Switchboard's own protocol, for a program to use.");
    let bridge = Arc::new(RpcBridge {
        stream,
        window: Mutex::default(),
        replied: Condvar::new(),
        input_ended: false.into(),
    });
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
    let owed = bridge.window().owed;
    match (owed > 0, bridge.input_ended.load(SeqCst)) {
        (true, _) => Err(ErrorKind::OutcomeUnknown
            .error("the daemon hung up before it replied: it stopped, or too much output went unread (limits.unsentBytes)")
            .hint("The request may have run, so check before you repeat it. See: swb logs")),
        (false, false) => Err(ErrorKind::Unreachable
            .error("the daemon has stopped")
            .hint("Running swb rpc again starts it.")),
        (false, true) => Ok(()),
    }
}

fn wait_for_daemon() -> Result<()> {
    // Nobody reads stdin yet, so this is how a client that has gone is noticed.
    os::exit_when_stdout_closes();
    let dialer = Dialer::new(None, AutoStart::Never)?;
    let mut polls = 0;
    while dialer.find()?.is_none() {
        thread::sleep(backoff(FIRST_POLL, SLOWEST_POLL, polls));
        polls = polls.saturating_add(1);
    }
    Ok(())
}

struct RpcBridge {
    stream: Stream,
    window: Mutex<Window>,
    replied: Condvar,
    input_ended: AtomicBool,
}

/// A pipe cannot slow itself down, so stdin is not read while the daemon would refuse a request.
#[derive(Default)]
struct Window {
    /// Requests sent, less replies received.
    owed: usize,
    /// Known from the reply to `initialize`.
    size: Option<usize>,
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
                    let is_full = |window: &mut Window| window.owed >= window.size.unwrap_or(1);
                    self.replied
                        .wait_while(self.window(), is_full)
                        .expect("nothing panics under this lock")
                        .owed += 1;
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

    fn window(&self) -> MutexGuard<'_, Window> {
        self.window.lock().expect("nothing panics under this lock")
    }

    fn relay_output(&self) {
        let mut decoder = Decoder::new(None, usize::MAX);
        while wire::fill_from_daemon(&self.stream, &mut decoder) {
            while let Some(Ok(frame)) = decoder.next_frame().map(|it| it.map(<[u8]>::to_vec)) {
                if let Envelope { id: Some(id), method: None } = Envelope::of_daemon(&frame) {
                    let is_own = matches!(id, Id::Text(id) if id == OWN_HANDSHAKE);
                    let mut window = self.window();
                    window.size = window.size.or_else(|| allowed_in_flight(&frame));
                    window.owed = window.owed.saturating_sub(usize::from(!is_own));
                    self.replied.notify_one();
                    if is_own {
                        continue;
                    }
                }
                wire::deliver(decoder.framing(), &frame);
            }
        }
    }
}

fn allowed_in_flight(handshake: &[u8]) -> Option<usize> {
    let Message::Response { outcome, .. } = envelope::open(handshake)? else { return None };
    Some(outcome.ok()?.parse::<InitializeResult>().ok()?.capabilities.requests_in_flight)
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
