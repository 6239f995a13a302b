//! Whether a client is still reading. One rule holds on the socket and over HTTP: a restart waits for
//! a client that is catching up, and one that has stopped is disconnected if it is in the way.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::sync::CancellationToken;

use super::budget::unsent_limit;
use super::spool;
use crate::blocking;
use crate::os::socket::Output;

/// A client that takes nothing for this long has stopped reading.
pub const STALL: Duration = Duration::from_secs(15);
/// The system reports room only once much of its buffer is free, which can be megabytes. So a write
/// that waits is tried this often all the same, until the client has stopped.
const RETRY: Duration = Duration::from_secs(1);

/// How many clients have more to read, and have not stopped.
static CATCHING_UP: AtomicUsize = AtomicUsize::new(0);

/// How far the client of one connection has got with its output.
#[derive(Default)]
pub struct Reading {
    progress: Mutex<Progress>,
    given_up: CancellationToken,
}

/// The way to a client, which tells its [`Reading`] how the writes go. A write fails once the client
/// has been given up on.
pub struct ClientWriter<W> {
    output: W,
    reading: Arc<Reading>,
    wait: Option<Wait>,
    /// Whether the last write found room that the system had not reported, and there may be more.
    found_room: bool,
}

/// A write's wait for the client.
struct Wait {
    since: Instant,
    next_try: Pin<Box<Sleep>>,
}

#[derive(Default)]
struct Progress {
    /// The bytes that are queued for the client.
    backlog: usize,
    pace: Pace,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Pace {
    #[default]
    KeepingUp,
    /// A write waits for it.
    Slow,
    /// That write has waited for [`STALL`].
    Stopped,
    Gone,
}

/// Waits for as long as any client is behind and goes on reading.
pub async fn until_read() {
    while CATCHING_UP.load(Relaxed) > 0 {
        sleep(Duration::from_millis(10)).await;
    }
}

impl Reading {
    pub fn set_backlog(&self, bytes: usize) {
        self.change(|progress| progress.backlog = bytes);
    }

    /// Has the connection closed, with whatever waits for it.
    pub fn give_up(&self) {
        if !self.given_up.is_cancelled() {
            tracing::warn!("disconnected a client that stopped reading (limits.unsentBytes)");
            self.given_up.cancel();
        }
    }

    pub async fn until_given_up(&self) {
        blocking::rare(self.given_up.cancelled()).await;
    }

    fn set_pace(&self, pace: Pace) {
        self.change(|progress| progress.pace = pace);
    }

    fn is_in_the_way(&self) -> bool {
        self.progress.lock().backlog > unsent_limit() || spool::is_full()
    }

    fn change(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.lock();
        let before = usize::from(progress.is_catching_up());
        change(&mut progress);
        CATCHING_UP.fetch_add(usize::from(progress.is_catching_up()).wrapping_sub(before), Relaxed);
    }
}

impl Progress {
    fn is_catching_up(&self) -> bool {
        match self.pace {
            Pace::KeepingUp => self.backlog > 0,
            Pace::Slow => true,
            Pace::Stopped | Pace::Gone => false,
        }
    }
}

impl<W: Output> ClientWriter<W> {
    pub fn new(output: W, reading: &Arc<Reading>) -> Self {
        Self { output, reading: Arc::clone(reading), wait: None, found_room: false }
    }

    /// Notes what became of a write of `bytes`.
    fn follow(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let written = match written {
            Poll::Ready(written) => {
                self.found_room = false;
                written
            }
            Poll::Pending => ready!(self.poll_for_room(context, bytes)),
        };
        if self.wait.take().is_some() {
            self.reading.set_pace(Pace::KeepingUp);
        }
        Poll::Ready(written)
    }

    fn poll_for_room(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.found_room
            && let Some(count) = self.output.write_if_room(bytes)
        {
            return Poll::Ready(Ok(count));
        }
        self.found_room = false;
        let wait = self.wait.get_or_insert_with(|| {
            self.reading.set_pace(Pace::Slow);
            Wait { since: Instant::now(), next_try: Box::pin(sleep(RETRY)) }
        });
        loop {
            ready!(wait.next_try.as_mut().poll(context));
            if let Some(count) = self.output.write_if_room(bytes) {
                self.found_room = true;
                return Poll::Ready(Ok(count));
            }
            if wait.since.elapsed() < STALL {
                wait.next_try.set(sleep(RETRY));
            } else if self.reading.is_in_the_way() {
                self.reading.give_up();
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            } else {
                self.reading.set_pace(Pace::Stopped);
                wait.next_try.set(sleep(STALL));
            }
        }
    }
}

impl<W: Output> AsyncWrite for ClientWriter<W> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.output).poll_write(context, bytes);
        self.follow(context, bytes, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.output).poll_write_vectored(context, slices);
        let first = slices.iter().find(|slice| !slice.is_empty());
        self.follow(context, first.map_or(&[], |slice| slice), written)
    }

    fn is_write_vectored(&self) -> bool {
        self.output.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_shutdown(context)
    }
}

impl<W> Drop for ClientWriter<W> {
    fn drop(&mut self) {
        self.reading.set_pace(Pace::Gone);
    }
}
