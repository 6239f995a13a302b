//! Starts and stops one connection to a server. However its start ends, even by being dropped,
//! [`Upstream::close`] leaves nothing behind.

use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Object, Result};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Session;
use super::handshake::{HandshakeMode, perform};
use super::link::Http;
use super::link::RootsHandler;
use super::link::{Link, NoticeHandler, Transport};
use super::{revision, stdio};
use crate::auth::Logins;
use crate::config::{Env, Launch, RemoteTransport, Target, Timeouts};
use crate::logs::{Logs, ServerLog};
use crate::net::Network;
use crate::process::{Exit, Spawned, Spawner};
use crate::wire::{Outbox, Reader};
use crate::{blocking, sandbox};

/// All that one start needs.
pub struct StartOptions<'a> {
    pub server: &'a str,
    pub launch: &'a Arc<Launch>,
    /// The environment of the caller that asked for the start.
    pub env: &'a Arc<Env>,
    /// What that caller has declared of extensions, if it is a host that sees this server alone.
    pub host_extensions: Object,
    /// The revision that the server spoke last time.
    pub remembered: Option<&'a str>,
    pub timeouts: Timeouts,
    pub spawner: &'a Arc<Spawner>,
    pub network: &'a Network,
    pub logins: &'a Logins,
    pub logs: &'a Logs,
    pub on_notice: NoticeHandler,
    pub on_roots: RootsHandler,
}

#[derive(Default)]
pub struct Upstream {
    link: Option<Arc<Link>>,
    /// A spawn that is under way. It is kept here, so that one whose start was dropped is stopped too.
    spawning: Option<JoinHandle<Result<Spawned>>>,
    process: Option<(u32, JoinHandle<()>)>,
    /// Reads the stream of an HTTP+SSE server.
    stream: Option<AbortOnDropHandle<()>>,
}

impl Upstream {
    /// `spawned` is told the id of each process that is started on the way.
    pub async fn open(
        &mut self,
        options: &StartOptions<'_>,
        spawned: impl Fn(u32),
    ) -> Result<Session> {
        let deadline = sleep(options.timeouts.start).deadline();
        let error = tokio::select! {
            biased;
            outcome = self.find_transport(options, spawned) => match outcome {
                Ok(session) => return Ok(session),
                Err(error) => Some(error),
            },
            () = blocking::expiry(deadline) => None,
        };
        let mut error = self.explain(options, error).await;
        // The status, the cache, the log and each host get a failed start from here.
        let StartOptions { logs, server, launch, env, .. } = *options;
        let log = ServerLog::new(logs, server, launch, launch.secrets_with(env));
        error.message = log.redact(&error.message);
        error.hint = error.hint.map(|hint| log.redact(&hint));
        Err(error)
    }

    /// Ends the session, and waits until its processes are gone. `ending` follows the server's name.
    pub async fn close(&mut self, ending: &str) {
        if let Some(link) = self.link.take() {
            let expired = link.is_closed();
            match &link.transport {
                // Requests on a session that the server forgot each get their own refusal.
                Transport::Http(http) if expired && !http.is_sse() => {}
                Transport::Http(http) => {
                    link.close(ending.to_owned());
                    http.end().await;
                }
                Transport::Stdio(_) => link.close(ending.to_owned()),
            }
        }
        self.stream = None;
        if let Some(spawning) = self.spawning.take()
            && let Ok(Ok((process, stdin, _stdout))) = spawning.await
        {
            drop(stdin);
            process.stop().await;
        }
        if let Some((_, task)) = &mut self.process {
            let _ = task.await;
            self.process = None;
        }
    }

    /// A url with no type is tried as streamable HTTP, and as HTTP+SSE if it turns that away.
    async fn find_transport(
        &mut self,
        options: &StartOptions<'_>,
        spawned: impl Fn(u32),
    ) -> Result<Session> {
        let Target::Remote(remote) = &options.launch.target else {
            let StartOptions { server, launch, env, spawner, logs, .. } = *options;
            spawner.wait_for_orphans().await;
            let log = ServerLog::new(logs, server, launch, launch.secrets_with(env));
            Box::pin(Arc::clone(spawner).fetch(
                server.into(),
                Arc::clone(launch),
                Arc::clone(env),
                log,
            ))
            .await?;
            return self.negotiate(options, spawned).await;
        };
        if remote.transport == Some(RemoteTransport::Sse) {
            return self.open_sse(options).await;
        }
        match self.negotiate(options, spawned).await {
            Err(first)
                if remote.transport.is_none()
                    && matches!(first.kind, ErrorKind::ServerError | ErrorKind::OutcomeUnknown) =>
            {
                let outcome = self.open_sse(options).await;
                // Until it names an endpoint, there is no sign that HTTP+SSE was meant.
                outcome.map_err(|second| {
                    if self.stream.is_some() || second.kind != ErrorKind::ServerError {
                        second
                    } else {
                        first
                    }
                })
            }
            outcome => outcome,
        }
    }

    async fn open_sse(&mut self, options: &StartOptions<'_>) -> Result<Session> {
        let link = self.connect(options).await?;
        if let Transport::Http(http) = &link.transport {
            self.stream = Some(http.open_sse(&link).await?);
        }
        let opening =
            HandshakeMode::As(options.launch.protocol.as_deref().unwrap_or(revision::legacy()));
        let handshake = perform(&link, opening).await?;
        Ok(Session::new(link, handshake, options.timeouts.call))
    }

    async fn negotiate(
        &mut self,
        options: &StartOptions<'_>,
        spawned: impl Fn(u32),
    ) -> Result<Session> {
        let openings = match (options.launch.protocol.as_deref(), options.remembered) {
            (Some(fixed), _) => vec![HandshakeMode::As(fixed)],
            // A server that died on the probe must not see it twice.
            (None, Some(known)) if !revision::is_modern(known) => {
                vec![HandshakeMode::As(revision::legacy()), HandshakeMode::Probe]
            }
            (None, _) => vec![HandshakeMode::Probe, HandshakeMode::As(revision::legacy())],
        };
        let mut openings = openings.into_iter().peekable();
        while let Some(opening) = openings.next() {
            let link = self.connect(options).await?;
            if let Some((pid, _)) = &self.process {
                spawned(*pid);
            }
            let error = match perform(&link, opening).await {
                Ok(handshake) => return Ok(Session::new(link, handshake, options.timeouts.call)),
                Err(error) => error,
            };
            // The other opening is worth a try if the probe may have upset a process, or if a
            // server that used to take `initialize` now refuses it.
            let again = match opening {
                HandshakeMode::Probe => self.process.is_some(),
                HandshakeMode::As(_) => error.kind == ErrorKind::ServerError,
            };
            if !again || openings.peek().is_none() {
                return Err(error);
            }
            self.close("was restarted to try another revision").await;
        }
        unreachable!("the last opening returns")
    }

    async fn connect(&mut self, options: &StartOptions<'_>) -> Result<Arc<Link>> {
        let StartOptions { server, launch, .. } = options;
        let server_log =
            ServerLog::new(options.logs, server, launch, launch.secrets_with(options.env));
        let link = |transport| Link::new(options, transport, server_log.clone());
        let link = match &launch.target {
            Target::Remote(remote) => {
                let http = Http::new(options, remote, server_log.clone()).await?;
                link(Transport::Http(Box::new(http)))
            }
            _ => {
                let spawn = Arc::clone(options.spawner).spawn(
                    (*server).to_owned(),
                    Arc::clone(launch),
                    Arc::clone(options.env),
                    Arc::clone(&server_log),
                );
                let spawned = self.spawning.insert(tokio::spawn(spawn)).await;
                self.spawning = None;
                let (process, stdin, stdout) =
                    spawned.map_err(|error| ErrorKind::Internal.error(error.to_string()))??;
                let link = link(Transport::Stdio(Outbox::new(Reader::Server)));
                if let Some(denials) = &process.denials {
                    link.denials.get_or_init(|| Arc::downgrade(denials));
                }
                let pid = process.pid();
                self.process =
                    Some((pid, tokio::spawn(stdio::run(link.clone(), process, stdin, stdout))));
                link
            }
        };
        Ok(Arc::clone(self.link.insert(link)))
    }

    /// The error for a start that failed or, with no `error`, took too long. No call has been sent.
    async fn explain(&self, options: &StartOptions<'_>, error: Option<Error>) -> Error {
        let Some(link) = &self.link else {
            return error.unwrap_or_else(|| {
                ErrorKind::Unreachable.error(format!(
                    "server {:?} was not started within its startTimeout",
                    options.server
                ))
            });
        };
        let tail = link.server_log.tail();
        let mut error = match (error, &options.launch.target, &link.transport) {
            (Some(error), ..) if error.kind == ErrorKind::NeedsLogin => return error,
            (None, ..) => {
                let limit = humantime::format_duration(options.timeouts.start);
                let what =
                    format!("did not answer within {limit} of its start (startTimeout){tail}");
                link.error(ErrorKind::Unreachable, &what)
            }
            (Some(_), Target::Program(program), _) if link.is_closed() => {
                let ending = match link.exit.get() {
                    Some(Exit::Status(code)) => format!("exited at start (status {code})"),
                    _ => link.closed().await,
                };
                let cwd = program.cwd.display();
                let error = link.error(ErrorKind::Unreachable, &format!("{ending} in {cwd}{tail}"));
                sandbox::with_remedy(error)
            }
            (Some(error), _, Transport::Http(http)) if error.kind != ErrorKind::Unreachable => {
                error.hint(http.diagnose().await)
            }
            (Some(error), ..) => error,
        };
        error.kind = ErrorKind::Unreachable;
        error.upstream = None;
        error
    }
}
