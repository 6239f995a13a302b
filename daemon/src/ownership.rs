//! What makes a process the daemon: a file lock that it holds for life, and the socket that only
//! the lock's holder touches. So racing starts give one daemon, and a stale socket heals itself.
//!
//! Either file may be deleted. The daemon then makes it again, or gives way to one that was quicker.

#![allow(clippy::disallowed_methods, reason = "it runs before the relay starts, or on a worker")]

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use file_id::{FileId, get_file_id};
use interprocess::local_socket::prelude::*;
use interprocess::local_socket::tokio::Listener;
use interprocess::local_socket::{GenericFilePath, Stream};
use swb_protocol::Places;

use crate::config::files::watch::{ChangeSignal, WatchList, Watcher};
use crate::os;

/// How long another daemon may hold the lock without answering, as it does while it starts or stops.
const HANDOVER: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(5);

pub struct Ownership {
    /// Raised when the lock or the socket may have gone.
    pub disturbed: Arc<ChangeSignal>,
    places: Places,
    _lock: File,
    lock_id: Option<FileId>,
    socket_id: Option<FileId>,
    watcher: Watcher,
    watched: Arc<WatchList>,
}

pub enum Renewal {
    Kept,
    /// The socket was made again.
    Rebound(Listener),
    /// Another daemon has the lock, or the folder around ours is gone.
    Lost,
}

impl Ownership {
    /// `None` means that another daemon has the lock and answers on the socket.
    pub fn take(places: &Places) -> anyhow::Result<Option<Self>> {
        places.create()?;
        let path = places.lock.display();
        let deadline = Instant::now() + HANDOVER;
        loop {
            if let Some(lock) = try_lock(places).with_context(|| format!("cannot lock {path}"))? {
                let disturbed = Arc::new(ChangeSignal::default());
                return Ok(Some(Self {
                    watcher: Watcher::new(Arc::clone(&disturbed), Arc::default()),
                    disturbed,
                    places: places.clone(),
                    _lock: lock,
                    lock_id: id(&places.lock),
                    socket_id: None,
                    watched: Arc::default(),
                }));
            }
            if places
                .socket
                .as_path()
                .to_fs_name::<GenericFilePath>()
                .and_then(Stream::connect)
                .is_ok()
            {
                return Ok(None);
            }
            // On Windows a locked file cannot be read.
            let holder = fs::read_to_string(&places.lock).unwrap_or("unknown".into());
            if Instant::now() > deadline {
                let pid = holder.trim();
                bail!(
                    "a daemon (pid {pid}) holds {path} but does not answer\n\
                     End that process and try again."
                );
            }
            if let Ok(pid) = holder.trim().parse() {
                os::request_rebind(pid);
            }
            std::thread::sleep(RETRY);
        }
    }

    pub fn bind(&mut self) -> io::Result<Listener> {
        let listener = os::socket::listen(&self.places.socket)?;
        self.socket_id = self.present_socket();
        Ok(listener)
    }

    /// Makes again what has gone, and watches for the next time.
    pub fn renew(&mut self) -> io::Result<Renewal> {
        let standing = self.restore();
        self.watched.set(self.places.socket_file().into_iter().chain([&*self.places.lock]));
        // With no watch, a client that finds the lock but no socket still asks for a new one.
        let _ = self.watcher.watch(&self.watched);
        standing
    }

    /// Removes the socket, unless it is another daemon's by now.
    pub fn unbind(&self) {
        if self.present_socket() == self.socket_id {
            let _ = self.places.socket_file().map(fs::remove_file);
        }
    }

    fn present_socket(&self) -> Option<FileId> {
        self.places.socket_file().and_then(id)
    }

    fn restore(&mut self) -> io::Result<Renewal> {
        if id(&self.places.lock) != self.lock_id {
            if !self.places.lock.ancestors().nth(2).is_none_or(Path::exists) {
                return Ok(Renewal::Lost);
            }
            self.places.create()?;
            let Some(lock) = try_lock(&self.places)? else { return Ok(Renewal::Lost) };
            self._lock = lock;
            self.lock_id = id(&self.places.lock);
        }
        if self.present_socket() == self.socket_id {
            return Ok(Renewal::Kept);
        }
        self.places.create()?;
        self.bind().map(Renewal::Rebound)
    }
}

fn try_lock(places: &Places) -> io::Result<Option<File>> {
    let lock = File::options().write(true).create(true).truncate(false).open(&places.lock)?;
    match lock.try_lock() {
        Ok(()) => {
            // It only helps an error message, so a full disk must not stop the start.
            let _ = lock.set_len(0).and_then(|()| writeln!(&lock, "{}", std::process::id()));
            Ok(Some(lock))
        }
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn id(path: &Path) -> Option<FileId> {
    get_file_id(path).ok()
}
