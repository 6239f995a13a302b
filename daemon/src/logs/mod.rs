//! The daemon's log and one for each server. A thread does the writing, so nothing waits for the
//! disk, and each log is at most two files of a fixed size. Each has a queue of its own, so a
//! flood loses only its own lines.

#![allow(clippy::disallowed_methods, reason = "files are used on the writer's thread")]

mod accounts;
mod server_log;
pub mod spans;

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::mpsc;

pub use self::accounts::Audience;
pub use self::server_log::{ServerLog, Tracer};
use crate::clutter;
use crate::worker::Worker;

const ROTATE_AT: u64 = 2 * 1024 * 1024;
/// A log whose writing is this far behind loses its next entries.
const QUEUED_BYTES: usize = 512 * 1024;
/// A follower that is this many writes behind misses the next ones.
const QUEUED_WRITES: usize = 64;
const LONGEST_FILE_NAME: usize = 200;

#[derive(Clone)]
pub struct Logs {
    folder: Arc<Path>,
    writer: Worker<Followers>,
    unwritten: Arc<Mutex<HashMap<PathBuf, Unwritten>>>,
    tracers: Arc<Mutex<Vec<Weak<Tracer>>>>,
}

#[derive(Default)]
pub struct Tail {
    pub lines: Vec<String>,
    /// How many lines of other accounts were passed over.
    pub withheld: usize,
}

#[derive(Default)]
struct Unwritten {
    bytes: Vec<u8>,
    dropped: usize,
}

/// Who is sent each entry of which file.
type Followers = Vec<(PathBuf, mpsc::Sender<Vec<u8>>)>;

/// Carries `tracing`'s lines to the daemon's log.
pub struct DaemonLog(Logs);

impl Logs {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            folder: folder.into(),
            writer: Worker::spawn("logs", Vec::new)?,
            unwritten: Arc::default(),
            tracers: Arc::default(),
        })
    }

    pub fn daemon(&self) -> DaemonLog {
        DaemonLog(self.clone())
    }

    /// A server's log, or the daemon's.
    pub fn file(&self, server: Option<&str>) -> PathBuf {
        let Some(server) = server else { return self.folder.join("daemon.log") };
        let mut name = server.replace('%', "%25");
        for reserved in crate::os::RESERVED_IN_FILE_NAMES.chars() {
            name = name.replace(reserved, &format!("%{:02X}", reserved as u8));
        }
        name.truncate(name.floor_char_boundary(LONGEST_FILE_NAME));
        self.folder.join(format!("server-{name}.log"))
    }

    /// The last `count` lines of a log, across its rotation.
    pub async fn tail(&self, file: PathBuf, count: usize, audience: Audience) -> Tail {
        self.writer.run(move |_| tail(file, count, &audience)).await.unwrap_or_default()
    }

    /// Reports the last `count` lines and then each new one, with none missed or repeated between.
    pub async fn follow(
        &self,
        file: PathBuf,
        count: usize,
        audience: &Audience,
        report: impl Fn(String),
    ) {
        let (follower, mut entries) = mpsc::channel(QUEUED_WRITES);
        let own = audience.clone();
        let start = self.writer.run(move |followers| {
            followers.push((file.clone(), follower));
            tail(file, count, &own)
        });
        start.await.unwrap_or_default().lines.into_iter().for_each(&report);
        while let Some(entry) = entries.recv().await {
            for line in String::from_utf8_lossy(&entry).lines() {
                audience.shown(line).into_iter().for_each(&report);
                crate::blocking::share(line.len()).await;
            }
        }
    }

    /// Deletes the files that nothing has written to for a month, such as a removed server's.
    pub fn tidy(&self) {
        let folder = Arc::clone(&self.folder);
        self.writer.post(move |_| {
            for file in fs::read_dir(folder).into_iter().flatten().flatten() {
                let is_log = file.file_name().to_string_lossy().starts_with("server-");
                if is_log && clutter::is_old(&file.path()) {
                    let _ = fs::remove_file(file.path());
                }
            }
        });
    }

    /// Waits until all that was logged so far is in the files.
    pub async fn flush(&self) {
        self.writer.run(|_| ()).await;
    }

    fn append(&self, file: &Path, entry: &[u8]) {
        let mut unwritten = self.unwritten.lock();
        match unwritten.get_mut(file) {
            Some(queued) if queued.bytes.len() > QUEUED_BYTES => queued.dropped += 1,
            Some(queued) => queued.bytes.extend_from_slice(entry),
            None if self.schedule(file.to_owned()) => {
                unwritten.insert(file.to_owned(), Unwritten { bytes: entry.to_vec(), dropped: 0 });
            }
            None => {}
        }
    }

    fn schedule(&self, file: PathBuf) -> bool {
        let unwritten = Arc::clone(&self.unwritten);
        self.writer.post(move |followers| {
            let Unwritten { mut bytes, dropped } =
                unwritten.lock().remove(&file).unwrap_or_default();
            if dropped > 0 {
                let time = humantime::format_rfc3339_millis(std::time::SystemTime::now());
                let _ = writeln!(
                    bytes,
                    "{time} [swb] {dropped} entries came too fast, and were dropped"
                );
            }
            // A log that cannot be written has nowhere to say so.
            let _ = append(&file, &bytes);
            followers.retain(|(_, follower)| !follower.is_closed());
            for (_, follower) in followers.iter().filter(|(followed, _)| *followed == file) {
                let _ = follower.try_send(bytes.clone());
            }
        })
    }
}

impl Write for DaemonLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.append(&self.0.file(None), line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = crate::os::append_private(path)?;
    file.write_all(bytes)?;
    if file.metadata()?.len() >= ROTATE_AT {
        fs::rename(path, rotated(path))?;
    }
    Ok(())
}

fn tail(file: PathBuf, count: usize, audience: &Audience) -> Tail {
    let bytes = [rotated(&file), file].map(|path| fs::read(path).unwrap_or_default()).concat();
    let mut tail = Tail::default();
    for line in String::from_utf8_lossy(&bytes).lines().rev() {
        if tail.lines.len() == count {
            break;
        }
        match audience.shown(line) {
            Some(line) => tail.lines.push(line),
            None => tail.withheld += 1,
        }
    }
    tail.lines.reverse();
    tail
}

fn rotated(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_log_rotates_and_its_tail_spans_both_files() {
        let folder = tempfile::tempdir().unwrap();
        let logs = Logs::open(folder.path()).unwrap();
        let file = logs.file(Some("../up"));
        for round in 0..3 {
            let filler = "x".repeat(ROTATE_AT as usize);
            logs.append(&file, format!("{filler}\nround {round}\n").as_bytes());
            logs.flush().await;
        }
        logs.append(&file, b"last\n");
        assert_eq!(logs.tail(file, 2, Audience::EveryAccount).await.lines, ["round 2", "last"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[tokio::test]
    async fn a_flood_loses_only_its_own_lines_and_says_how_many() {
        let folder = tempfile::tempdir().unwrap();
        let logs = Logs::open(&folder.path().join("deleted")).unwrap();
        let (release, held) = std::sync::mpsc::channel::<()>();
        logs.writer.post(move |_| _ = held.recv());
        let [loud, quiet] = ["loud", "quiet"].map(|server| logs.file(Some(server)));
        for _ in 0..20_000 {
            logs.append(&loud, &[b'\n'; QUEUED_BYTES + 1]);
        }
        logs.append(&quiet, b"heard\n");
        drop(release);
        let last = async |file| logs.tail(file, 1, Audience::EveryAccount).await.lines.concat();
        assert!(last(loud).await.ends_with("19999 entries came too fast, and were dropped"));
        assert_eq!(last(quiet).await, "heard");
    }
}
