//! Reads a stream into a frame decoder.

use std::time::Duration;

use swb_protocol::{Decoder, Error, ErrorKind, Framing, Id, Message};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::spare;
use crate::{blocking, clutter};

const SMALLEST_READ: usize = 2048;
/// A stream that is quiet for this long gives back the room that its large messages took.
const ROOM_KEPT_FOR: Duration = Duration::from_millis(500);

pub struct Inbox<R> {
    pub decoder: Decoder,
    reader: Option<R>,
}

impl<R: AsyncRead + Unpin> Inbox<R> {
    pub fn new(reader: R, framing: Option<Framing>, limit: usize) -> Self {
        Self { decoder: Decoder::new(framing, limit), reader: Some(reader) }
    }

    /// `None` once the stream has ended.
    pub fn reader(&self) -> Option<&R> {
        self.reader.as_ref()
    }

    /// Reads more. `false` means that the stream has ended and the decoder has had all of it.
    pub async fn fill(&mut self) -> bool {
        let Some(reader) = &mut self.reader else { return false };
        let buffer = self.decoder.room_for(SMALLEST_READ);
        if buffer.len() > spare::LARGE {
            spare::move_into(buffer);
        }
        let mut read = None;
        if buffer.is_empty() && buffer.capacity() > 2 * SMALLEST_READ {
            read = blocking::within(ROOM_KEPT_FOR, reader.read_buf(buffer)).await;
            if read.is_none() {
                *buffer = Vec::with_capacity(SMALLEST_READ);
                clutter::left_in_memory();
            }
        }
        let read = match read {
            Some(read) => read,
            None => reader.read_buf(buffer).await,
        };
        if !read.is_ok_and(|count| count > 0) {
            self.decoder.finish();
            self.reader = None;
        }
        true
    }
}

/// A message, or what is wrong with it and the id to say so under.
pub type Parsed = Result<Message, (Option<Id>, Error)>;

/// Reads a client's message. Unlike a server's, it is refused if it is not clean UTF-8.
pub fn parse(bytes: &[u8]) -> Parsed {
    let not_text =
        |error| (None, ErrorKind::Parse.error(format!("the message is not UTF-8: {error}")));
    Message::parse(str::from_utf8(bytes).map_err(not_text)?)
}
