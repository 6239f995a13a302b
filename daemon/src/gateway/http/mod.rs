//! The gateway over streamable HTTP, at `/mcp` and `/mcp/SERVER`. It listens only while the config
//! says so, and follows edits like everything else.

mod access;
mod endpoint;
mod events;
mod notices;
mod reply;
mod sessions;
mod view;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use swb_protocol::{Error, ErrorKind, HttpInfo, Result, backoff};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use self::endpoint::{Endpoint, HttpConnection};
pub use self::events::EventSender;
use super::Gateway;
use crate::blocking;
use crate::config::{self, Caller};
use crate::secret::Secret;
use crate::wire::ClientWriter;

/// A connection that shows no valid token in this time is closed.
const AUTH_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);

pub struct Listener {
    gateway: Arc<Gateway>,
    /// HTTP hosts bring no environment or workspace, so they get the daemon's.
    caller: Caller,
    token_file: PathBuf,
    state: Mutex<Option<Result<Listening>>>,
    /// Notified when it could not listen, for a reason that may pass.
    failed: Notify,
}

struct Listening {
    configured: SocketAddr,
    bound: SocketAddr,
    endpoint: Arc<Endpoint>,
    info: HttpInfo,
    _accepting: AbortOnDropHandle<()>,
}

impl Listener {
    pub fn new(gateway: Arc<Gateway>, caller: Caller, data: &Path) -> Self {
        Self {
            gateway,
            caller,
            token_file: data.join("http-token"),
            state: Mutex::default(),
            failed: Notify::new(),
        }
    }

    /// Starts, stops or moves the listener to match the config. A new token keeps the sessions.
    pub async fn reconcile(&self) {
        let mut wanted = self.gateway.settings.current().http(&self.caller);
        let is_well_configured = matches!(wanted, Some(Ok(_)));
        let mut token_file = None;
        if let Some(Ok(http @ config::Http { token: None, .. })) = &mut wanted {
            let file = token_file.insert(self.token_file.clone()).clone();
            let token =
                blocking::run(file.display().to_string(), move || generated_token(&file)).await;
            match token.flatten().or_else(|error| self.generated_token_in_use().ok_or(error)) {
                Ok(token) => http.token = Some(token),
                Err(error) => wanted = Some(Err(error)),
            }
        }
        let mut state = self.state.lock();
        let before = state.take();
        let earlier_fault = before.as_ref().and_then(|it| it.as_ref().err().cloned());
        *state = wanted.map(|wanted| self.listen(wanted?, token_file, before.and_then(Result::ok)));
        if let Some(Err(error)) = &*state {
            if earlier_fault.as_ref() != Some(error) {
                tracing::warn!("{}", error.message);
            }
            if is_well_configured {
                self.failed.notify_one();
            }
        }
    }

    /// Tries again while the port is taken or the token's file cannot be read. It never ends.
    pub async fn retry_while_down(&self) {
        let mut failures = 0;
        loop {
            self.failed.notified().await;
            tokio::time::sleep(backoff(FIRST_RETRY, SLOWEST_RETRY, failures)).await;
            self.reconcile().await;
            failures =
                if matches!(self.status(), Some(Err(_))) { failures.saturating_add(1) } else { 0 };
        }
    }

    fn generated_token_in_use(&self) -> Option<Secret> {
        let state = self.state.lock();
        let listening = state.as_ref()?.as_ref().ok().filter(|it| it.info.token_file.is_some())?;
        Some(listening.endpoint.token())
    }

    /// Where it listens, or why it cannot. `None` if it is not configured.
    pub fn status(&self) -> Option<Result<HttpInfo>> {
        let state = self.state.lock();
        Some(state.as_ref()?.as_ref().map(|listening| listening.info.clone()).map_err(Error::clone))
    }

    fn listen(
        &self,
        wanted: config::Http,
        token_file: Option<PathBuf>,
        running: Option<Listening>,
    ) -> Result<Listening> {
        let token = wanted.token.unwrap_or_else(Secret::random);
        // The config may now name the very port that was chosen for it.
        let fits =
            |running: &Listening| [running.configured, running.bound].contains(&wanted.listen);
        if let Some(mut running) = running.filter(fits) {
            running.endpoint.set_token(token);
            running.info.token_file = token_file;
            return Ok(running);
        }
        let (listener, address) = bind(wanted.listen).map_err(|error| {
            ErrorKind::Config
                .error(format!("cannot listen for HTTP on {}: {error}", wanted.listen))
                .hint("Free the port, or choose another in \"http\".")
        })?;
        let endpoint = Endpoint::new(Arc::clone(&self.gateway), self.caller.clone(), token);
        Ok(Listening {
            configured: wanted.listen,
            bound: address,
            info: HttpInfo { url: format!("http://{address}/mcp"), token_file },
            _accepting: AbortOnDropHandle::new(tokio::spawn(accept(
                listener,
                Arc::clone(&endpoint),
            ))),
            endpoint,
        })
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.endpoint.close();
    }
}

/// Kept in a file, so that hosts' configs stay valid across restarts.
fn generated_token(file: &Path) -> Result<Secret> {
    let kept = config::files::disk::read_text(file, 1 << 16)?.unwrap_or_default();
    if !kept.trim().is_empty() {
        return Ok(kept.trim().into());
    }
    let token = Secret::random();
    config::write_atomically(file, format!("{}\n", token.expose()).as_bytes()).map_err(
        |error| {
            ErrorKind::Config
                .error(format!("cannot save the HTTP token in {}: {error}", file.display()))
        },
    )?;
    Ok(token)
}

fn bind(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    Ok((TcpListener::from_std(listener)?, address))
}

async fn accept(listener: TcpListener, endpoint: Arc<Endpoint>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(stream, Arc::clone(&endpoint)))),
            // Usually there are no descriptors left, which passes as clients leave.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Serves a connection until the host leaves. Once the endpoint is closed, it takes no further
/// request, and the one that is running gets its reply.
async fn serve(mut stream: TcpStream, endpoint: Arc<Endpoint>) {
    let connection = HttpConnection::new(&endpoint);
    let _ = stream.set_nodelay(true);
    let (reader, writer) = stream.split();
    let stream = tokio::io::join(reader, ClientWriter::new(writer, &connection.reading));
    let service = service_fn(|request| {
        let connection = Arc::clone(&connection);
        async move { Ok::<_, Infallible>(connection.respond(request).await) }
    });
    let conversation = async {
        let mut http = pin!(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            _ = &mut http => return,
            () = blocking::rare(endpoint.closed.cancelled()) => http.as_mut().graceful_shutdown(),
        }
        let _ = http.await;
    };
    let stranger = async {
        tokio::time::sleep(AUTH_TIMEOUT).await;
        if connection.is_admitted() {
            std::future::pending::<()>().await;
        }
    };
    // A request that has come while the daemon was busy still counts.
    tokio::select! {
        biased;
        () = connection.reading.until_given_up() => {}
        () = conversation => {}
        () = stranger => {}
    }
}
