//! HTTP responses. A request that yields only its result gets plain JSON; one that has anything to
//! say first gets an event stream. The response drives the work, so a modern host that hangs up
//! cancels it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{BoxFuture, Fuse, FusedFuture, FutureExt};
use futures::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};
use http_body_util::{Either, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use rmcp::model::ErrorCode;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, JSON_MIME_TYPE};
use swb_protocol::{Framing, Id, Json, Message};
use tokio::sync::{Notify, mpsc};

use crate::gateway::channel::ReplyChannel;
use crate::upstream::error_code;
use crate::wire::BEHIND;
use crate::wire::spool::{PIECE, Parcel};

const QUEUED_MESSAGES: usize = 1024;
/// Node's fetch gives up on a response that is silent for five minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(25);

type Events = StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>;
pub type Response = hyper::Response<Either<Full<Bytes>, Events>>;

/// The messages of one response: those sent on its channel, then the work's own.
pub struct Reply {
    /// It comes before `work`, which so finds its channel closed when it is dropped.
    events: mpsc::Receiver<Parcel>,
    backlog: Arc<Backlog>,
    work: Fuse<BoxFuture<'static, Option<Message>>>,
    last: Option<Message>,
    /// Whether the work goes on if the host hangs up.
    is_lasting: bool,
}

/// The way into one response. What waits there is on the budget.
#[derive(Clone)]
pub struct EventSender {
    events: mpsc::Sender<Parcel>,
    backlog: Arc<Backlog>,
}

/// What waits in one response.
#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    shrunk: Notify,
}

enum Next {
    Event(Parcel),
    Last(Message),
    Silence,
    End,
}

impl EventSender {
    pub fn send(&self, message: Message) {
        if let Ok(place) = self.events.try_reserve() {
            place.send(self.parcel(message));
        }
    }

    /// As [`EventSender::send`], but it waits while the reader is far behind.
    pub async fn deliver(&self, message: Message) {
        while self.is_half_full() {
            tokio::select! {
                () = self.backlog.shrunk.notified() => {}
                () = self.events.closed() => return,
            }
        }
        self.send(message);
    }

    /// Sends a message that a slow reader can do without.
    pub fn offer(&self, message: Message) {
        if self.backlog.bytes.load(Relaxed) < BEHIND && !self.is_half_full() {
            self.send(message);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.events.is_closed()
    }

    /// The other half of the queue is kept for what can neither wait nor be dropped, such as questions.
    fn is_half_full(&self) -> bool {
        self.events.capacity() <= QUEUED_MESSAGES / 2
    }

    fn parcel(&self, message: Message) -> Parcel {
        let parcel = Parcel::new(event(message));
        self.backlog.bytes.fetch_add(parcel.length(), Relaxed);
        parcel
    }
}

impl Reply {
    pub fn new(work: impl FnOnce(ReplyChannel) -> BoxFuture<'static, Option<Message>>) -> Self {
        let (sender, events) = mpsc::channel(QUEUED_MESSAGES);
        let backlog = Arc::default();
        let sender = EventSender { events: sender, backlog: Arc::clone(&backlog) };
        Self {
            events,
            backlog,
            work: work(ReplyChannel::Stream(sender)).fuse(),
            last: None,
            is_lasting: false,
        }
    }

    /// Up to 2025-11-25, a dropped connection is not a cancellation.
    pub fn lasting(mut self) -> Self {
        self.is_lasting = true;
        self
    }

    /// Waits for the first message, since that decides the status and the type.
    pub async fn respond(mut self, modern: bool) -> Response {
        match self.next().await {
            Next::Last(Message::Response { id, outcome }) => {
                let status = match outcome.as_ref().err().filter(|_| modern).and_then(error_code) {
                    Some(ErrorCode::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
                    Some(
                        ErrorCode::HEADER_MISMATCH
                        | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
                        | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
                    ) => StatusCode::BAD_REQUEST,
                    _ => StatusCode::OK,
                };
                json(status, Message::Response { id, outcome })
            }
            first => self.stream_after(first),
        }
    }

    /// Starts the event stream at once.
    pub fn stream(self) -> Response {
        self.stream_after(Next::Silence)
    }

    fn stream_after(self, first: Next) -> Response {
        let rest = stream::unfold(self, async |mut reply| match reply.next().await {
            Next::End => None,
            next => Some((next, reply)),
        });
        let mut response =
            streamed(stream::iter([first]).chain(rest).flat_map(|next| match next {
                Next::Event(parcel) => parcel.into_pieces().boxed(),
                Next::Last(message) => pieces(event(message)),
                // A comment keeps the connection in use.
                Next::Silence | Next::End => pieces(b":\n\n".to_vec()),
            }));
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM_MIME_TYPE));
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        response
    }

    async fn next(&mut self) -> Next {
        if !self.work.is_terminated() {
            tokio::select! {
                biased;
                Some(parcel) = self.events.recv() => return self.taken(parcel),
                last = &mut self.work => self.last = last,
                () = tokio::time::sleep(KEEP_ALIVE) => return Next::Silence,
            }
        }
        match self.events.try_recv() {
            Ok(parcel) => self.taken(parcel),
            Err(_) => self.last.take().map_or(Next::End, Next::Last),
        }
    }

    fn taken(&self, parcel: Parcel) -> Next {
        self.backlog.bytes.fetch_sub(parcel.length(), Relaxed);
        self.backlog.shrunk.notify_one();
        Next::Event(parcel)
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if self.is_lasting && !self.work.is_terminated() {
            tokio::spawn(std::mem::replace(&mut self.work, Fuse::terminated()));
        }
    }
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

pub fn refusal(status: StatusCode, id: Option<Id>, error: Json) -> Response {
    json(status, Message::Response { id, outcome: Err(error) })
}

fn json(status: StatusCode, message: Message) -> Response {
    let body = message.into_text().into_bytes();
    let length = body.len();
    let mut response = match length <= PIECE {
        true => Response::new(Either::Left(Full::from(body))),
        false => streamed(pieces(body)),
    };
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON_MIME_TYPE));
    response
}

fn streamed(pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    Response::new(Either::Right(StreamBody::new(pieces.map_ok(Frame::data).boxed())))
}

/// hyper takes the next piece only when the host has read the last, so the rest of a large message
/// stays on our budget.
fn pieces(bytes: Vec<u8>) -> BoxStream<'static, io::Result<Bytes>> {
    match bytes.len() <= PIECE {
        true => stream::iter([Ok(bytes.into())]).boxed(),
        false => Parcel::new(bytes).into_pieces().boxed(),
    }
}

fn event(message: Message) -> Vec<u8> {
    let mut bytes = b"event: message\ndata: ".to_vec();
    Framing::Lines.encode(&message.into_text(), &mut bytes);
    bytes.push(b'\n');
    bytes
}
