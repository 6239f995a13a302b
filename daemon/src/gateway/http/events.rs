//! What waits to go out in one streamed response. As on the socket, senders never wait, nothing that
//! must arrive is dropped, and all of it is on the budget.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use swb_protocol::{Framing, Message};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::wire::spool::{self, Parcel};
use crate::wire::{BEHIND, Reading, Share, unsent_limit};

/// Node's fetch gives up on a response that is silent for five minutes.
pub const KEEP_ALIVE: Duration = Duration::from_secs(25);
pub const COMMENT: &[u8] = b":\n\n";
/// Small events are gathered into parcels of this size.
const GATHERED: usize = 16 * 1024;

/// The way into one response.
#[derive(Clone)]
pub struct EventSender(Arc<Shared>);

/// The response's own end. Dropping it drops what waits.
pub struct EventReceiver(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    filled: Notify,
}

struct Queue {
    reading: Arc<Reading>,
    parcels: VecDeque<Parcel>,
    /// The events that follow those in `parcels`.
    gathered: Vec<u8>,
    /// The size of both, and of the rest of the parcel that is going out.
    bytes: usize,
    share: Arc<Mutex<Share>>,
    /// Whether it takes no more, since its last event is in or the host has hung up.
    is_closed: bool,
}

/// `reading` is that of the connection which carries the response.
pub fn channel(reading: &Arc<Reading>) -> (EventSender, EventReceiver) {
    let queue = Queue {
        reading: Arc::clone(reading),
        parcels: VecDeque::new(),
        gathered: Vec::new(),
        bytes: 0,
        share: Arc::default(),
        is_closed: false,
    };
    let shared = Arc::new(Shared { queue: Mutex::new(queue), filled: Notify::new() });
    (EventSender(Arc::clone(&shared)), EventReceiver(shared))
}

/// A response that has these bytes, and no events.
pub fn whole(reading: &Arc<Reading>, bytes: Vec<u8>) -> EventReceiver {
    let (sender, receiver) = channel(reading);
    sender.0.queue.lock().push(bytes);
    sender.finish(None);
    receiver
}

impl EventSender {
    pub fn send(&self, message: Message) {
        let mut queue = self.0.queue.lock();
        if queue.is_closed {
            return;
        }
        if queue.bytes > unsent_limit() && spool::is_failing() {
            return queue.reading.give_up();
        }
        queue.push(event(message));
        self.0.filled.notify_one();
    }

    /// Sends a message that a slow reader can do without.
    pub fn offer(&self, message: Message) {
        if self.0.queue.lock().bytes < BEHIND {
            self.send(message);
        }
    }

    /// Ends the stream, with `last` as its last event.
    pub fn finish(&self, last: Option<Message>) {
        last.into_iter().for_each(|message| self.send(message));
        self.0.queue.lock().is_closed = true;
        self.0.filled.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        self.0.queue.lock().is_closed
    }
}

impl EventReceiver {
    pub fn is_empty(&self) -> bool {
        self.0.queue.lock().bytes == 0
    }

    /// Waits until there is an event, or the stream has ended.
    pub async fn ready(&self) {
        while self.0.queue.lock().is_waiting_for_more() {
            self.0.filled.notified().await;
        }
    }

    /// The bytes of the response. A comment keeps the connection in use while there is no event.
    pub fn into_body(self) -> impl Stream<Item = io::Result<Bytes>> + Send {
        let shared = Arc::clone(&self.0);
        let parcels = stream::unfold(self, async |events| {
            if timeout(KEEP_ALIVE, events.ready()).await.is_err() {
                events.0.queue.lock().push(COMMENT.into());
            }
            let parcel = events.0.queue.lock().pop()?;
            Some((parcel, events))
        });
        parcels.flat_map(Parcel::into_pieces).inspect_ok(move |piece| {
            let mut queue = shared.queue.lock();
            let rest = queue.bytes - piece.len();
            queue.set_bytes(rest);
        })
    }
}

impl Drop for EventReceiver {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock();
        (queue.parcels, queue.gathered, queue.is_closed) = (VecDeque::new(), Vec::new(), true);
        // An empty one may have been replaced by another, whose backlog this must not hide.
        if queue.bytes > 0 {
            queue.set_bytes(0);
        }
    }
}

impl Queue {
    fn is_waiting_for_more(&self) -> bool {
        self.bytes == 0 && !self.is_closed
    }

    fn push(&mut self, event: Vec<u8>) {
        self.set_bytes(self.bytes + event.len());
        if self.gathered.len() + event.len() > GATHERED {
            self.seal();
        }
        match event.len() > GATHERED {
            true => self.parcels.push_back(Parcel::within(&self.share, event)),
            false => self.gathered.extend(event),
        }
    }

    fn pop(&mut self) -> Option<Parcel> {
        if self.parcels.is_empty() {
            self.seal();
        }
        self.parcels.pop_front()
    }

    fn seal(&mut self) {
        if !self.gathered.is_empty() {
            self.parcels.push_back(Parcel::within(&self.share, std::mem::take(&mut self.gathered)));
        }
    }

    fn set_bytes(&mut self, bytes: usize) {
        self.bytes = bytes;
        self.reading.set_backlog(bytes);
    }
}

fn event(message: Message) -> Vec<u8> {
    let mut bytes = b"event: message\ndata: ".to_vec();
    Framing::Lines.encode(&message.into_text(), &mut bytes);
    bytes.push(b'\n');
    bytes
}
