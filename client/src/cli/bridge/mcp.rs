//! `swb mcp`: the daemon's gateway as an MCP server on stdio, across any number of daemons.
//!
//! Only a message from the host starts a daemon. The thread that reads stdin never writes to
//! stdout, so a host may finish writing before it starts to read.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Scope};
use std::{env, io};

use swb_protocol::Framing::Lines;
use swb_protocol::{
    Decoder, Error, ErrorKind, GatewayOpen, GatewayParams, Initialize, Json, Message, Method,
    Result, SERVER_MARK,
};

use super::envelope::{self, Envelope};
use super::in_flight::{Ledger, Verdict};
use super::replay::{INITIALIZE, Setup};
use super::{LARGEST_MESSAGE, refusal, refuse_frame, request};
use crate::cli::ui::terminal;
use crate::client;
use crate::dial;
use crate::os::pipe;

pub const HELP: &str = "\
Give this command to an editor or agent as a stdio MCP server. Tools are named SERVER_TOOL, except \
that exactly one --server leaves that server's names as they are.

Examples:
  swb mcp
  swb mcp --server time
  swb mcp --search";

/// A daemon that was ready can be told to stop before it reads, but not time after time.
const ATTEMPTS: usize = 3;
/// How many of the bridge's own errors may wait for a host that is not reading.
const UNREAD_REFUSALS: usize = 1024;

#[derive(clap::Args)]
pub struct Args {
    /// Offer only this server (repeatable)
    #[arg(long = "server", value_name = "NAME", num_args = 1..)]
    servers: Vec<String>,
    /// Offer three tools that find, describe and call the others
    #[arg(long)]
    search: bool,
}

pub fn run(Args { servers, search }: Args) -> Result<()> {
    let socket = dial::places()?.socket;
    if env::var(SERVER_MARK).is_ok_and(|mark| is_mark_of(&mark, &socket)) {
        return Err(ErrorKind::Config
            .error("swb mcp was started by the daemon that it would connect to, which is a loop")
            .hint("Remove this entry from Switchboard's config. It belongs in an editor's."));
    }
    let route = Route { socket, view: GatewayParams { servers, search } };
    let (stream, decoder) = route.open()?;
    super::explain_on_a_terminal("This is an MCP server, for an editor or agent to run.");
    thread::scope(|scope| {
        let (refusals, unread) = mpsc::sync_channel(UNREAD_REFUSALS);
        scope.spawn(|| unread.into_iter().for_each(|it| pipe::deliver_own(Lines, it)));
        let daemon = Daemon::follow(scope, stream, decoder, Ledger::default());
        Bridge { scope, route, daemon, setup: Setup::default(), refusals }.serve();
    });
    Ok(())
}

struct Route {
    socket: PathBuf,
    view: GatewayParams,
}

/// The direction from the host to the daemon.
struct Bridge<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    route: Route,
    daemon: Arc<Daemon>,
    setup: Setup,
    refusals: SyncSender<Message>,
}

/// One connection. The ledger's lock is never held across a read or a write.
struct Daemon {
    stream: UnixStream,
    ledger: Mutex<Ledger>,
}

impl Route {
    /// A connection that speaks MCP, and what has been read from it so far.
    fn open(&self) -> Result<(UnixStream, Decoder)> {
        for _ in 0..ATTEMPTS {
            let stream = super::connect(&self.socket)?;
            let mut decoder = Decoder::new(Some(Lines), usize::MAX);
            if let Some(opened) = self.shake_hands(&stream, &mut decoder) {
                return opened.map(|()| (stream, decoder));
            }
        }
        Err(keeps_hanging_up())
    }

    /// `None` if the daemon hangs up.
    fn shake_hands(&self, stream: &UnixStream, decoder: &mut Decoder) -> Option<Result<()>> {
        let hello = request(0.into(), Initialize::NAME, Json::of(&client::hello("swb mcp")));
        let open = request(1.into(), GatewayOpen::NAME, Json::of(&self.view));
        send_all(stream, vec![hello, open]).ok()?;
        let mut awaited = 2;
        while awaited > 0 {
            let Some(frame) = decoder.next_frame() else {
                pipe::fill(stream, decoder).then_some(())?;
                continue;
            };
            if let Message::Response { outcome: Err(error), .. } = envelope::open(frame.ok()?)? {
                return Some(Err(error.parse().ok()?));
            }
            awaited -= 1;
        }
        Some(Ok(()))
    }
}

impl Bridge<'_, '_> {
    fn serve(mut self) {
        let mut decoder = Decoder::new(Some(Lines), LARGEST_MESSAGE);
        let mut more = true;
        while more {
            more = pipe::fill(io::stdin(), &mut decoder);
            if !more {
                decoder.finish();
            }
            while let Some(frame) = decoder.next_frame() {
                match frame {
                    Ok(frame) => self.take(frame),
                    Err(error) => _ = self.refusals.send(refuse_frame(&error)),
                }
            }
        }
        // The daemon sends the replies that it still owes, then closes. It may be gone already.
        let cancellations = self.daemon.ledger().stop_listening();
        let _ = send_all(&self.daemon.stream, cancellations);
        let _ = self.daemon.stream.shutdown(Shutdown::Write);
        pipe::exit_when_stdout_closes();
    }

    fn take(&mut self, frame: &[u8]) {
        let envelope = Envelope::of(frame);
        match (self.forward(&envelope, frame), envelope.id, envelope.method) {
            (Ok(()), Some(_), Some(method)) => self.setup.note(&method, frame),
            (Ok(()), ..) => {}
            (Err(error), id, _) => {
                terminal::error(&error);
                id.map(|id| self.refusals.send(refusal(Some(id), &error)));
            }
        }
    }

    fn forward(&mut self, envelope: &Envelope<'_>, frame: &[u8]) -> Result<()> {
        for _ in 0..ATTEMPTS {
            if self.daemon.offer(envelope, frame) {
                return Ok(());
            }
            if envelope.method.as_deref() == Some(INITIALIZE) {
                self.setup = Setup::default();
            }
            let (stream, decoder) = self.route.open()?;
            let (ledger, opening) = self.daemon.ledger().succeed(&self.setup);
            self.daemon = Daemon::follow(self.scope, stream, decoder, ledger);
            // If this fails, so does the offer behind it.
            let _ = send_all(&self.daemon.stream, opening);
        }
        Err(keeps_hanging_up())
    }
}

impl Daemon {
    /// Starts the direction from the daemon to the host.
    fn follow<'scope>(
        scope: &'scope Scope<'scope, '_>,
        stream: UnixStream,
        decoder: Decoder,
        ledger: Ledger,
    ) -> Arc<Self> {
        let daemon = Arc::new(Self { stream, ledger: Mutex::new(ledger) });
        let reader = Arc::clone(&daemon);
        scope.spawn(move || reader.relay(decoder));
        daemon
    }

    /// Whether the message has been dealt with. If not, no daemon has seen it and the next should.
    fn offer(&self, envelope: &Envelope<'_>, frame: &[u8]) -> bool {
        let verdict = self.ledger().upward(envelope, frame);
        let entered = verdict.is_some();
        let sent = match verdict {
            Some(Verdict::Pass) => pipe::send(&self.stream, Lines, frame).is_ok(),
            Some(Verdict::Replace(messages)) => send_all(&self.stream, messages).is_ok(),
            None => false,
        };
        sent || match (&envelope.id, &envelope.method) {
            // One that the ledger no longer holds has had its error.
            (Some(id), Some(_)) => entered && !self.ledger().strike(id),
            // Answers and notifications are about what ended with the daemon.
            (Some(_), None) | (None, Some(_)) => true,
            (None, None) => false,
        }
    }

    /// A line that the daemon left unfinished stays in the decoder, and goes with it.
    fn relay(&self, mut decoder: Decoder) {
        let tell =
            |messages: Vec<_>| messages.into_iter().for_each(|m| pipe::deliver_own(Lines, m));
        loop {
            while let Some(Ok(frame)) = decoder.next_frame() {
                let envelope = Envelope::of_daemon(frame);
                let verdict = self.ledger().downward(envelope, frame);
                match verdict {
                    Verdict::Pass => pipe::deliver(Lines, frame),
                    Verdict::Replace(messages) => tell(messages),
                }
            }
            if !pipe::fill(&self.stream, &mut decoder) {
                let last_words = self.ledger().close();
                return tell(last_words);
            }
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("the ledger does not panic")
    }
}

fn send_all(stream: &UnixStream, messages: Vec<Message>) -> io::Result<()> {
    messages.into_iter().try_for_each(|it| pipe::send(stream, Lines, it.into_text().as_bytes()))
}

/// The same socket can be spelled in several ways, as through a linked home folder.
fn is_mark_of(mark: &str, socket: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    mark.split_once(':').is_some_and(|(_, theirs)| real(Path::new(theirs)) == real(socket))
}

fn keeps_hanging_up() -> Error {
    ErrorKind::Unreachable
        .error("the daemon keeps hanging up before it reads the request")
        .hint("Its log may say why. To find it, run: swb paths")
}
