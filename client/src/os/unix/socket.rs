//! What a client needs of the daemon's socket beyond reading and writing.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use interprocess::local_socket::Stream;
use interprocess::local_socket::prelude::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Whether the program at the other end runs as this user.
pub fn is_own(socket: &Stream) -> io::Result<bool> {
    Ok(socket.peer_creds()?.euid().is_some_and(swb_protocol::is_own_user))
}

pub fn peer_pid(socket: &Stream) -> Option<u32> {
    socket.peer_creds().ok()?.pid()?.try_into().ok()
}

/// Reads once. It fails with `TimedOut` after `limit`, and with `Interrupted` at a signal.
pub fn read_within(mut socket: &Stream, buffer: &mut [u8], limit: Duration) -> io::Result<usize> {
    let limit = Timespec::try_from(limit).ok();
    match poll(&mut [PollFd::new(&descriptor(socket), PollFlags::IN)], limit.as_ref())? {
        0 => Err(io::ErrorKind::TimedOut.into()),
        _ => socket.read(buffer),
    }
}

/// Tells the daemon that nothing more will come. It still sends the replies that it owes.
#[cfg(feature = "cli")]
pub fn end_input(socket: &Stream) -> io::Result<()> {
    Ok(rustix::net::shutdown(descriptor(socket), rustix::net::Shutdown::Write)?)
}

/// Whether a failed read proves that the peer never read what we sent last. Linux resets a local
/// socket only when the peer closes it with our last bytes unread.
pub fn peer_left_data_unread(error: &io::Error) -> bool {
    cfg!(target_os = "linux") && error.kind() == io::ErrorKind::ConnectionReset
}

pub(super) fn descriptor(Stream::UdSocket(socket): &Stream) -> BorrowedFd<'_> {
    socket.as_fd()
}
