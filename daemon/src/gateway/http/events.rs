//! What waits to go out in one event stream. As on the socket, senders never wait, nothing that must
//! arrive is dropped, and all of it is on the budget.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use swb_protocol::{Framing, Message};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use crate::wire::spool::{self, Parcel};
use crate::wire::{BEHIND, STALL, unsent_limit};

/// Node's fetch gives up on a response that is silent for five minutes.
pub const KEEP_ALIVE: Duration = Duration::from_secs(25);
/// Small events are gathered into parcels of this size.
const GATHERED: usize = 16 * 1024;

/// The way into one response.
#[derive(Clone)]
pub struct EventSender(Arc<Shared>);

/// The response's own end. Dropping it drops what waits.
pub struct EventReceiver(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    filled: Notify,
}

#[derive(Default)]
struct Queue {
    parcels: VecDeque<Parcel>,
    /// The events that follow those in `parcels`.
    gathered: Vec<u8>,
    /// The size of both.
    bytes: usize,
    /// Since when the host has had something to read, and has taken none of it.
    stalled_since: Option<Instant>,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Open,
    /// The stream ends after what waits.
    Finished,
    /// The host has hung up, or was given up on.
    Broken,
}

pub fn channel() -> (EventSender, EventReceiver) {
    let shared = Arc::default();
    (EventSender(Arc::clone(&shared)), EventReceiver(shared))
}

impl EventSender {
    pub fn send(&self, message: Message) {
        let mut queue = self.0.queue.lock();
        if queue.state != State::Open {
            return;
        }
        let has_stopped = queue.stalled_since.get_or_insert_with(Instant::now).elapsed() > STALL;
        if queue.bytes > unsent_limit() && (has_stopped || spool::is_failing()) {
            tracing::warn!("disconnected a client that stopped reading (limits.unsentBytes)");
            *queue = Queue::broken();
        } else {
            queue.push(event(message));
        }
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
        let mut queue = self.0.queue.lock();
        if queue.state == State::Open {
            queue.state = State::Finished;
        }
        self.0.filled.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        self.0.queue.lock().state != State::Open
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
        let parcels = stream::try_unfold(self, async |events| {
            let parcel = match timeout(KEEP_ALIVE, events.ready()).await {
                Ok(()) => events.0.queue.lock().pop()?,
                Err(_) => Some(Parcel::new(comment().into())),
            };
            io::Result::Ok(parcel.map(|parcel| (parcel, events)))
        });
        parcels.map_ok(Parcel::into_pieces).try_flatten().inspect(move |_| {
            let mut queue = shared.queue.lock();
            queue.stalled_since = (queue.bytes > 0).then(Instant::now);
        })
    }
}

impl Drop for EventReceiver {
    fn drop(&mut self) {
        *self.0.queue.lock() = Queue::broken();
    }
}

impl Queue {
    fn broken() -> Self {
        Self { state: State::Broken, ..Self::default() }
    }

    fn is_waiting_for_more(&self) -> bool {
        self.bytes == 0 && self.state == State::Open
    }

    fn push(&mut self, event: Vec<u8>) {
        self.bytes += event.len();
        if self.gathered.len() + event.len() > GATHERED {
            self.seal();
        }
        match event.len() > GATHERED {
            true => self.parcels.push_back(Parcel::new(event)),
            false => self.gathered.extend(event),
        }
    }

    /// `None` at the end of a stream that is whole.
    fn pop(&mut self) -> io::Result<Option<Parcel>> {
        if self.state == State::Broken {
            return Err(io::ErrorKind::TimedOut.into());
        }
        if self.parcels.is_empty() {
            self.seal();
        }
        Ok(self.parcels.pop_front().inspect(|parcel| self.bytes -= parcel.length()))
    }

    fn seal(&mut self) {
        if !self.gathered.is_empty() {
            self.parcels.push_back(Parcel::new(std::mem::take(&mut self.gathered)));
        }
    }
}

pub fn comment() -> Bytes {
    Bytes::from_static(b":\n\n")
}

fn event(message: Message) -> Vec<u8> {
    let mut bytes = b"event: message\ndata: ".to_vec();
    Framing::Lines.encode(&message.into_text(), &mut bytes);
    bytes.push(b'\n');
    bytes
}
