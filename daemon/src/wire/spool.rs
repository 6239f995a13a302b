//! Output that waits on disk, because its reader is behind and has used up its share of memory.
//!
//! A server that many share cannot be made to wait for one of them, so what it has said must go
//! somewhere. The files have no names, and each is gone with the last parcel in it.

#![allow(clippy::disallowed_methods, reason = "files are used on the spool's thread")]

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;

use super::budget::{self, Share};
use crate::clutter;
use crate::worker::Worker;

/// How much of a parcel is in memory while it is read back.
pub const PIECE: usize = 128 * 1024;
/// A file this large takes no more parcels, so that one which stays does not keep many others.
const FULL_FILE: u64 = 16 << 20;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
/// The thread is started when it is first needed. It owns the file that is being filled.
static WORKER: LazyLock<Option<Worker<Weak<File>>>> =
    LazyLock::new(|| Worker::spawn("spool", Weak::new).ok());
static IS_FAILING: AtomicBool = AtomicBool::new(false);

/// Bytes for one reader, in memory or on disk.
#[derive(Clone)]
pub struct Parcel {
    length: usize,
    place: Arc<Mutex<Place>>,
}

enum Place {
    Memory { bytes: Bytes, _share: Share },
    Disk { file: Arc<File>, start: u64 },
}

pub fn set_folder(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

/// Whether the last parcel that was to go to disk had to stay in memory.
pub fn is_failing() -> bool {
    IS_FAILING.load(Relaxed)
}

/// Whether neither memory nor the disk has room for more.
pub fn is_full() -> bool {
    is_failing() && budget::is_spent()
}

impl Parcel {
    /// It stays in memory if the budget has room for it.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self::placed(bytes, Share::is_exceeded)
    }

    pub fn spooled(bytes: Vec<u8>) -> Self {
        Self::placed(bytes, |_| true)
    }

    pub fn length(&self) -> usize {
        self.length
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

    fn placed(bytes: Vec<u8>, goes_to_disk: impl FnOnce(&Share) -> bool) -> Self {
        let length = bytes.len();
        let mut share = Share::default();
        share.set(length);
        let goes_to_disk = goes_to_disk(&share);
        let bytes = Bytes::from(bytes);
        let place = Arc::new(Mutex::new(Place::Memory { bytes, _share: share }));
        if goes_to_disk {
            let place = Arc::downgrade(&place);
            let job = move |open: &mut _| {
                let fault = write(&place, open).err();
                if !IS_FAILING.swap(fault.is_some(), Relaxed)
                    && let Some(fault) = fault
                {
                    tracing::warn!(
                        "unread output cannot wait on disk, and stays in memory: {fault}"
                    );
                }
            };
            if !WORKER.as_ref().is_some_and(|worker| worker.post(job)) {
                IS_FAILING.store(true, Relaxed);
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
            (&*file).seek(SeekFrom::Start(start))?;
            (&*file).read_exact(&mut piece).map(|()| piece.into())
        };
        let worker = WORKER.as_ref().ok_or(io::ErrorKind::NotFound)?;
        worker.run(read).await.ok_or(io::ErrorKind::TimedOut)?
    }
}

/// Moves a parcel to disk, unless it has been read meanwhile.
fn write(place: &Weak<Mutex<Place>>, open: &mut Weak<File>) -> io::Result<()> {
    let Some(place) = place.upgrade() else { return Ok(()) };
    let bytes = match &*place.lock() {
        Place::Memory { bytes, .. } => bytes.clone(),
        Place::Disk { .. } => return Ok(()),
    };
    let file = match open.upgrade() {
        Some(file) => file,
        None => Arc::new(tempfile::tempfile_in(FOLDER.get().ok_or(io::ErrorKind::NotFound)?)?),
    };
    let start = (&*file).seek(SeekFrom::End(0))?;
    (&*file).write_all(&bytes)?;
    *open =
        if start + (bytes.len() as u64) < FULL_FILE { Arc::downgrade(&file) } else { Weak::new() };
    *place.lock() = Place::Disk { file, start };
    clutter::left_in_memory();
    Ok(())
}
