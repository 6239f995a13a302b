//! Typed requests over one connection, one at a time.
//!
//! A request goes out again only when it is certain that no daemon read it.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io};

use interprocess::local_socket::Stream;
use swb_protocol::{
    ApprovalParams, ApprovalRequest, ApprovalResult, CancelParams, CancelRequest,
    ClientCapabilities, Decision, Error, ErrorKind, Event, EventReport, Id, Implementation,
    Initialize, InitializeParams, InitializeResult, InputParams, InputRequest, Json, Message,
    Method, Notification, Progress, ProgressParams, ProgressReport, Result,
};

use crate::connection::Connection;
use crate::dial;

/// The id of `initialize`. Requests count up from it.
const HANDSHAKE: u64 = 0;
const ATTEMPTS: usize = 3;
/// The kernel accepts connections for a suspended daemon too, so only an answer shows life.
const GREETING_PATIENCE: Duration = Duration::from_secs(10);
/// How long the daemon gets to confirm a cancellation. Hanging up cancels too.
const CANCEL_GRACE: Duration = Duration::from_secs(2);

/// A blocking client of the user's daemon.
///
/// ```no_run
/// use swb_protocol::{CallParams, Json, ToolsCall};
///
/// let mut client = swb_client::Client::connect("my-program")?;
/// let result = client.request::<ToolsCall>(&CallParams {
///     name: "demo.add".into(),
///     arguments: Some(Json::from_text(r#"{"a": 18, "b": 24}"#)?),
///     ..Default::default()
/// })?;
/// println!("{result}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Client {
    socket: PathBuf,
    launch: fn() -> Result<()>,
    hello: InitializeParams,
    connection: Option<Connection>,
    last_id: u64,
    dials: u64,
}

/// Hears what happens while a request runs.
pub(crate) trait Observer {
    /// Called between messages, and several times a second. `Break` cancels the request.
    fn tick(&mut self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn greeted(&mut self, _daemon: Implementation) {}

    fn progress(&mut self, _progress: Progress) {}

    /// Decides on a call, for as long as `stands` says that it is still being asked about.
    fn approve_while(
        &mut self,
        _call: &ApprovalParams,
        _stands: &mut dyn FnMut() -> bool,
    ) -> Decision {
        Decision::No
    }

    /// Answers a server's question, for as long as `stands` says that it is still being asked.
    fn elicit(&mut self, _question: &InputParams, _stands: &mut dyn FnMut() -> bool) -> Json {
        Json::of(&serde_json::json!({"action": "decline"}))
    }

    fn event(&mut self, _event: Event) {}
}

impl Observer for () {}

impl Client {
    /// Connects as `name`, with this process's folder and environment. If no daemon is running,
    /// the `swb` on the PATH is started as one.
    pub fn connect(name: &str) -> Result<Self> {
        let mut client = Self::new(name, || dial::launch(Path::new("swb")))?;
        client.connection = Some(client.dial()?);
        Ok(client)
    }

    /// Sends a request and waits for its reply.
    ///
    /// If the connection breaks meanwhile, the error is [`ErrorKind::OutcomeUnknown`] and the next
    /// request connects again.
    pub fn request<M: Method>(&mut self, params: &M::Params) -> Result<M::Result> {
        self.observe::<M>(params, None)
    }

    /// A client that connects with its first request.
    pub(crate) fn new(name: &str, launch: fn() -> Result<()>) -> Result<Self> {
        let hello = hello(name);
        Ok(Self {
            socket: dial::places()?.socket,
            launch,
            hello,
            connection: None,
            last_id: 0,
            dials: 0,
        })
    }

    /// Works in `cwd` rather than in this process's folder.
    pub(crate) fn in_folder(mut self, cwd: PathBuf) -> Self {
        self.hello.cwd = Some(cwd);
        self
    }

    /// Changes when a request has had to connect, which ends what belonged to the last connection.
    pub(crate) fn dials(&self) -> u64 {
        self.dials
    }

    /// Takes effect with the next connection.
    pub(crate) fn capabilities(&mut self) -> &mut ClientCapabilities {
        &mut self.hello.capabilities
    }

    /// Connects if a daemon is running, and says whether one is.
    pub(crate) fn attach(&mut self) -> Result<bool> {
        let Some(stream) = dial::find(&self.socket)? else { return Ok(false) };
        let frozen = dial::not_answering(&stream, GREETING_PATIENCE);
        let mut connection = self.introduce(stream);
        if !connection.stirs_within(GREETING_PATIENCE) {
            return Err(frozen);
        }
        self.connection = Some(connection);
        Ok(true)
    }

    /// Makes a request, and with an observer asks for its progress too.
    pub(crate) fn observe<M: Method>(
        &mut self,
        params: &M::Params,
        observer: Option<&mut dyn Observer>,
    ) -> Result<M::Result> {
        self.last_id += 1;
        let params = encode(params, observer.is_some().then_some(self.last_id))?;
        let result = self.exchange(M::NAME, &params, observer.unwrap_or(&mut ()))?;
        result.parse().map_err(|error| unreadable(M::NAME, &error))
    }

    /// Waits for the next event. `None` means that the connection, and its subscriptions, are gone.
    pub(crate) fn next_event(&mut self) -> Option<Event> {
        loop {
            if let Some(Message::Notification { method, params }) =
                self.connection.as_mut()?.receive().ok()?
                && method == EventReport::NAME
            {
                return Some(params.unwrap_or_default().parse().unwrap_or(Event::Unknown));
            }
        }
    }

    /// Returns when the daemon has closed the connection.
    pub(crate) fn wait_until_closed(&mut self) {
        if let Some(mut connection) = self.connection.take() {
            while connection.receive().is_ok() {}
        }
    }

    fn dial(&self) -> Result<Connection> {
        dial::find_or_start(&self.socket, self.launch).map(|stream| self.introduce(stream))
    }

    /// The handshake travels with the first request, which saves a round trip.
    fn introduce(&self, stream: Stream) -> Connection {
        let mut connection = Connection::new(stream);
        connection.queue(request(HANDSHAKE, Initialize::NAME, Json::of(&self.hello)));
        connection
    }

    fn exchange(
        &mut self,
        method: &str,
        params: &Json,
        observer: &mut dyn Observer,
    ) -> Result<Json> {
        for _ in 0..ATTEMPTS {
            self.dials += u64::from(self.connection.is_none());
            let mut connection = self.connection.take().map_or_else(|| self.dial(), Ok)?;
            if connection.send(request(self.last_id, method, params.clone())).is_err() {
                continue;
            }
            match await_reply(&mut connection, self.last_id, observer) {
                Ok(reply) => {
                    self.connection = Some(connection);
                    return reply.map_err(|error| decode_error(method, &error));
                }
                Err(Ended::Unread) => {}
                Err(Ended::Failed(error)) => return Err(error),
            }
        }
        Err(ErrorKind::Unreachable
            .error("the daemon keeps hanging up before it reads the request")
            .hint("Its log may say why. To find it, run: swb paths"))
    }
}

/// Introduces this process as `name`, with its folder and environment.
pub(crate) fn hello(name: &str) -> InitializeParams {
    let env = env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
    InitializeParams {
        client_info: Some(Implementation { name: name.to_owned(), version: None }),
        cwd: env::current_dir().ok().filter(|cwd| cwd.to_str().is_some()),
        env: Some(env.collect()),
        ..Default::default()
    }
}

/// Why a connection is of no more use.
enum Ended {
    /// The daemon went away with the request still in the socket.
    Unread,
    Failed(Error),
}

fn await_reply(
    connection: &mut Connection,
    id: u64,
    observer: &mut dyn Observer,
) -> Result<Result<Json, Json>, Ended> {
    let mut heard = false;
    loop {
        if observer.tick().is_break() {
            return cancel(connection, id);
        }
        let message = match connection.receive() {
            Ok(Some(message)) => message,
            Ok(None) => continue,
            Err(error) if !heard && left_unread(&error) => return Err(Ended::Unread),
            Err(error) => return Err(lost(&error)),
        };
        heard = true;
        match message {
            Message::Response { id: Some(answered), outcome } if answered == HANDSHAKE.into() => {
                let refused = |error| Ended::Failed(decode_error(Initialize::NAME, &error));
                if let Ok(greeting) = outcome.map_err(refused)?.parse::<InitializeResult>() {
                    observer.greeted(greeting.server_info);
                }
            }
            // A refusal with no id is of a message too large to read, and only ours is in flight.
            Message::Response { outcome, .. } => return Ok(outcome),
            Message::Notification { method, params } if method == ProgressReport::NAME => {
                if let Ok(ProgressParams { value, .. }) = params.unwrap_or_default().parse() {
                    observer.progress(value);
                }
            }
            Message::Notification { method, params } if method == EventReport::NAME => {
                observer.event(params.unwrap_or_default().parse().unwrap_or(Event::Unknown));
            }
            Message::Notification { .. } => {}
            Message::Request { id, method, params } => {
                let stands = &mut || still_stands(connection, &id);
                let outcome = answer(&method, &params.unwrap_or_default(), observer, stands);
                // An answer would let the request go on for a moment.
                if observer.tick().is_break() {
                    continue;
                }
                let outcome = outcome.map_err(|error| Json::of(&error));
                let response = Message::Response { id: Some(id), outcome };
                // If the daemon has gone, the next read says so, after any reply that it sent.
                let _ = connection.send(response);
            }
        }
    }
}

fn answer(
    method: &str,
    params: &Json,
    observer: &mut dyn Observer,
    stands: &mut dyn FnMut() -> bool,
) -> Result<Json> {
    let invalid = |error: serde_json::Error| ErrorKind::InvalidParams.error(error.to_string());
    match method {
        ApprovalRequest::NAME => {
            let decision = observer.approve_while(&params.parse().map_err(invalid)?, stands);
            Ok(Json::of(&ApprovalResult { decision }))
        }
        InputRequest::NAME => Ok(observer.elicit(&params.parse().map_err(invalid)?, stands)),
        _ => Err(ErrorKind::UnknownMethod.error(format!("this client does not answer {method}"))),
    }
}

/// A question ends when the daemon withdraws it, replies to our request or hangs up.
fn still_stands(connection: &mut Connection, question: &Id) -> bool {
    let ends_it = |message: &Message| match message {
        Message::Notification { method, params: Some(params) } if method == CancelRequest::NAME => {
            params.parse().is_ok_and(|CancelParams { id }| id == *question)
        }
        other => matches!(other, Message::Response { .. }),
    };
    connection.peek().is_ok_and(|arrived| !arrived.iter().any(ends_it))
}

/// Withdraws a request, and waits briefly for its reply, which shows that the server was told. The
/// connection is then kept, and with it the servers that are private to it.
fn cancel(connection: &mut Connection, id: u64) -> Result<Result<Json, Json>, Ended> {
    let id = Id::from(id);
    let params = Some(Json::of(&CancelParams { id: id.clone() }));
    let notice = Message::Notification { method: CancelRequest::NAME.into(), params };
    let cancelled = ErrorKind::Cancelled.error("interrupted; the request was cancelled");
    let deadline = Instant::now() + CANCEL_GRACE;
    let mut waiting = connection.send(notice).is_ok();
    while waiting && Instant::now() < deadline {
        waiting = match connection.receive() {
            Ok(Some(Message::Response { id: Some(answered), .. })) if answered == id => {
                return Ok(Err(Json::of(&cancelled)));
            }
            other => other.is_ok(),
        };
    }
    Err(Ended::Failed(cancelled))
}

fn request(id: u64, method: &str, params: Json) -> Message {
    Message::Request { id: id.into(), method: method.to_owned(), params: Some(params) }
}

fn encode(params: &impl serde::Serialize, token: Option<u64>) -> Result<Json> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Watched<P> {
        #[serde(flatten)]
        params: P,
        #[serde(skip_serializing_if = "Option::is_none")]
        progress_token: Option<u64>,
    }
    serde_json::to_string(&Watched { params, progress_token: token })
        .and_then(Json::from_text)
        .map_err(|error| ErrorKind::InvalidParams.error(format!("cannot encode params: {error}")))
}

fn decode_error(method: &str, error: &Json) -> Error {
    error.parse().unwrap_or_else(|error| unreadable(method, &error))
}

/// Linux resets a local socket only when the peer closes it with our last bytes unread.
fn left_unread(error: &io::Error) -> bool {
    cfg!(target_os = "linux") && error.kind() == io::ErrorKind::ConnectionReset
}

fn lost(error: &io::Error) -> Ended {
    Ended::Failed(
        ErrorKind::OutcomeUnknown
            .error(format!("lost the daemon after the request was sent: {error}"))
            .hint("The request may have run, so check before you repeat it. See: swb logs"),
    )
}

fn unreadable(method: &str, error: &serde_json::Error) -> Error {
    ErrorKind::Internal
        .error(format!("cannot read the daemon's reply to {method}: {error}"))
        .hint("It may be of another release. To replace it, run: swb daemon restart")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::thread;

    use swb_protocol::{CallParams, ToolsCall};

    use super::*;

    /// Makes one call to a daemon that is played by `script`.
    fn call(script: fn(UnixListener), observer: &mut dyn Observer) -> Result<Json> {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("swb.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let daemon = thread::spawn(move || script(listener));
        let launch = || Err(ErrorKind::Unreachable.error("tests start no daemon"));
        let hello = InitializeParams::default();
        let mut client = Client { socket, launch, hello, connection: None, last_id: 0, dials: 0 };
        let arguments = Some(Json::from_text(r#"{"n":1.10}"#).unwrap());
        let params = CallParams { name: "a.b".into(), arguments, ..Default::default() };
        let result = client.observe::<ToolsCall>(&params, Some(observer));
        daemon.join().unwrap();
        result
    }

    fn accept_lines(listener: &UnixListener, count: usize) -> (UnixStream, Vec<String>) {
        let (stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().take(count).map(Result::unwrap).collect();
        (stream, lines)
    }

    fn answer_the_call(listener: UnixListener) {
        let (mut stream, lines) = accept_lines(&listener, 2);
        assert!(lines[0].contains(r#""method":"initialize""#));
        assert!(lines[1].ends_with(r#"{"name":"a.b","arguments":{"n":1.10},"progressToken":1}}"#));
        writeln!(stream, r#"{{"id":1,"result":{{"z":1.10}}}}"#).unwrap();
    }

    #[test]
    fn the_request_does_not_wait_for_the_handshake_and_keeps_its_digits() {
        assert_eq!(call(answer_the_call, &mut ()).unwrap().text(), r#"{"z":1.10}"#);
    }

    #[test]
    fn a_refused_handshake_is_the_error() {
        let script = |listener| {
            let error = Json::of(&ErrorKind::InvalidParams.error("bad cwd"));
            writeln!(accept_lines(&listener, 2).0, r#"{{"id":0,"error":{error}}}"#).unwrap();
        };
        assert_eq!(call(script, &mut ()).unwrap_err().message, "bad cwd");
    }

    #[test]
    fn a_request_that_was_read_is_never_sent_again() {
        let error = call(|listener| drop(accept_lines(&listener, 2)), &mut ()).unwrap_err();
        assert_eq!(error.kind, ErrorKind::OutcomeUnknown);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_request_that_was_not_read_goes_to_the_next_daemon() {
        let script = |listener: UnixListener| {
            io::Read::read_exact(&mut listener.accept().unwrap().0, &mut [0]).unwrap();
            answer_the_call(listener);
        };
        assert_eq!(call(script, &mut ()).unwrap().text(), r#"{"z":1.10}"#);
    }

    #[test]
    fn an_interrupt_withdraws_the_request() {
        struct Impatient;
        impl Observer for Impatient {
            fn tick(&mut self) -> ControlFlow<()> {
                ControlFlow::Break(())
            }
        }
        let script = |listener| {
            let (_, lines) = accept_lines(&listener, 3);
            assert!(lines[2].ends_with(r#""$/cancelRequest","params":{"id":1}}"#));
        };
        assert_eq!(call(script, &mut Impatient).unwrap_err().kind, ErrorKind::Cancelled);
    }
}
