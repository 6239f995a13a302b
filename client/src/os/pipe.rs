//! Blocking reads and writes on bare descriptors, with no buffer but the decoder's.
//!
//! Some hosts hand their children non-blocking stdio, so "try again" means wait.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;
use std::{process, thread};

use interprocess::local_socket::Stream;
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use swb_protocol::{Decoder, Framing, Message, WIDE_PIPE, widen_pipe};

const SMALLEST_READ: usize = 32 * 1024;

/// The daemon's socket as a plain descriptor, which two threads can share and half-close.
pub type Socket = std::os::unix::net::UnixStream;

pub fn into_socket(stream: Stream) -> Socket {
    let Stream::UdSocket(stream) = stream;
    OwnedFd::from(stream).into()
}

/// Reads once into `decoder`. `false` means that nothing more will come.
pub fn fill(source: impl AsFd, decoder: &mut Decoder) -> bool {
    let buffer = decoder.room_for(SMALLEST_READ);
    loop {
        match rustix::io::read(&source, spare_capacity(buffer)) {
            Ok(count) => return count > 0,
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => wait(&source, PollFlags::IN),
            Err(_) => return false,
        }
    }
}

/// Whether `source` has something to read, or has ended, within `limit`.
pub fn is_readable_within(source: impl AsFd, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).ok();
    poll(&mut [PollFd::new(&source, PollFlags::IN)], limit.as_ref()) != Ok(0)
}

/// Writes one message that is already on one line, if `framing` needs that.
pub fn send(sink: impl AsFd, framing: Framing, message: &[u8]) -> io::Result<()> {
    let header = framing.header(message.len());
    let mut parts = [header.as_bytes(), message, framing.trailer().as_bytes()].map(IoSlice::new);
    let mut unsent = &mut parts[..];
    while !unsent.is_empty() {
        match rustix::io::writev(&sink, unsent) {
            Ok(count) => IoSlice::advance_slices(&mut unsent, count),
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => wait(&sink, PollFlags::OUT),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Writes one whole message to stdout. With nobody left to read it, the bridge's work is over.
pub fn deliver(framing: Framing, message: &[u8]) {
    if message.len() > WIDE_PIPE {
        widen_pipe(io::stdout());
    }
    if send(io::stdout().lock(), framing, message).is_err() {
        process::exit(0);
    }
}

/// As [`deliver`], for a message that the bridge wrote itself.
pub fn deliver_own(framing: Framing, message: Message) {
    deliver(framing, message.into_text().as_bytes());
}

/// Keeps a long wait from holding on to a process whose reader has gone.
pub fn exit_when_stdout_closes() {
    thread::spawn(|| {
        wait(io::stdout(), PollFlags::empty());
        process::exit(0);
    });
}

/// Whether the reader of stdout has gone. It does not wait.
pub fn stdout_is_closed() -> bool {
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// Also returns when the other end has closed.
fn wait(descriptor: impl AsFd, until: PollFlags) {
    while poll(&mut [PollFd::new(&descriptor, until)], None) == Err(Errno::INTR) {}
}
