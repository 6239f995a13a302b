//! The bytes waiting to go out on one stream. Senders never wait; the one writer takes whatever
//! has gathered, so messages that are ready together cost one system call.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;

use futures::TryStreamExt;
use parking_lot::Mutex;
use swb_protocol::{Framing, Json, Message};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::budget::{Share, unsent_limit};
use super::reading::Reading;
use super::spare;
use super::spool::{self, Parcel};
use crate::clutter;

/// A payload past this size is queued as it is, not copied.
const CHUNK: usize = 64 * 1024;

/// A chunk up to this size is used again once it is written.
const KEPT_CHUNK: usize = 4096;

pub struct Outbox {
    queue: Mutex<Queue>,
    wake: Notify,
    moved: Notify,
}

/// Who reads a stream. A request to a server can be refused, and a reply to a client cannot.
pub enum Reader {
    Client(Arc<Reading>),
    Server,
}

#[derive(Debug, PartialEq)]
pub enum SendError {
    Closed,
    /// The reader is further behind than the limit allows.
    Full,
}

struct Queue {
    reader: Reader,
    chunks: VecDeque<Chunk>,
    /// These two are kept only for their room.
    next_chunk: Vec<u8>,
    head: String,
    framing: Framing,
    /// Bytes accepted and bytes written, since the stream began.
    queued: u64,
    written: u64,
    /// How many of the unwritten bytes are in parcels.
    spooled: usize,
    /// How much of the chunk that is going out has been written. It is in memory until the rest is.
    spent: usize,
    share: Share,
    /// Whether someone waits for the backlog to shrink.
    is_awaited: bool,
    closed: bool,
}

enum Chunk {
    Bytes(Vec<u8>),
    Spooled(Parcel),
}

impl Outbox {
    pub fn new(reader: Reader) -> Self {
        let queue = Queue {
            reader,
            chunks: VecDeque::new(),
            next_chunk: Vec::new(),
            head: String::new(),
            framing: Framing::Lines,
            queued: 0,
            written: 0,
            spooled: 0,
            spent: 0,
            share: Share::default(),
            is_awaited: false,
            closed: false,
        };
        Self { queue: Mutex::new(queue), wake: Notify::new(), moved: Notify::new() }
    }

    pub fn set_framing(&self, framing: Framing) {
        self.queue.lock().framing = framing;
    }

    /// Queues a message, and returns where in the stream it will start.
    pub fn send(&self, message: Message) -> Result<u64, SendError> {
        let mut queue = self.queue.lock();
        if queue.closed {
            return Err(SendError::Closed);
        }
        let offset = queue.queued;
        let was_empty = queue.chunks.is_empty();
        queue.push(message)?;
        if was_empty {
            self.wake.notify_one();
        }
        Ok(offset)
    }

    pub fn backlog(&self) -> usize {
        self.queue.lock().backlog()
    }

    /// Waits for as long as more is unwritten than the limit allows. For one waiter at a time.
    pub async fn until_within_limit(&self) {
        while Queue::hold_intake(&mut self.queue.lock()) {
            self.moved.notified().await;
        }
    }

    /// Accepts no more. The writer ends once it has written what is queued.
    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.wake.notify_one();
    }

    /// Drops what is queued, and returns how many bytes were ever written.
    pub fn abort(&self) -> u64 {
        self.close();
        let mut queue = self.queue.lock();
        queue.chunks.clear();
        (queue.queued, queue.spooled, queue.spent) = (queue.written, 0, 0);
        queue.account();
        queue.written
    }

    /// Writes until the outbox is closed or the stream fails.
    pub async fn write_to(&self, mut writer: impl AsyncWrite + Unpin) {
        loop {
            let (chunk, closed) = {
                let mut queue = self.queue.lock();
                (queue.chunks.pop_front(), queue.closed)
            };
            let written = match chunk {
                Some(Chunk::Bytes(bytes)) => {
                    self.write(&mut writer, &bytes, false).await.map(|()| self.reuse(bytes))
                }
                Some(Chunk::Spooled(parcel)) => {
                    Box::pin(self.write_parcel(&mut writer, parcel)).await
                }
                None if closed => None,
                None => {
                    self.wake.notified().await;
                    continue;
                }
            };
            if written.is_none() {
                return;
            }
        }
    }

    async fn write_parcel(
        &self,
        writer: &mut (impl AsyncWrite + Unpin),
        parcel: Parcel,
    ) -> Option<()> {
        let mut pieces = pin!(parcel.into_pieces());
        let unreadable = |error: &_| tracing::warn!("cannot read back spooled output: {error}");
        while let Some(piece) = pieces.try_next().await.inspect_err(unreadable).ok()? {
            self.write(writer, &piece, true).await?;
        }
        Some(())
    }

    /// `None` if the stream has failed.
    async fn write(
        &self,
        writer: &mut (impl AsyncWrite + Unpin),
        mut rest: &[u8],
        was_spooled: bool,
    ) -> Option<()> {
        while !rest.is_empty() {
            let count = writer.write(rest).await.ok().filter(|count| *count > 0)?;
            let mut queue = self.queue.lock();
            queue.written += count as u64;
            if was_spooled {
                queue.spooled = queue.spooled.saturating_sub(count);
            }
            queue.spent = if count == rest.len() { 0 } else { queue.spent + count };
            queue.account();
            if std::mem::take(&mut queue.is_awaited) {
                self.moved.notify_one();
            }
            rest = &rest[count..];
        }
        Some(())
    }

    fn reuse(&self, mut chunk: Vec<u8>) {
        if chunk.capacity() <= KEPT_CHUNK {
            chunk.clear();
            self.queue.lock().next_chunk = chunk;
        } else if chunk.len() > spare::LARGE {
            spare::keep(chunk);
        } else {
            clutter::left_in_memory();
        }
    }
}

impl Queue {
    fn push(&mut self, message: Message) -> Result<(), SendError> {
        self.head.clear();
        self.head.shrink_to(KEPT_CHUNK);
        let payload = message.split(&mut self.head);
        let text = payload.as_ref().map_or("", Json::text);
        let length = self.head.len() + text.len() + "}".len();
        if !self.has_room(length) {
            return Err(SendError::Full);
        }
        let framing = self.framing;
        let header = framing.header(length);
        let mut chunk = self.take_open_chunk();
        chunk.extend_from_slice(header.as_bytes());
        chunk.extend_from_slice(self.head.as_bytes());
        if text.len() < CHUNK {
            // Otherwise the closing brace would double the chunk's size.
            chunk.reserve(text.len() + "}".len() + framing.trailer().len());
            let start = chunk.len();
            chunk.extend_from_slice(text.as_bytes());
            framing.flatten(&mut chunk[start..]);
        } else {
            let mut large = payload.unwrap_or_default().into_text().into_bytes();
            framing.flatten(&mut large);
            self.chunks.extend([std::mem::take(&mut chunk), large].map(Chunk::Bytes));
        }
        chunk.push(b'}');
        chunk.extend_from_slice(framing.trailer().as_bytes());
        self.chunks.push_back(Chunk::Bytes(chunk));
        self.queued += (header.len() + length + framing.trailer().len()) as u64;
        self.account();
        if self.share.is_exceeded() {
            self.spool();
        }
        Ok(())
    }

    /// One message always fits.
    fn has_room(&self, more: usize) -> bool {
        self.backlog() == 0
            || self.backlog() + more <= unsent_limit()
            || matches!(self.reader, Reader::Client(_)) && !spool::is_failing()
    }

    /// The last chunk if it has room for more, or else an empty one.
    fn take_open_chunk(&mut self) -> Vec<u8> {
        let is_open = |last: &mut Chunk| matches!(last, Chunk::Bytes(bytes) if bytes.len() < CHUNK);
        match self.chunks.pop_back_if(is_open) {
            Some(Chunk::Bytes(bytes)) => bytes,
            _ => std::mem::take(&mut self.next_chunk),
        }
    }

    /// Sends to disk all that has gathered since the last time, but for the chunk that is open.
    fn spool(&mut self) {
        for chunk in self.chunks.iter_mut().rev().skip(1) {
            let Chunk::Bytes(bytes) = chunk else { break };
            self.spooled += bytes.len();
            *chunk = Chunk::Spooled(Parcel::spooled(std::mem::take(bytes)));
        }
        self.account();
    }

    fn hold_intake(&mut self) -> bool {
        self.is_awaited = self.backlog() > unsent_limit();
        self.is_awaited
    }

    fn backlog(&self) -> usize {
        self.queued.saturating_sub(self.written) as usize
    }

    fn account(&mut self) {
        self.share.set(self.backlog().saturating_sub(self.spooled) + self.spent);
        if let Reader::Client(reading) = &self.reader {
            reading.set_backlog(self.backlog());
        }
    }
}
