//! The daemon's start and stop. It holds a file lock for life, and only the lock's holder touches
//! the socket, so racing starts give one daemon and a stale socket heals itself.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use interprocess::local_socket::tokio::{Listener, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use swb_protocol::{Places, READY, VERSION};
use tokio::signal::unix::Signal;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::daemon::Daemon;
use crate::logs::{Logs, spans};
use crate::{blocking, os, rpc};

/// How long another daemon may hold the lock without answering, as it does while it starts or stops.
const HANDOVER: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(5);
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
    if detach {
        os::detach().context("cannot detach from the client")?;
    }
    places.create()?;
    let Some(_lock) = take_lock(&places)? else {
        if !detach {
            bail!(
                "a daemon is already running on {}\nStop it with: swb daemon stop",
                places.socket.display()
            );
        }
        return Ok(announce()?);
    };
    os::raise_descriptor_limit();
    os::return_large_allocations();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(serve(places, detach))?;
    runtime.shutdown_background();
    Ok(())
}

/// `None` means that another daemon has the lock and answers on the socket.
fn take_lock(places: &Places) -> anyhow::Result<Option<File>> {
    let path = places.lock.display();
    let lock = File::options().append(true).create(true).open(&places.lock);
    let lock = lock.with_context(|| format!("cannot open {path}"))?;
    let deadline = Instant::now() + HANDOVER;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => bail!("cannot lock {path}: {error}"),
            Err(TryLockError::WouldBlock) => {}
        }
        if std::os::unix::net::UnixStream::connect(&places.socket).is_ok() {
            return Ok(None);
        }
        let holder = fs::read_to_string(&places.lock).unwrap_or_default();
        if Instant::now() > deadline {
            bail!(
                "a daemon (pid {}) holds {path} but does not answer\nEnd that process and try again.",
                holder.trim()
            );
        }
        if let Ok(pid) = holder.trim().parse() {
            os::request_rebind(pid);
        }
        std::thread::sleep(RETRY);
    }
}

async fn serve(places: Places, detach: bool) -> anyhow::Result<()> {
    // It only helps an error message, so a full disk must not stop the start.
    let _ = fs::write(&places.lock, format!("{}\n", std::process::id()));
    let signalled = os::stop_signal()?;
    let rebind_requests = os::rebind_requests()?;
    let logs = Logs::open(&places.logs)?;
    spans::install(logs.clone(), std::env::var("SWB_LOG").ok().as_deref());
    let listener =
        bind(&places).with_context(|| format!("cannot listen on {}", places.socket.display()))?;
    let env = std::env::vars_os()
        .filter_map(|(k, v)| Some((k.into_string().ok()?, v.into_string().ok()?)));
    let daemon = Daemon::new(places, env.collect(), logs).await?;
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
    tokio::select! {
        () = accept(&daemon, listener, rebind_requests, &connections, &closing) => {}
        () = daemon.follow_config() => {}
        () = daemon.tools.history.keep() => {}
        () = daemon.stop.cancelled() => {}
        () = signalled => {}
    }
    let _ = fs::remove_file(&daemon.places.socket);
    daemon.registry.stop().await;
    daemon.tools.history.save();
    tracing::info!("stopped");
    let _ = tokio::join!(daemon.store.flush(), daemon.logs.flush());
    closing.cancel();
    connections.close();
    let _ = tokio::time::timeout(SHUTDOWN_GRACE, connections.wait()).await;
    Ok(())
}

fn bind(places: &Places) -> std::io::Result<Listener> {
    let _ = fs::remove_file(&places.socket);
    let name = places.socket.as_path().to_fs_name::<GenericFilePath>()?;
    let listener = ListenerOptions::new().name(name).reclaim_name(false).create_tokio()?;
    fs::set_permissions(&places.socket, Permissions::from_mode(0o600))?;
    Ok(listener)
}

async fn accept(
    daemon: &Arc<Daemon>,
    mut listener: Listener,
    mut rebind_requests: Signal,
    connections: &TaskTracker,
    closing: &CancellationToken,
) {
    loop {
        let Listener::UdSocket(socket) = &listener;
        let accepted = tokio::select! {
            accepted = socket.inner().accept() => accepted,
            // Someone found our lock but no socket, as happens when a cleaner has swept /tmp.
            _ = rebind_requests.recv() => {
                if !daemon.places.socket.exists() {
                    listener = daemon.places.create().and_then(|()| bind(&daemon.places)).unwrap_or(listener);
                }
                continue;
            }
        };
        match accepted {
            Ok((stream, _))
                if stream.peer_cred().is_ok_and(|peer| swb_protocol::is_own_user(peer.uid())) =>
            {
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
