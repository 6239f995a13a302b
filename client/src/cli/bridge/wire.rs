//! A bridge's two ends, the host's stdio and the daemon's socket, in terms of messages.

use std::time::Duration;
use std::{io, process};

use interprocess::local_socket::Stream;
use swb_protocol::{Decoder, Framing, Message};

use crate::os::pipe;

const SMALLEST_READ: usize = 32 * 1024;
/// Large results tend to come in a row, and fresh memory costs more than filling it does.
const ROOM_KEPT_FOR: Duration = Duration::from_secs(1);

/// Reads stdin once. `false` means that nothing more will come.
pub fn fill_from_host(decoder: &mut Decoder) -> bool {
    let more = pipe::read_stdin(decoder.room_for(SMALLEST_READ));
    if !more {
        decoder.finish();
    }
    more
}

/// Reads the socket once. A message that the daemon leaves unfinished is never given out.
pub fn fill_from_daemon(socket: &Stream, decoder: &mut Decoder) -> bool {
    let reuses_room = decoder.may_reuse_room() && pipe::is_readable_within(socket, ROOM_KEPT_FOR);
    let buffer = if reuses_room { decoder.buffer() } else { decoder.room_for(SMALLEST_READ) };
    pipe::read_socket(socket, buffer)
}

/// Sends the daemon one message that is already on one line, if `framing` needs that.
pub fn send(socket: &Stream, framing: Framing, message: &[u8]) -> io::Result<()> {
    let header = framing.header(message.len());
    pipe::write_socket(socket, [header.as_bytes(), message, framing.trailer().as_bytes()])
}

/// Writes one whole message to stdout. With nobody left to read it, the bridge's work is over.
pub fn deliver(framing: Framing, message: &[u8]) {
    let header = framing.header(message.len());
    if pipe::write_stdout([header.as_bytes(), message, framing.trailer().as_bytes()]).is_err() {
        process::exit(0);
    }
}

/// As [`deliver`], for a message that the bridge wrote itself.
pub fn deliver_own(framing: Framing, message: Message) {
    deliver(framing, message.into_text().as_bytes());
}
