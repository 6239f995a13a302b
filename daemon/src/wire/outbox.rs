//! The bytes waiting to go out on one stream. Senders never wait; the one writer takes whatever
//! has gathered, so messages that are ready together cost one system call.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use swb_protocol::{Framing, Json, Message};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::budget::{self, Backlog};
use super::spare;
use crate::blocking;

/// A reader that takes nothing for this long has stalled.
const STALL: Duration = Duration::from_millis(250);

/// A payload past this size is queued as it is, not copied.
const CHUNK: usize = 64 * 1024;

/// A chunk up to this size is used again once it is written.
const KEPT_CHUNK: usize = 4096;

pub struct Outbox {
    queue: Mutex<Queue>,
    wake: Notify,
    stalled: Notify,
}

#[derive(Debug, PartialEq)]
pub enum SendError {
    Closed,
    /// The reader is further behind than the limit allows.
    Full,
}

struct Queue {
    chunks: VecDeque<Vec<u8>>,
    /// These two are kept only for their room.
    next_chunk: Vec<u8>,
    head: String,
    framing: Framing,
    /// Bytes accepted and bytes written, since the stream began.
    queued: u64,
    written: u64,
    backlog: Backlog,
    is_stalled: bool,
    closed: bool,
}

impl Outbox {
    pub fn new(limit: usize) -> Self {
        let queue = Queue {
            chunks: VecDeque::new(),
            next_chunk: Vec::new(),
            head: String::new(),
            framing: Framing::Lines,
            queued: 0,
            written: 0,
            backlog: Backlog::new(limit),
            is_stalled: false,
            closed: false,
        };
        Self { queue: Mutex::new(queue), wake: Notify::new(), stalled: Notify::new() }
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
        self.queue.lock().backlog.bytes()
    }

    /// Waits until the reader has stalled with more than its share of the budget for unsent output.
    pub async fn over_budget(&self) {
        loop {
            self.stalled.notified().await;
            budget::until(|| {
                let queue = self.queue.lock();
                !queue.is_stalled || queue.is_over_budget()
            })
            .await;
            if self.queue.lock().is_stalled {
                return;
            }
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
        queue.backlog.set(0);
        queue.written
    }

    /// Writes until the outbox is closed or the stream fails.
    pub async fn write_to(&self, mut writer: impl AsyncWrite + Unpin) {
        loop {
            let (chunk, closed) = {
                let mut queue = self.queue.lock();
                (queue.chunks.pop_front(), queue.closed)
            };
            let Some(mut chunk) = chunk else {
                if closed {
                    return;
                }
                self.wake.notified().await;
                continue;
            };
            let mut rest = chunk.as_slice();
            while !rest.is_empty() {
                let written = match blocking::within(STALL, writer.write(rest)).await {
                    Some(written) => written,
                    None => {
                        self.queue.lock().is_stalled = true;
                        self.stalled.notify_one();
                        writer.write(rest).await
                    }
                };
                let Ok(count @ 1..) = written else { return };
                let mut queue = self.queue.lock();
                queue.is_stalled = false;
                queue.written += count as u64;
                queue.account();
                rest = &rest[count..];
            }
            if chunk.capacity() <= KEPT_CHUNK {
                chunk.clear();
                self.queue.lock().next_chunk = chunk;
            } else if chunk.len() > spare::LARGE {
                spare::keep(chunk);
            }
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
        if !self.backlog.has_room(length) || self.is_over_budget() {
            return Err(SendError::Full);
        }
        let framing = self.framing;
        let header = framing.header(length);
        let mut chunk = self.take_open_chunk();
        chunk.extend_from_slice(header.as_bytes());
        chunk.extend_from_slice(self.head.as_bytes());
        if text.len() < CHUNK {
            let start = chunk.len();
            chunk.extend_from_slice(text.as_bytes());
            framing.flatten(&mut chunk[start..]);
        } else {
            let mut large = payload.unwrap_or_default().into_text().into_bytes();
            framing.flatten(&mut large);
            self.chunks.extend([std::mem::take(&mut chunk), large]);
        }
        chunk.push(b'}');
        chunk.extend_from_slice(framing.trailer().as_bytes());
        self.chunks.push_back(chunk);
        self.queued += (header.len() + length + framing.trailer().len()) as u64;
        self.account();
        Ok(())
    }

    /// The last chunk if it has room for more, or else an empty one.
    fn take_open_chunk(&mut self) -> Vec<u8> {
        let last = self.chunks.pop_back_if(|chunk| chunk.len() < CHUNK);
        last.unwrap_or_else(|| std::mem::take(&mut self.next_chunk))
    }

    fn account(&mut self) {
        self.backlog.set((self.queued - self.written) as usize);
    }

    fn is_over_budget(&self) -> bool {
        self.is_stalled && self.backlog.is_excessive()
    }
}
