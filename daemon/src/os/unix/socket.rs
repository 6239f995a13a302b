//! The daemon's end of its socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use interprocess::local_socket::tokio::{Listener, Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use tokio::io::{AsyncWrite, Interest};
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::net::{UnixStream, tcp};

/// The way to a client, on the socket or over TCP.
pub trait Output: AsyncWrite + Unpin {
    /// Writes what fits at this moment, whether or not the system has reported room.
    fn write_if_room(&self, bytes: &[u8]) -> Option<usize>;
}

impl Output for WriteHalf<'_> {
    fn write_if_room(&self, bytes: &[u8]) -> Option<usize> {
        rustix::io::write(self.as_ref(), bytes).ok()
    }
}

impl Output for tcp::WriteHalf<'_> {
    fn write_if_room(&self, bytes: &[u8]) -> Option<usize> {
        rustix::io::write(self.as_ref(), bytes).ok()
    }
}

/// Listens for this user alone, in place of any stale socket.
pub fn listen(socket: &Path) -> io::Result<Listener> {
    let _ = fs::remove_file(socket);
    let name = socket.to_fs_name::<GenericFilePath>()?;
    let listener = ListenerOptions::new().name(name).reclaim_name(false).create_tokio()?;
    fs::set_permissions(socket, Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Whether the client runs as this user.
pub fn is_own(client: &Stream) -> bool {
    client.peer_creds().is_ok_and(|peer| peer.euid().is_some_and(swb_protocol::is_own_user))
}

/// The client's input, and the way to it. Tokio's own halves save a system call on each read.
pub fn split(Stream::UdSocket(client): &mut Stream) -> (ReadHalf<'_>, impl Output) {
    swb_protocol::widen_socket(&*client);
    client.inner_mut().split()
}

/// Makes a late write fail, so that its sender knows that it is safe to try the next daemon. macOS
/// discards the write instead, and the sender is then told that the outcome is unknown.
pub fn refuse_input(input: &ReadHalf) {
    let _ = rustix::net::shutdown(input.as_ref(), rustix::net::Shutdown::Read);
}

/// Waits until a client that has stopped sending has also stopped listening.
pub async fn hung_up(input: &mut ReadHalf<'_>) -> io::Result<()> {
    // A copy has a readiness of its own, which can be cleared without starving the writer.
    let copy = UnixStream::from_std(input.as_ref().as_fd().try_clone_to_owned()?.into())?;
    while !copy.ready(Interest::WRITABLE).await?.is_write_closed() {
        let _ = copy.try_io(Interest::WRITABLE, || Err::<(), _>(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}
