//! Output that waits on disk, because its reader is behind and has used up its share of memory.
//!
//! A server that many share cannot be made to wait for one of them, so what it has said must go
//! somewhere. The files have no names, and each is gone with the last parcel in it.

#![allow(clippy::disallowed_methods, reason = "files are used on the spool's thread")]

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;
use swb_protocol::{Error, ErrorKind};

use super::budget::{self, Share};
use crate::clutter;
use crate::worker::Worker;

/// How much of a parcel is in memory while it is read back.
pub const PIECE: usize = 128 * 1024;
/// A file this large takes no more parcels, so that one which stays does not keep many others.
const FULL_FILE: u64 = 16 << 20;
/// The most that all files may hold together.
const MOST_ON_DISK: u64 = 16 << 30;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
/// The thread is started when it is first needed. It owns the file that is being filled.
static WORKER: LazyLock<Option<Worker<Weak<SpoolFile>>>> =
    LazyLock::new(|| Worker::spawn("spool", Weak::new).ok());
static ON_DISK: AtomicU64 = AtomicU64::new(0);
static FAULT: Mutex<Option<Fault>> = Mutex::new(None);

/// Bytes for one reader, in memory or on disk.
#[derive(Clone)]
pub struct Parcel {
    length: usize,
    place: Arc<Mutex<Place>>,
}

enum Place {
    Memory { bytes: Bytes, _claim: Claim },
    Disk { file: Arc<SpoolFile>, start: u64 },
}

/// Why a parcel that was to go to disk had to stay in memory.
struct Fault {
    cause: String,
    /// A disk that is nearly full still takes small parcels, so the fault lasts until this much more
    /// has been written.
    unproven_bytes: usize,
}

/// A parcel's part of its reader's share.
struct Claim {
    share: Arc<Mutex<Share>>,
    length: usize,
}

/// A file whose length counts towards [`ON_DISK`].
struct SpoolFile {
    file: File,
    length: AtomicU64,
}

pub fn set_folder(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

/// Whether parcels that are to go to disk have to stay in memory.
pub fn is_failing() -> bool {
    FAULT.lock().is_some()
}

/// Whether neither memory nor the disk has room for more.
pub fn is_full() -> bool {
    budget::is_spent() && is_failing()
}

/// Why output cannot wait on disk, once memory is running short for that reason.
pub fn fault() -> Option<Error> {
    let cause = FAULT.lock().as_ref().filter(|_| budget::is_half_spent())?.cause.clone();
    let message = format!("unread output cannot wait on disk, and stays in memory: {cause}");
    Some(ErrorKind::Storage.error(message).hint(
        "Check that the disk has room. Past limits.unsentBytes, clients that stop reading are \
         disconnected.",
    ))
}

impl Parcel {
    /// It stays in memory if the budget has room for it.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self::within(&Arc::default(), bytes)
    }

    /// One of many for the same reader, which have one share between them.
    pub fn within(share: &Arc<Mutex<Share>>, bytes: Vec<u8>) -> Self {
        Self::placed(Arc::clone(share), bytes, Share::is_exceeded)
    }

    pub fn spooled(bytes: Vec<u8>) -> Self {
        Self::placed(Arc::default(), bytes, |_| true)
    }

    pub fn into_pieces(self) -> impl Stream<Item = io::Result<Bytes>> + Send {
        futures::stream::try_unfold((self, 0), async |(parcel, from)| {
            if from == parcel.length {
                return Ok(None);
            }
            let piece = parcel.piece(from).await?;
            let next = from + piece.len();
            Ok(Some((piece, (parcel, next))))
        })
    }

    pub async fn read(&self) -> io::Result<Vec<u8>> {
        let append = async |mut all: Vec<u8>, piece: Bytes| {
            all.extend_from_slice(&piece);
            Ok(all)
        };
        self.clone().into_pieces().try_fold(Vec::with_capacity(self.length), append).await
    }

    fn placed(
        share: Arc<Mutex<Share>>,
        bytes: Vec<u8>,
        goes_to_disk: impl FnOnce(&Share) -> bool,
    ) -> Self {
        let length = bytes.len();
        let claim = Claim::new(share, length);
        let goes_to_disk = goes_to_disk(&claim.share.lock());
        let place = Arc::new(Mutex::new(Place::Memory { bytes: bytes.into(), _claim: claim }));
        if goes_to_disk {
            let place = Arc::downgrade(&place);
            let job = move |open: &mut _| {
                if let Some(place) = place.upgrade() {
                    note_outcome(length, write(&place, open));
                }
            };
            if !WORKER.as_ref().is_some_and(|worker| worker.post(job)) {
                note_outcome(length, Err(io::Error::other("the disk does not keep up")));
            }
        }
        Self { length, place }
    }

    async fn piece(&self, from: usize) -> io::Result<Bytes> {
        let length = PIECE.min(self.length - from);
        let (file, start) = match &*self.place.lock() {
            Place::Memory { bytes, .. } if length == self.length => return Ok(bytes.clone()),
            // A slice would keep the whole in memory after the parcel has gone to disk.
            Place::Memory { bytes, .. } => {
                return Ok(Bytes::copy_from_slice(&bytes[from..from + length]));
            }
            Place::Disk { file, start } => (Arc::clone(file), start + from as u64),
        };
        let read = move |_: &mut _| {
            let mut piece = vec![0; length];
            (&file.file).seek(SeekFrom::Start(start))?;
            (&file.file).read_exact(&mut piece).map(|()| piece.into())
        };
        let worker = WORKER.as_ref().ok_or(io::ErrorKind::NotFound)?;
        worker.run(read).await.ok_or(io::ErrorKind::TimedOut)?
    }
}

impl Claim {
    fn new(share: Arc<Mutex<Share>>, length: usize) -> Self {
        share.lock().grow(length);
        Self { share, length }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.share.lock().shrink(self.length);
    }
}

impl SpoolFile {
    fn new() -> io::Result<Arc<Self>> {
        let file = tempfile::tempfile_in(FOLDER.get().ok_or(io::ErrorKind::NotFound)?)?;
        Ok(Arc::new(Self { file, length: AtomicU64::new(0) }))
    }

    /// Returns where the bytes start.
    fn append(&self, bytes: &[u8]) -> io::Result<u64> {
        let count = bytes.len() as u64;
        if ON_DISK.load(Relaxed) + count > MOST_ON_DISK {
            return Err(io::Error::other(format!("{} GiB wait there", MOST_ON_DISK >> 30)));
        }
        (&self.file).seek(SeekFrom::Start(self.length.load(Relaxed)))?;
        (&self.file).write_all(bytes)?;
        ON_DISK.fetch_add(count, Relaxed);
        Ok(self.length.fetch_add(count, Relaxed))
    }
}

impl Drop for SpoolFile {
    fn drop(&mut self) {
        ON_DISK.fetch_sub(*self.length.get_mut(), Relaxed);
    }
}

fn write(place: &Mutex<Place>, open: &mut Weak<SpoolFile>) -> io::Result<()> {
    let bytes = match &*place.lock() {
        Place::Memory { bytes, .. } => bytes.clone(),
        Place::Disk { .. } => return Ok(()),
    };
    let file = open.upgrade().map_or_else(SpoolFile::new, Ok)?;
    let start = file.append(&bytes)?;
    *open = if file.length.load(Relaxed) < FULL_FILE { Arc::downgrade(&file) } else { Weak::new() };
    *place.lock() = Place::Disk { file, start };
    clutter::left_in_memory();
    Ok(())
}

fn note_outcome(length: usize, written: io::Result<()>) {
    let mut fault = FAULT.lock();
    if let (None, Err(error)) = (&*fault, &written) {
        tracing::warn!("unread output cannot wait on disk, and stays in memory: {error}");
    }
    *fault = fault_after(fault.take(), length, written);
}

fn fault_after(earlier: Option<Fault>, length: usize, written: io::Result<()>) -> Option<Fault> {
    let unproven = earlier.as_ref().map_or(0, |fault| fault.unproven_bytes);
    match written {
        Err(error) => {
            Some(Fault { cause: error.to_string(), unproven_bytes: unproven.max(length) })
        }
        Ok(()) if length >= unproven => None,
        Ok(()) => Some(Fault { unproven_bytes: unproven - length, ..earlier? }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_lasts_until_the_disk_has_taken_as_much_as_it_refused() {
        let mut fault = None;
        for (length, is_written, is_failing) in [
            (10, true, false),
            (1000, false, true),
            (10, true, true),
            (10, false, true),
            (980, true, true),
            (10, true, false),
        ] {
            let written = if is_written { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) };
            fault = fault_after(fault, length, written);
            assert_eq!(fault.is_some(), is_failing, "{length} {is_written}");
        }
    }
}
