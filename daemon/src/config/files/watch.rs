//! Notices when the content at a path may have changed.
//!
//! Folders are watched rather than files, since editors save by renaming. So is the folder of
//! each link on the way to a file, and the nearest folder that exists above a missing one.
//! The file itself is watched too, for an edit through a hard link in some other folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::event::{AccessKind, AccessMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use swb_protocol::Error;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::sources::ClosedFiles;
use crate::config::invalid;

pub struct Watcher {
    backend: notify::Result<RecommendedWatcher>,
    watched: HashSet<PathBuf>,
    signal: Arc<ChangeSignal>,
}

#[derive(Default)]
pub struct ChangeSignal {
    /// The paths whose events matter. The database and the logs may share their folder.
    relevant: Mutex<HashSet<PathBuf>>,
    raised: Notify,
}

impl Watcher {
    pub fn new(signal: Arc<ChangeSignal>, closed: Arc<ClosedFiles>) -> Self {
        let receiver = signal.clone();
        let handler = move |event: notify::Result<Event>| {
            let relevant = receiver.relevant.lock();
            let matters = |event: Event| {
                let mut paths = event.paths.iter().filter(|path| relevant.contains(*path));
                if event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write)) {
                    for path in paths.clone() {
                        closed.note(path);
                    }
                }
                event.need_rescan() || paths.next().is_some()
            };
            if event.map_or(true, matters) {
                receiver.raise();
            }
        };
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default().with_event_kinds(kinds);
        Self { backend: RecommendedWatcher::new(handler, config), watched: HashSet::new(), signal }
    }

    /// Drops every watch, since a folder that was replaced looks the same by name.
    pub fn reset(&mut self) {
        for path in self.watched.drain() {
            // A watch ends by itself when its folder goes.
            let _ = self.backend.as_mut().map(|backend| backend.unwatch(&path));
        }
    }

    /// Watches these files and no others.
    pub fn watch<'a>(&mut self, files: impl Iterator<Item = &'a Path>) -> Result<(), Error> {
        let backend = self.backend.as_mut().map_err(|error| cannot_watch(error))?;
        let relevant: HashSet<PathBuf> = files.flat_map(paths_to_watch).collect();
        let is_file = |path: &&Path| fs::symlink_metadata(path).is_ok_and(|it| it.is_file());
        let files = relevant.iter().map(PathBuf::as_path).filter(is_file);
        let folders = relevant.iter().filter_map(|path| path.parent());
        let wanted: HashSet<PathBuf> = folders.chain(files).map(Path::to_owned).collect();
        *self.signal.relevant.lock() = relevant;
        for path in self.watched.extract_if(|path| !wanted.contains(path)) {
            let _ = backend.unwatch(&path);
        }
        let mut result = Ok(());
        for path in &wanted - &self.watched {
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
