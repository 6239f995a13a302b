//! Notices when the content at a path may have changed.
//!
//! Folders are watched rather than files, since editors save by renaming. So is the folder of
//! each link on the way to a file, and the nearest folder that exists above a missing one.
//! The file itself is watched too, for an edit through a hard link in some other folder.

#![allow(clippy::disallowed_methods, reason = "watches are set on a worker")]

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use swb_protocol::Error;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::sources::ClosedFiles;
use crate::config::invalid;

/// Watches the files of some lists, each for as long as it lives.
pub struct Watcher {
    /// Started on first use, since it costs a thread.
    backend: Option<RecommendedWatcher>,
    lists: Vec<Weak<WatchList>>,
    watched: HashSet<PathBuf>,
    /// The paths whose events matter. The database and the logs may share their folder.
    relevant: Arc<Mutex<HashSet<PathBuf>>>,
    signal: Arc<ChangeSignal>,
    closed: Arc<ClosedFiles>,
}

/// What must be watched for one set of files.
#[derive(Default)]
pub struct WatchList(Mutex<Paths>);

#[derive(Clone, Default)]
struct Paths {
    relevant: HashSet<PathBuf>,
    wanted: HashSet<PathBuf>,
}

#[derive(Default)]
pub struct ChangeSignal {
    raised: Notify,
}

impl WatchList {
    pub fn set<'a>(&self, files: impl Iterator<Item = &'a Path>) {
        let relevant: HashSet<PathBuf> = files.flat_map(paths_to_watch).collect();
        let is_file = |path: &&Path| fs::symlink_metadata(path).is_ok_and(|it| it.is_file());
        let files = relevant.iter().map(PathBuf::as_path).filter(is_file);
        let folders = relevant.iter().filter_map(|path| path.parent());
        let wanted = folders.chain(files).map(Path::to_owned).collect();
        *self.0.lock() = Paths { relevant, wanted };
    }
}

impl Watcher {
    pub fn new(signal: Arc<ChangeSignal>, closed: Arc<ClosedFiles>) -> Self {
        Self {
            backend: None,
            lists: Vec::new(),
            watched: HashSet::new(),
            relevant: Arc::default(),
            signal,
            closed,
        }
    }

    /// Watches this list's paths anew, since a folder that was replaced looks the same by name. It
    /// touches no path of another list, whose mount may hang.
    pub fn watch(&mut self, list: &Arc<WatchList>) -> Result<(), Error> {
        self.lists.retain(|known| known.as_ptr() != Arc::as_ptr(list));
        self.lists.push(Arc::downgrade(list));
        self.prune();
        let backend = match &mut self.backend {
            Some(backend) => backend,
            None => self.backend.insert(self.start().map_err(|error| cannot_watch(&error))?),
        };
        let wanted = list.0.lock().wanted.clone();
        let mut result = Ok(());
        for path in wanted {
            if self.watched.remove(&path) {
                let _ = backend.unwatch(&path);
            }
            match backend.watch(&path, RecursiveMode::NonRecursive) {
                Ok(()) => {
                    self.watched.insert(path);
                }
                Err(_) if !path.exists() => self.signal.raise(),
                // A folder above ours may be closed to listing.
                Err(_) if fs::read_dir(&path).is_err() => {}
                Err(error) => result = Err(cannot_watch(&error)),
            }
        }
        result
    }

    /// Stops watching what no list wants any more.
    pub fn prune(&mut self) {
        self.lists.retain(|list| list.strong_count() > 0);
        let mut all = Paths::default();
        for list in self.lists.iter().filter_map(Weak::upgrade) {
            let paths = list.0.lock().clone();
            all.relevant.extend(paths.relevant);
            all.wanted.extend(paths.wanted);
        }
        *self.relevant.lock() = all.relevant;
        for path in self.watched.extract_if(|path| !all.wanted.contains(path)) {
            // A watch ends by itself when its folder goes.
            let _ = self.backend.as_mut().map(|backend| backend.unwatch(&path));
        }
    }

    fn start(&self) -> notify::Result<RecommendedWatcher> {
        let relevant = Arc::clone(&self.relevant);
        let signal = Arc::clone(&self.signal);
        let closed = Arc::clone(&self.closed);
        let handler = move |event: notify::Result<Event>| {
            let Ok(mut event) = event else { return signal.raise() };
            event.paths.retain(|path| relevant.lock().contains(path));
            if event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write)) {
                for path in &event.paths {
                    closed.note(path);
                }
            }
            if event.need_rescan() || !event.paths.is_empty() {
                signal.raise();
            }
        };
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(kinds))
    }
}

impl ChangeSignal {
    pub fn raise(&self) {
        self.raised.notify_one();
    }

    /// Waits for an event and then for quiet. If it is cancelled, the event is not lost.
    pub async fn settled(&self) {
        const QUIET: Duration = Duration::from_millis(50);
        // A program that writes its file without pause must not hold up other edits.
        const LONGEST: Duration = Duration::from_millis(200);

        struct RaiseOnDrop<'a>(Option<&'a ChangeSignal>);
        impl Drop for RaiseOnDrop<'_> {
            fn drop(&mut self) {
                if let Some(signal) = self.0 {
                    signal.raise();
                }
            }
        }

        self.raised.notified().await;
        let mut raise_on_drop = RaiseOnDrop(Some(self));
        let start = Instant::now();
        while start.elapsed() < LONGEST && timeout(QUIET, self.raised.notified()).await.is_ok() {}
        raise_on_drop.0.take();
    }
}

fn cannot_watch(error: &notify::Error) -> Error {
    invalid(format!("cannot watch the config files: {error}"))
        .hint("After an edit, run: swb reload")
}

/// Each link on the way to `file`, the place where the way ends, and that place's folder.
fn paths_to_watch(file: &Path) -> Vec<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut points = Vec::new();
    let mut reached = PathBuf::new();
    let mut ahead = file.to_owned();
    loop {
        let mut components = ahead.components();
        let Some(component) = components.next() else { break };
        let mut rest = components.as_path().to_owned();
        match component {
            Component::ParentDir => {
                reached.pop();
            }
            Component::CurDir => {}
            component => reached.push(component),
        }
        match fs::read_link(&reached) {
            Ok(target) if points.len() < MOST_LINKS => {
                points.push(reached.clone());
                reached.pop();
                rest = target.join(rest);
            }
            _ if !reached.is_dir() => break,
            _ => {}
        }
        ahead = rest;
    }
    // A deleted folder reports nothing itself while a server has it as its working folder.
    points.extend(reached.parent().map(Path::to_owned));
    points.push(reached);
    points
}
