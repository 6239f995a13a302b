//! The daemon's end of its named pipe.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::os::windows::named_pipe::{PipeListenerOptions, local_socket, pipe_mode};
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use swb_protocol::{END_OF_INPUT, WIDE_PIPE, own_sid};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use widestring::U16CString;

/// What a client sends, up to [`END_OF_INPUT`].
pub struct Input<'a> {
    client: &'a Stream,
    ended: bool,
}

/// The way to a client, on the pipe or over TCP.
pub trait Output: AsyncWrite + Unpin {
    /// Windows takes a write whole, and has no room until that has gone out.
    fn write_if_room(&self, _bytes: &[u8]) -> Option<usize> {
        None
    }
}

impl<W: AsyncWrite + Unpin> Output for W {}

/// Listens for this user alone, and only on this machine. It fails if the name is taken.
pub fn listen(pipe: &Path) -> io::Result<Listener> {
    let user = own_sid()?;
    // The user is the owner, and has all rights. Nobody else has any.
    let rights = U16CString::from_str_truncate(format!("O:{user}D:P(A;;GA;;;{user})"));
    let listener = PipeListenerOptions::new()
        .path(pipe.as_os_str())
        .security_descriptor(Some(SecurityDescriptor::deserialize(&rights)?))
        .input_buffer_size_hint(WIDE_PIPE as u32)
        .output_buffer_size_hint(WIDE_PIPE as u32)
        .create_tokio_duplex::<pipe_mode::Bytes>()?;
    Ok(local_socket::tokio::Listener::from(listener).into())
}

/// Whether the client runs as this user. No other can open the pipe.
pub fn is_own(_client: &Stream) -> bool {
    true
}

/// The client's input, and the way to it.
pub fn split(client: &mut Stream) -> (Input<'_>, impl Output) {
    (Input { client, ended: false }, &*client)
}

/// A pipe cannot refuse a late write, so its sender is told that the outcome is unknown.
pub fn refuse_input(_input: &Input) {}

/// Waits until a client that has stopped sending has also stopped listening.
pub async fn hung_up(input: &mut Input<'_>) -> io::Result<()> {
    let _ = tokio::io::copy(&mut input.client, &mut tokio::io::sink()).await;
    Ok(())
}

impl AsyncRead for Input<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if !self.ended {
            let before = buffer.filled().len();
            ready!(Pin::new(&mut self.client).poll_read(context, buffer))?;
            self.ended = buffer.filled()[before..].ends_with(&[END_OF_INPUT]);
            buffer.set_filled(buffer.filled().len() - usize::from(self.ended));
        }
        Poll::Ready(Ok(()))
    }
}
