//! Typed requests over one connection, one at a time.
//!
//! A request goes out again only when it is certain that no daemon read it.

use std::env;
use std::path::PathBuf;

use interprocess::local_socket::Stream;
use swb_protocol::{
    DaemonStatus, Empty, ErrorKind, Implementation, Initialize, InitializeParams, Json, Message,
    Method, ProfileParams, ProfilesUse, Result,
};

use crate::connection::Connection;
use crate::dial::{self, AutoStart, Dialer};
use crate::observer::{NullObserver, Observer};
use crate::older_daemon;
use crate::reply::{Ended, HANDSHAKE, await_reply, decode_error, unreadable};

const ATTEMPTS: usize = 3;
/// The id of a request that goes ahead of the caller's. `last_id` never gets this high.
const AHEAD: u64 = u32::MAX as u64 * 2;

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
    dialer: Dialer,
    hello: InitializeParams,
    profile: Option<String>,
    connection: Option<Connection>,
    last_id: u64,
    dials: u64,
}

/// The settings of a [`Client`] that [`Client::connect`] leaves at their defaults.
///
/// ```no_run
/// let client = swb_client::Client::builder("my-program")
///     .cwd("/src/shop")
///     .program("/opt/swb/bin/swb")
///     .elicitation(true)
///     .connect()?;
/// # Ok::<(), swb_protocol::Error>(())
/// ```
#[must_use]
pub struct ClientBuilder {
    home: Option<PathBuf>,
    auto_start: AutoStart,
    hello: InitializeParams,
    profile: Option<String>,
}

impl Client {
    /// Connects as `name`, with this process's folder and environment. If no daemon is running,
    /// the `swb` on the PATH is started as one.
    pub fn connect(name: &str) -> Result<Self> {
        Self::builder(name).connect()
    }

    /// Sets up a client that the daemon's status and history will show as `name`.
    pub fn builder(name: &str) -> ClientBuilder {
        ClientBuilder {
            home: None,
            auto_start: AutoStart::Program("swb".into()),
            hello: hello(name),
            profile: None,
        }
    }

    /// Sends a request and waits for its reply. Any question that it raises is refused.
    ///
    /// If the connection breaks meanwhile, the error is [`ErrorKind::OutcomeUnknown`] and the next
    /// request connects again.
    pub fn request<M: Method>(&mut self, params: &M::Params) -> Result<M::Result> {
        self.run::<M>(params, None)
    }

    /// As [`Client::request`], with an [`Observer`] that is given the request's progress and
    /// questions, and can cancel it.
    pub fn request_with<M: Method>(
        &mut self,
        params: &M::Params,
        observer: &mut dyn Observer,
    ) -> Result<M::Result> {
        self.run::<M>(params, Some(observer))
    }

    /// Progress is asked for only if there is an observer to take it.
    fn run<M: Method>(
        &mut self,
        params: &M::Params,
        observer: Option<&mut dyn Observer>,
    ) -> Result<M::Result> {
        self.last_id += 1;
        let params = encode(params, observer.is_some().then_some(self.last_id))?;
        let result = self.exchange(M::NAME, &params, observer.unwrap_or(&mut NullObserver))?;
        result.parse().map_err(|error| unreadable(M::NAME, &error))
    }

    fn dial(&self) -> Result<Connection> {
        let mut connection = self.introduce(self.dialer.find_or_start()?);
        let Some(profile) = self.profile.clone() else { return Ok(connection) };
        // Its reply is awaited, or a daemon that has no profiles would run the next request anyway.
        ask_ahead::<ProfilesUse>(&mut connection, &ProfileParams { profile }, &mut NullObserver)?;
        Ok(connection)
    }

    /// The handshake travels with the first request, which saves a round trip.
    fn introduce(&self, stream: Stream) -> Connection {
        let has_sandbox = !self.dialer.may_be_older(&stream);
        let mut connection = Connection::new(stream);
        connection.has_sandbox = has_sandbox;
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
            vet(&mut connection, method, params, observer)?;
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
        Err(dial::keeps_hanging_up())
    }
}

impl ClientBuilder {
    /// Uses the daemon of this folder, as `SWB_HOME` does, whatever that variable says.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self
    }

    /// The `swb` to start if no daemon is running. The default is the one on the PATH.
    pub fn program(self, program: impl Into<PathBuf>) -> Self {
        self.auto_start(AutoStart::Program(program.into()))
    }

    /// The absolute path of the folder to work in, which decides the project. The default is
    /// this process's.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.hello.cwd = Some(folder.into());
        self
    }

    /// Limits the client to the tools of this key of `profiles` in the config.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profile = Some(name.into());
        self
    }

    /// Sends the client's requests to the instances that are kept under this name.
    pub fn session(mut self, name: impl Into<String>) -> Self {
        self.hello.session = Some(name.into());
        self
    }

    /// Whether a model's tool calls that need approval go to [`Observer::approve`]. By default
    /// the daemon refuses them without asking.
    pub fn approvals(mut self, answers: bool) -> Self {
        self.hello.capabilities.approvals = answers;
        self
    }

    /// Whether a server's questions go to [`Observer::elicit`]. By default the daemon declines
    /// them without asking.
    pub fn elicitation(mut self, answers: bool) -> Self {
        self.hello.capabilities.elicitation = answers;
        self
    }

    /// Connects, and starts the daemon if none is running.
    pub fn connect(self) -> Result<Client> {
        let mut client = self.build()?;
        client.connection = Some(client.dial()?);
        Ok(client)
    }

    pub(crate) fn auto_start(self, auto_start: AutoStart) -> Self {
        Self { auto_start, ..self }
    }

    /// A client that connects with its first request.
    pub(crate) fn build(self) -> Result<Client> {
        if let Some(cwd) = self.hello.cwd.as_ref().filter(|cwd| cwd.to_str().is_none()) {
            return Err(ErrorKind::InvalidParams
                .error(format!("the folder {cwd:?} has a name that is not UTF-8"))
                .hint("Rename it, or work in another folder."));
        }
        let dialer = Dialer::new(self.home, self.auto_start)?;
        Ok(Client {
            dialer,
            hello: self.hello,
            profile: self.profile,
            connection: None,
            last_id: 0,
            dials: 0,
        })
    }
}

/// What only the command line needs.
#[cfg(feature = "cli")]
impl Client {
    /// Changes when a request has had to connect, which ends what belonged to the last connection.
    pub(crate) fn dials(&self) -> u64 {
        self.dials
    }

    /// For a bridge, which sends its own bytes: fails if the daemon would ignore a `sandbox` or a
    /// `pin` that this request depends on.
    pub(crate) fn vet(&mut self, method: &str, params: &Json) -> Result<()> {
        vet(&mut self.dial()?, method, params, &mut NullObserver)
    }

    /// Connects if a daemon is running, and says whether one is.
    pub(crate) fn attach(&mut self) -> Result<bool> {
        let Some(stream) = self.dialer.find()? else { return Ok(false) };
        let mut connection = self.introduce(stream);
        if !connection.responds_within(dial::GREETING_TIMEOUT) {
            return Err(connection.not_answering());
        }
        self.connection = Some(connection);
        Ok(true)
    }

    /// Waits for the next event. `None` means that the connection, and its subscriptions, are gone.
    pub(crate) fn next_event(&mut self) -> Option<swb_protocol::Event> {
        use swb_protocol::{Event, EventReport, Notification};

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
}

/// Introduces this process as `name`, with its folder and environment.
pub(crate) fn hello(name: &str) -> InitializeParams {
    let env = env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
    InitializeParams {
        client_info: Some(Implementation { name: name.to_owned(), version: None }),
        cwd: env::current_dir().ok().filter(|cwd| cwd.to_str().is_some()),
        env: Some(env.collect()),
        umask: swb_protocol::umask(),
        ..Default::default()
    }
}

/// Fails if the daemon would ignore a `sandbox` or a `pin` that this request depends on.
fn vet(
    connection: &mut Connection,
    method: &str,
    params: &Json,
    observer: &mut dyn Observer,
) -> Result<()> {
    if connection.has_sandbox || !older_daemon::is_at_risk(method) {
        return Ok(());
    }
    let status = ask_ahead::<DaemonStatus>(connection, &Empty {}, observer)?;
    // The handshake's reply has been read by now, and may have settled it.
    if connection.has_sandbox { Ok(()) } else { older_daemon::check(&status, method, params) }
}

/// Makes a request that has no effect of its own, before the caller's is sent.
fn ask_ahead<M: Method>(
    connection: &mut Connection,
    params: &M::Params,
    observer: &mut dyn Observer,
) -> Result<M::Result> {
    connection
        .send(request(AHEAD, M::NAME, Json::of(params)))
        .map_err(|_| dial::keeps_hanging_up())?;
    match await_reply(connection, AHEAD, observer) {
        Ok(Ok(result)) => result.parse().map_err(|error| unreadable(M::NAME, &error)),
        Ok(Err(error)) => Err(decode_error(M::NAME, &error)),
        Err(Ended::Failed(error)) if error.kind != ErrorKind::OutcomeUnknown => Err(error),
        Err(_) => Err(dial::keeps_hanging_up()),
    }
}

fn request(id: u64, method: &str, params: Json) -> Message {
    Message::Request { id: id.into(), method: method.to_owned(), params: Some(params) }
}

fn encode(params: &impl serde::Serialize, token: Option<u64>) -> Result<Json> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct WithProgressToken<P> {
        #[serde(flatten)]
        params: P,
        #[serde(skip_serializing_if = "Option::is_none")]
        progress_token: Option<u64>,
    }
    serde_json::to_string(&WithProgressToken { params, progress_token: token })
        .and_then(Json::from_text)
        .map_err(|error| ErrorKind::InvalidParams.error(format!("cannot encode params: {error}")))
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::ops::ControlFlow;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::thread;

    use swb_protocol::{CallParams, Places, ToolsCall};

    use super::*;

    /// Makes one call to a daemon that is played by `script`.
    fn call(script: fn(UnixListener), observer: &mut dyn Observer) -> Result<Json> {
        let folder = tempfile::tempdir().unwrap();
        let socket = Places::within(folder.path()).socket;
        let listener = UnixListener::bind(socket).unwrap();
        let daemon = thread::spawn(move || script(listener));
        let builder = Client::builder("test").home(folder.path());
        let mut client = builder.program(folder.path().join("no-daemon")).build().unwrap();
        let arguments = Some(Json::from_text(r#"{"n":1.10}"#).unwrap());
        let params = CallParams { name: "a.b".into(), arguments, ..Default::default() };
        let result = client.request_with::<ToolsCall>(&params, observer);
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
        assert_eq!(call(answer_the_call, &mut NullObserver).unwrap().text(), r#"{"z":1.10}"#);
    }

    #[test]
    fn a_refused_handshake_is_the_error() {
        let script = |listener| {
            let error = Json::of(&ErrorKind::InvalidParams.error("bad cwd"));
            writeln!(accept_lines(&listener, 2).0, r#"{{"id":0,"error":{error}}}"#).unwrap();
        };
        assert_eq!(call(script, &mut NullObserver).unwrap_err().message, "bad cwd");
    }

    #[test]
    fn a_request_that_was_read_is_never_sent_again() {
        let error =
            call(|listener| drop(accept_lines(&listener, 2)), &mut NullObserver).unwrap_err();
        assert_eq!(error.kind, ErrorKind::OutcomeUnknown);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_request_that_was_not_read_goes_to_the_next_daemon() {
        let script = |listener: UnixListener| {
            std::io::Read::read_exact(&mut listener.accept().unwrap().0, &mut [0]).unwrap();
            answer_the_call(listener);
        };
        assert_eq!(call(script, &mut NullObserver).unwrap().text(), r#"{"z":1.10}"#);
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
