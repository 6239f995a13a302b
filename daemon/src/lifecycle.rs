//! The daemon's start, its listening, and its stop.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use crate::config::files::disk;
use anyhow::{Context, bail};
use futures::{Stream, StreamExt};
use interprocess::local_socket::tokio::{Listener, prelude::*};
use parking_lot::Mutex;
use swb_protocol::{Places, READY, VERSION};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::{Caller, env_of};
use crate::daemon::Daemon;
use crate::logs::{Logs, spans};
use crate::ownership::{Ownership, Renewal};
use crate::{blocking, os, rpc};

const OWN_FILES: &str = "the folder of the daemon's socket";
/// How long clients get to read their last replies.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);

/// Runs the daemon until it is asked to stop. With `detach`, it parts from the client that started
/// it, and tells that client, on stdout, that it is ready or why it is not.
pub fn run(places: Places, detach: bool) -> ExitCode {
    let Err(error) = start(places, detach) else { return ExitCode::SUCCESS };
    let _ = match detach {
        true => writeln!(std::io::stdout(), "{error:#}"),
        false => writeln!(std::io::stderr(), "error: {error:#}"),
    };
    ExitCode::from(2)
}

fn start(places: Places, detach: bool) -> anyhow::Result<()> {
    let umask = swb_protocol::umask();
    if detach {
        os::detach().context("cannot detach from the client")?;
    }
    let Some(ownership) = Ownership::take(&places)? else {
        if !detach {
            bail!(
                "a daemon is already running on {}\nStop it with: swb daemon stop",
                places.socket.display()
            );
        }
        return Ok(announce()?);
    };
    os::prepare();
    let folders = ["", "logins", "backups"].map(|name| places.data.join(name));
    // Another machine may be in the middle of one.
    if !places.is_shared() {
        let folders = folders.iter().map(AsRef::as_ref).chain(places.config.parent());
        folders.for_each(disk::remove_unfinished_writes);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ownership = Arc::new(Mutex::new(ownership));
    runtime.block_on(serve(places, umask, &ownership, detach))?;
    runtime.shutdown_background();
    Ok(())
}

async fn serve(
    places: Places,
    umask: Option<u32>,
    ownership: &Arc<Mutex<Ownership>>,
    detach: bool,
) -> anyhow::Result<()> {
    let signalled = os::stop_signal()?;
    let rebind_requests = os::rebind_requests()?;
    let logs = Logs::open(&places.logs)?;
    spans::install(logs.clone(), std::env::var("SWB_LOG").ok().as_deref());
    let listener = ownership.lock().bind();
    let listener =
        listener.with_context(|| format!("cannot listen on {}", places.socket.display()))?;
    let env = std::env::vars_os()
        .filter_map(|(k, v)| Some((k.into_string().ok()?, v.into_string().ok()?)));
    let starter = Caller { env: Arc::new(env_of(env)), umask, ..Caller::default() };
    let daemon = Daemon::new(places, starter, logs).await?;
    let socket = daemon.places.socket.display();
    tracing::info!("swb {VERSION} is listening on {socket}, pid {}", std::process::id());
    match detach {
        // The client may have been interrupted. Others can still use us.
        true => drop(announce()),
        false => eprintln!("swb {VERSION} is listening on {socket}"),
    }

    blocking::enter_relay();
    let connections = TaskTracker::new();
    let closing = CancellationToken::new();
    let (rebound, listeners) = mpsc::channel(1);
    tokio::select! {
        () = accept(&daemon, listener, listeners, &connections, &closing) => {}
        () = stay_owner(&daemon, ownership, rebind_requests, rebound) => {}
        () = daemon.follow_config() => {}
        () = daemon.keep_clean() => {}
        () = daemon.tools.history.keep() => {}
        () = daemon.stop.cancelled() => {}
        () = signalled => {}
    }
    daemon.stop.cancel();
    let owner = Arc::clone(ownership);
    let _ = blocking::run(OWN_FILES, move || owner.lock().unbind()).await;
    daemon.registry.stop().await;
    daemon.gateway.save_tasks().await;
    daemon.logins.finish_renewals().await;
    daemon.tools.history.save();
    tracing::info!("stopped");
    let _ = tokio::join!(daemon.store.flush(), daemon.logs.flush());
    closing.cancel();
    connections.close();
    let _ = tokio::time::timeout(SHUTDOWN_GRACE, connections.wait()).await;
    Ok(())
}

/// Ends if another daemon has taken our place, once the running calls have finished.
async fn stay_owner(
    daemon: &Daemon,
    ownership: &Arc<Mutex<Ownership>>,
    mut rebind_requests: impl Stream<Item = ()> + Unpin,
    rebound: mpsc::Sender<Listener>,
) {
    let disturbed = Arc::clone(&ownership.lock().disturbed);
    loop {
        let owner = Arc::clone(ownership);
        match blocking::run(OWN_FILES, move || owner.lock().renew()).await {
            Ok(Ok(Renewal::Lost)) => break,
            Ok(Ok(Renewal::Rebound(listener))) => drop(rebound.send(listener).await),
            Ok(Err(error)) => tracing::warn!("cannot make the lock and the socket again: {error}"),
            Ok(Ok(Renewal::Kept)) | Err(_) => {}
        }
        tokio::select! {
            () = disturbed.settled() => {}
            _ = rebind_requests.next() => {}
        }
    }
    tracing::warn!("stopping, since {} is no longer ours", daemon.places.lock.display());
    daemon.tools.work.drain(daemon.registry.drain_timeout()).await;
}

async fn accept(
    daemon: &Arc<Daemon>,
    mut listener: Listener,
    mut rebound: mpsc::Receiver<Listener>,
    connections: &TaskTracker,
    closing: &CancellationToken,
) {
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(next) = rebound.recv() => {
                listener = next;
                continue;
            }
        };
        match accepted {
            Ok(stream) if os::socket::is_own(&stream) => {
                connections.spawn(rpc::serve(Arc::clone(daemon), stream, closing.clone()));
            }
            Ok(_) => tracing::warn!("refused a connection from another user"),
            // Usually there are no descriptors left, which passes as clients leave.
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

fn announce() -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{READY}")?;
    os::release_stdout()
}
