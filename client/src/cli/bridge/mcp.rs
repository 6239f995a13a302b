//! `swb mcp`: the daemon's gateway as an MCP server on stdio, across any number of daemons.
//!
//! Only a message from the host starts a daemon, but subscriptions move to one that another has started.
//! The thread that reads stdin never writes to
//! stdout, so a host may finish writing before it starts to read.

use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Scope};
use std::time::{Duration, SystemTime};
use std::{env, io};

use interprocess::local_socket::Stream;
use swb_protocol::Framing::Lines;
use swb_protocol::{
    Decoder, ErrorKind, GatewayOpen, GatewayParams, InitializeParams, Json, Message, Result,
    SERVER_MARK,
};

use super::batch::HostOutput;
use super::envelope::{self, Envelope};
use super::in_flight::{CANCELLED, Disposition, InFlight};
use super::replay::{HostSetup, INITIALIZE};
use super::{LARGEST_MESSAGE, refusal, refuse_frame, wire};
use crate::cli::client::{ProfileOption, SessionOption};
use crate::cli::ui::terminal;
use crate::client;
use crate::dial::{self, AutoStart};
use crate::os::{self, socket};

pub const HELP: &str = "\
Give this command to an editor or agent as a stdio MCP server. Tools are named SERVER_TOOL, except \
that exactly one --server leaves that server's names as they are.

Examples:
  swb mcp
  swb mcp --server time
  swb mcp --search";

/// Someone may stop a new daemon before it reads, so connecting is tried a few times.
const ATTEMPTS: usize = 3;
/// How many of the bridge's own errors may wait for a host that is not reading.
const UNREAD_REFUSALS: usize = 1024;
/// How often a bridge with subscriptions looks for a daemon, while there is none.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Offer only this server (repeatable)
    #[arg(long = "server", value_name = "NAME", num_args = 1..)]
    servers: Vec<String>,
    /// Offer three tools that find, describe and call the others
    #[arg(long)]
    search: bool,
    #[command(flatten)]
    profile: ProfileOption,
    #[command(flatten)]
    session: SessionOption,
}

pub fn run(Args { servers, search, profile, session }: Args) -> Result<()> {
    let socket = dial::places()?.socket;
    if env::var(SERVER_MARK).is_ok_and(|mark| is_mark_of(&mark, &socket)) {
        return Err(ErrorKind::Config
            .error("swb mcp was started by the daemon that it would connect to, which is a loop")
            .hint("Remove this entry from Switchboard's config. It belongs in an editor's."));
    }
    let identity = Some(format!("{} {:?}", std::process::id(), SystemTime::now()));
    let gateway = Gateway {
        hello: InitializeParams { session: session.session, identity, ..client::hello("swb mcp") },
        view: GatewayParams { servers, search, profile: profile.profile },
    };
    let (stream, decoder) = gateway.open(AutoStart::ThisProgram)?;
    super::explain_on_a_terminal("This is an MCP server, for an editor or agent to run.");
    let daemon = DaemonConnection::new(stream, InFlight::default());
    let state =
        State { daemon: Arc::clone(&daemon), setup: HostSetup::default(), has_ended: false };
    let session = &Session { gateway, output: HostOutput::default(), state: Mutex::new(state) };
    thread::scope(|scope| {
        let (refusals, unread) = mpsc::sync_channel(UNREAD_REFUSALS);
        scope.spawn(|| session.output.deliver_own(unread));
        session.follow(scope, daemon, decoder);
        McpBridge { scope, session, refusals }.serve();
    });
    Ok(())
}

/// Which of the daemon's servers the host asked for, and how they are offered.
struct Gateway {
    hello: InitializeParams,
    view: GatewayParams,
}

/// What lasts from one daemon to the next.
struct Session {
    gateway: Gateway,
    output: HostOutput,
    /// A relay locks it only once its daemon has gone.
    state: Mutex<State>,
}

struct State {
    daemon: Arc<DaemonConnection>,
    setup: HostSetup,
    /// Whether the host's input has.
    has_ended: bool,
}

/// The direction from the host to the daemon.
struct McpBridge<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    session: &'scope Session,
    refusals: SyncSender<Message>,
}

/// One connection. The lock is never held across a read or a write.
struct DaemonConnection {
    stream: Stream,
    in_flight: Mutex<InFlight>,
}

impl Gateway {
    /// A connection that speaks MCP, and what has been read from it so far.
    fn open(&self, start: AutoStart) -> Result<(Stream, Decoder)> {
        let mut client = super::connect(self.hello.clone(), start)?;
        client.request::<GatewayOpen>(&self.view)?;
        Ok(client.into_connection()?.into_parts())
    }
}

impl Session {
    /// Starts the direction from the daemon to the host.
    fn follow<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        daemon: Arc<DaemonConnection>,
        decoder: Decoder,
    ) {
        scope.spawn(move || {
            daemon.relay(decoder, &self.output);
            // A host that only waits for updates would never say the word that renews them.
            loop {
                let mut state = self.state();
                let awaits_updates =
                    state.setup.has_subscriptions() || daemon.in_flight().is_listening();
                if !awaits_updates
                    || state.has_ended
                    || !Arc::ptr_eq(&state.daemon, &daemon)
                    || self.reconnect(scope, &mut state, AutoStart::Never).is_ok()
                {
                    return;
                }
                drop(state);
                thread::sleep(LOOK_INTERVAL);
            }
        });
    }

    fn reconnect<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        state: &mut State,
        start: AutoStart,
    ) -> Result<()> {
        let (stream, decoder) = self.gateway.open(start)?;
        let (in_flight, opening) = state.daemon.in_flight().carry_over(&state.setup);
        state.daemon = DaemonConnection::new(stream, in_flight);
        self.follow(scope, Arc::clone(&state.daemon), decoder);
        // If this fails, so does the next `try_send`.
        let _ = send_all(&state.daemon.stream, opening);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl McpBridge<'_, '_> {
    fn serve(self) {
        let mut decoder = Decoder::new(Some(Lines), LARGEST_MESSAGE);
        let mut more = true;
        while more {
            more = wire::fill_from_host(&mut decoder);
            while let Some(frame) = decoder.next_frame() {
                match frame {
                    Ok(frame) if frame.starts_with(b"[") => self.handle_batch(frame),
                    // Such a host ends no line with its message, so it would wait for an answer in vain.
                    Ok(frame) if frame.starts_with(b"Content-Length:") => {
                        let why = "MCP on stdio takes one message on each line, and no headers";
                        terminal::error(&ErrorKind::Parse.error(why));
                        more = false;
                    }
                    Ok(frame) => self.handle_message(frame),
                    Err(error) => _ = self.refusals.send(refuse_frame(&error)),
                }
            }
        }
        // The daemon sends the replies that it still owes, then closes. It may be gone already.
        let mut state = self.session.state();
        state.has_ended = true;
        let cancellations = state.daemon.in_flight().stop_listening();
        let _ = send_all(&state.daemon.stream, cancellations);
        let _ = socket::end_input(&state.daemon.stream);
        drop(state);
        os::exit_when_stdout_closes();
    }

    /// An empty or broken batch is passed on whole for the daemon to refuse, and so is any batch
    /// from a host whose revision has none.
    fn handle_batch(&self, frame: &[u8]) {
        let parts: Vec<Json> = serde_json::from_slice(frame).unwrap_or_default();
        if parts.is_empty() || !self.session.state().setup.takes_batches() {
            return self.handle_message(frame);
        }
        let frames = parts.iter().map(|part| part.text().as_bytes());
        let requests = frames.clone().map(Envelope::of).filter(|it| it.method.is_some());
        self.session.output.expect_batch(requests.filter_map(|request| request.id).collect());
        for frame in frames {
            self.handle_message(frame);
        }
    }

    fn handle_message(&self, frame: &[u8]) {
        let envelope = Envelope::of(frame);
        // The daemon does not answer a cancelled request, and the rest of its batch must not wait.
        if envelope.method.as_deref() == Some(CANCELLED)
            && let Some(id) = envelope::params(frame).read("requestId")
            && self.session.output.is_batched(&id)
        {
            let error = ErrorKind::Cancelled.error("the request was cancelled");
            let _ = self.refusals.send(refusal(Some(id), &error));
        }
        let mut state = self.session.state();
        match (self.forward(&mut state, &envelope, frame), envelope.id, envelope.method) {
            (Ok(()), Some(_), Some(method)) => state.setup.note(&method, frame),
            (Ok(()), ..) => {}
            (Err(error), id, _) => {
                terminal::error(&error);
                if id.is_some() {
                    let _ = self.refusals.send(refusal(id, &error));
                }
            }
        }
    }

    fn forward(&self, state: &mut State, envelope: &Envelope, frame: &[u8]) -> Result<()> {
        for _ in 0..ATTEMPTS {
            if state.daemon.try_send(envelope, frame) {
                return Ok(());
            }
            if envelope.method.as_deref() == Some(INITIALIZE) {
                state.setup = HostSetup::default();
            }
            self.session.reconnect(self.scope, state, AutoStart::ThisProgram)?;
        }
        Err(dial::keeps_hanging_up())
    }
}

impl DaemonConnection {
    fn new(stream: Stream, in_flight: InFlight) -> Arc<Self> {
        Arc::new(Self { stream, in_flight: Mutex::new(in_flight) })
    }

    /// Whether the message has been dealt with. If not, no daemon has seen it and the next should.
    fn try_send(&self, envelope: &Envelope, frame: &[u8]) -> bool {
        let disposition = self.in_flight().track_from_host(envelope, frame);
        let tracked = disposition.is_some();
        let sent = match disposition {
            Some(Disposition::Pass) => wire::send(&self.stream, Lines, frame).is_ok(),
            Some(Disposition::Replace(messages)) => send_all(&self.stream, messages).is_ok(),
            None => false,
        };
        sent || match (&envelope.id, &envelope.method) {
            // A request that is no longer in flight has already been answered with an error.
            (Some(id), Some(_)) => tracked && !self.in_flight().remove(id),
            // Answers and notifications are about what ended with the daemon.
            (Some(_), None) | (None, Some(_)) => true,
            (None, None) => false,
        }
    }

    /// A line that the daemon left unfinished stays in the decoder, and goes with it.
    fn relay(&self, mut decoder: Decoder, output: &HostOutput) {
        loop {
            while let Some(Ok(frame)) = decoder.next_frame() {
                let envelope = Envelope::of_daemon(frame);
                let reply_to = envelope.id.clone().filter(|_| envelope.method.is_none());
                let disposition = self.in_flight().track_from_daemon(envelope, frame);
                match disposition {
                    Disposition::Pass => output.deliver(reply_to.as_ref(), frame),
                    Disposition::Replace(messages) => output.deliver_own(messages),
                }
            }
            if !wire::fill_from_daemon(&self.stream, &mut decoder) {
                let failures = self.in_flight().close();
                return output.deliver_own(failures);
            }
        }
    }

    fn in_flight(&self) -> MutexGuard<'_, InFlight> {
        self.in_flight.lock().expect("nothing panics under this lock")
    }
}

fn send_all(stream: &Stream, messages: Vec<Message>) -> io::Result<()> {
    messages.into_iter().try_for_each(|it| wire::send(stream, Lines, it.into_text().as_bytes()))
}

/// The same socket can be spelled in several ways, as through a linked home folder.
fn is_mark_of(mark: &str, socket: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    mark.split_once(':').is_some_and(|(_, theirs)| real(Path::new(theirs)) == real(socket))
}
