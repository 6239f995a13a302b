//! Typed requests over one connection, one at a time.
//!
//! A request goes out again only when it is certain that no daemon read it.

use std::env;
use std::path::PathBuf;

use swb_protocol::{
    ErrorKind, Implementation, Initialize, InitializeParams, InitializeResult, Json, Message,
    Method, ProfileParams, ProfilesUse, Result,
};

use crate::connection::Connection;
use crate::dial::{self, AutoStart, Dialer};
use crate::observer::{NullObserver, Observer};
use crate::reply::{Ended, ask, await_reply, decode_error, unreadable};
use crate::upgrade;

const ATTEMPTS: usize = 3;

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
    /// The reply to the latest `initialize`.
    greeting: Option<InitializeResult>,
    /// Whether an observer has been told of that reply.
    is_announced: bool,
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

    /// A connection to a daemon of this release or a later one.
    fn dial(&mut self, observer: &mut dyn Observer) -> Result<Connection> {
        let mut may_replace = self.dialer.can_start();
        for _ in 0..ATTEMPTS {
            let mut connection = Connection::new(self.dialer.find_or_start()?);
            let dialled = match self.greet(&mut connection, observer) {
                Ok(daemon) if !upgrade::is_older(&daemon) => self.use_profile(connection, observer),
                Ok(daemon) if may_replace => {
                    may_replace = false;
                    upgrade::stop_if_idle(connection, &daemon, observer).and(Err(Ended::Unread))
                }
                Ok(daemon) => return Err(upgrade::refusal(&daemon, "no newer one was started")),
                Err(ended) => Err(ended),
            };
            match dialled {
                Ok(connection) => return Ok(connection),
                Err(Ended::Unread) => {}
                Err(Ended::Failed(error)) => return Err(error),
            }
        }
        Err(dial::keeps_hanging_up())
    }

    fn greet(
        &mut self,
        connection: &mut Connection,
        observer: &mut dyn Observer,
    ) -> Result<InitializeResult, Ended> {
        let greeting = ask::<Initialize>(connection, &self.hello, observer)?;
        self.is_announced = false;
        Ok(self.greeting.insert(greeting).clone())
    }

    fn use_profile(
        &self,
        mut connection: Connection,
        observer: &mut dyn Observer,
    ) -> Result<Connection, Ended> {
        if let Some(profile) = self.profile.clone() {
            ask::<ProfilesUse>(&mut connection, &ProfileParams { profile }, observer)?;
        }
        Ok(connection)
    }

    fn exchange(
        &mut self,
        method: &str,
        params: &Json,
        observer: &mut dyn Observer,
    ) -> Result<Json> {
        for _ in 0..ATTEMPTS {
            self.dials += u64::from(self.connection.is_none());
            let mut connection = self.connection.take().map_or_else(|| self.dial(observer), Ok)?;
            if let Some(greeting) = self.greeting.as_ref().filter(|_| !self.is_announced) {
                observer.connected(greeting.server_info.clone());
                self.is_announced = true;
            }
            let (method_name, params) = (method.to_owned(), Some(params.clone()));
            let request = Message::Request { id: self.last_id.into(), method: method_name, params };
            if connection.send(request).is_err() {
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
        client.connection = Some(client.dial(&mut NullObserver)?);
        Ok(client)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn hello(self, hello: InitializeParams) -> Self {
        Self { hello, ..self }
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
            greeting: None,
            is_announced: false,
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

    /// Connects if a daemon of any release is running, and says whether one is.
    pub(crate) fn attach(&mut self) -> Result<bool> {
        for _ in 0..ATTEMPTS {
            let Some(stream) = self.dialer.find()? else { return Ok(false) };
            let mut connection = Connection::new(stream);
            match self.greet(&mut connection, &mut NullObserver) {
                Ok(_) => self.connection = Some(connection),
                Err(Ended::Unread) => continue,
                Err(Ended::Failed(error)) => return Err(error),
            }
            return Ok(true);
        }
        Err(dial::keeps_hanging_up())
    }

    /// Stops the daemon that this client is connected to, once its running calls have finished.
    pub(crate) fn drain(self, observer: &mut dyn Observer) -> Result<()> {
        let Some((connection, daemon)) = self.connection.zip(self.greeting) else { return Ok(()) };
        match upgrade::stop_gently(connection, &daemon, observer) {
            Err(Ended::Failed(error)) => Err(error),
            _ => Ok(()),
        }
    }

    /// For a bridge, which goes on with bytes of its own.
    pub(crate) fn into_connection(self) -> Result<Connection> {
        self.connection.ok_or_else(dial::keeps_hanging_up)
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
        if let Some(connection) = self.connection.take() {
            connection.wait_until_closed();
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

    /// Answers the handshake as a daemon of this release.
    fn accept(listener: &UnixListener) -> UnixStream {
        let (mut stream, _) = listener.accept().unwrap();
        assert!(read_lines(&stream, 1)[0].contains(r#""method":"initialize""#));
        let info = format!(r#"{{"name":"swb","version":"{}"}}"#, env!("CARGO_PKG_VERSION"));
        let result = format!(r#"{{"protocolVersion":1,"serverInfo":{info},"capabilities":{{}}}}"#);
        writeln!(stream, r#"{{"id":0,"result":{result}}}"#).unwrap();
        stream
    }

    fn read_lines(stream: &UnixStream, count: usize) -> Vec<String> {
        BufReader::new(stream).lines().take(count).map(Result::unwrap).collect()
    }

    fn answer_the_call(listener: UnixListener) {
        let mut stream = accept(&listener);
        let request = read_lines(&stream, 1).remove(0);
        assert!(request.ends_with(r#"{"name":"a.b","arguments":{"n":1.10},"progressToken":1}}"#));
        writeln!(stream, r#"{{"id":1,"result":{{"z":1.10}}}}"#).unwrap();
    }

    #[test]
    fn a_request_and_its_reply_keep_their_digits() {
        assert_eq!(call(answer_the_call, &mut NullObserver).unwrap().text(), r#"{"z":1.10}"#);
    }

    #[test]
    fn a_refused_handshake_is_the_error() {
        let script = |listener: UnixListener| {
            let (mut stream, _) = listener.accept().unwrap();
            read_lines(&stream, 1);
            let error = Json::of(&ErrorKind::InvalidParams.error("bad cwd"));
            writeln!(stream, r#"{{"id":0,"error":{error}}}"#).unwrap();
        };
        assert_eq!(call(script, &mut NullObserver).unwrap_err().message, "bad cwd");
    }

    #[test]
    fn a_request_that_was_read_is_never_sent_again() {
        let error = call(|listener| drop(read_lines(&accept(&listener), 1)), &mut NullObserver)
            .unwrap_err();
        assert_eq!(error.kind, ErrorKind::OutcomeUnknown);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_request_that_was_not_read_goes_to_the_next_daemon() {
        let script = |listener: UnixListener| {
            std::io::Read::read_exact(&mut accept(&listener), &mut [0]).unwrap();
            answer_the_call(listener);
        };
        assert_eq!(call(script, &mut NullObserver).unwrap().text(), r#"{"z":1.10}"#);
    }

    #[test]
    fn an_interrupt_withdraws_the_request() {
        struct Impatient(bool);
        impl Observer for Impatient {
            fn connected(&mut self, _: Implementation) {
                self.0 = true;
            }

            fn tick(&mut self) -> ControlFlow<()> {
                if self.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            }
        }
        let script = |listener| {
            let lines = read_lines(&accept(&listener), 2);
            assert!(lines[1].ends_with(r#""$/cancelRequest","params":{"id":1}}"#));
        };
        assert_eq!(call(script, &mut Impatient(false)).unwrap_err().kind, ErrorKind::Cancelled);
    }
}
