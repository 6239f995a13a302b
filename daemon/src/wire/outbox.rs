//! The bytes waiting to go out on one stream. Senders never wait; the one writer takes whatever
//! has gathered, so messages that are ready together cost one system call.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use swb_protocol::{Framing, Message};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::budget::{self, Backlog};

/// A reader that takes nothing for this long has stalled.
const STALL: Duration = Duration::from_millis(250);

/// A payload past this size is queued as it is, not copied.
const CHUNK: usize = 64 * 1024;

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
        let chunks = VecDeque::new();
        let framing = Framing::Lines;
        let queue = Queue {
            chunks,
            framing,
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
        let (head, payload) = message.into_parts();
        let length = head.len() + payload.len() + 1;
        let mut queue = self.queue.lock();
        let offset = queue.queued;
        let framing = queue.framing;
        if queue.closed {
            return Err(SendError::Closed);
        }
        if !queue.backlog.has_room(length) || queue.is_over_budget() {
            return Err(SendError::Full);
        }
        let mut payload = payload.into_bytes();
        framing.flatten(&mut payload);
        queue.copy(&[framing.header(length).as_bytes(), head.as_bytes()], length.min(CHUNK));
        if payload.len() < CHUNK {
            queue.copy(&[&payload], 0);
        } else {
            queue.queued += payload.len() as u64;
            queue.chunks.push_back(payload);
        }
        queue.copy(&[b"}", framing.trailer().as_bytes()], 0);
        queue.account();
        self.wake.notify_one();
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
            let Some(chunk) = chunk else {
                if closed {
                    return;
                }
                self.wake.notified().await;
                continue;
            };
            let mut rest = chunk.as_slice();
            while !rest.is_empty() {
                let written = match timeout(STALL, writer.write(rest)).await {
                    Ok(written) => written,
                    Err(_) => {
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
        }
    }
}

impl Queue {
    fn account(&mut self) {
        self.backlog.set((self.queued - self.written) as usize);
    }

    fn is_over_budget(&self) -> bool {
        self.is_stalled && self.backlog.is_excessive()
    }

    /// Appends to the last chunk, or to a new one with `room` for what will follow.
    fn copy(&mut self, parts: &[&[u8]], room: usize) {
        if self.chunks.back().is_none_or(|chunk| chunk.len() >= CHUNK) {
            self.chunks.push_back(Vec::with_capacity(room + 32));
        }
        if let Some(chunk) = self.chunks.back_mut() {
            for part in parts {
                chunk.extend_from_slice(part);
                self.queued += part.len() as u64;
            }
        }
    }
}
