//! Blocking reads and writes on bare descriptors, with no buffer but the caller's.
//!
//! Some hosts hand their children non-blocking stdio, so "try again" means wait.

use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::time::Duration;

use interprocess::local_socket::Stream;
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use swb_protocol::{WIDE_PIPE, widen_pipe};

use super::socket::descriptor;

/// Reads once into the spare capacity of `buffer`. `false` means that nothing more will come.
pub fn read_stdin(buffer: &mut Vec<u8>) -> bool {
    read(io::stdin(), buffer)
}

/// As [`read_stdin`].
pub fn read_socket(socket: &Stream, buffer: &mut Vec<u8>) -> bool {
    // A thread that waits in `read` is also woken each time that the daemon reads a request.
    wait(descriptor(socket), PollFlags::IN, None);
    read(descriptor(socket), buffer)
}

pub fn is_readable_within(socket: &Stream, limit: Duration) -> bool {
    !wait(descriptor(socket), PollFlags::IN, Timespec::try_from(limit).ok().as_ref()).is_empty()
}

/// Writes all of `parts`, with nothing of another thread's between them.
pub fn write_stdout(parts: [&[u8]; 3]) -> io::Result<()> {
    if parts.iter().any(|part| part.len() > WIDE_PIPE) {
        widen_pipe(io::stdout());
    }
    write(io::stdout().lock(), parts)
}

pub fn write_socket(socket: &Stream, parts: [&[u8]; 3]) -> io::Result<()> {
    write(descriptor(socket), parts)
}

/// Whether the reader of stdout has gone. It does not wait.
pub fn stdout_is_closed() -> bool {
    stdout_closes_within(Some(&Timespec::default()))
}

/// Waits for the reader of stdout to go. `false` if stdout is of a kind that cannot be watched.
pub fn wait_for_stdout_to_close() -> bool {
    stdout_closes_within(None)
}

fn stdout_closes_within(limit: Option<&Timespec>) -> bool {
    // Linux reports a hang-up unasked. macOS watches nothing unless it is asked for something.
    wait(io::stdout(), PollFlags::HUP, limit).intersects(PollFlags::ERR | PollFlags::HUP)
}

fn read(source: impl AsFd, buffer: &mut Vec<u8>) -> bool {
    loop {
        match rustix::io::read(&source, spare_capacity(buffer)) {
            Ok(count) => return count > 0,
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => _ = wait(&source, PollFlags::IN, None),
            Err(_) => return false,
        }
    }
}

fn write(sink: impl AsFd, parts: [&[u8]; 3]) -> io::Result<()> {
    let mut parts = parts.map(IoSlice::new);
    let mut unsent = &mut parts[..];
    while !unsent.is_empty() {
        match rustix::io::writev(&sink, unsent) {
            Ok(count) => IoSlice::advance_slices(&mut unsent, count),
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => _ = wait(&sink, PollFlags::OUT, None),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Returns what happened, which may also be that the other end has closed.
fn wait(descriptor: impl AsFd, until: PollFlags, limit: Option<&Timespec>) -> PollFlags {
    let mut watched = [PollFd::new(&descriptor, until)];
    while poll(&mut watched, limit) == Err(Errno::INTR) {}
    watched[0].revents()
}
