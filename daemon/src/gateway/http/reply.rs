//! HTTP responses. A request that yields only its result gets plain JSON; one that has anything to
//! say first gets an event stream. The response drives the work, so a modern host that hangs up
//! cancels it.

use std::io;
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
use tokio::sync::mpsc;

use crate::gateway::channel::ReplyChannel;
use crate::upstream::error_code;
use crate::wire::spool::{PIECE, Parcel};

const QUEUED_MESSAGES: usize = 1024;
/// Node's fetch gives up on a response that is silent for five minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(25);

type Events = StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>;
pub type Response = hyper::Response<Either<Full<Bytes>, Events>>;

/// The messages of one response: those sent on its channel, then the work's own.
pub struct Reply {
    messages: mpsc::Receiver<Message>,
    work: Fuse<BoxFuture<'static, Option<Message>>>,
    last: Option<Message>,
    /// Whether the work goes on if the host hangs up.
    is_lasting: bool,
}

enum Next {
    Message(Message),
    Silence,
    End,
}

impl Reply {
    pub fn new(work: impl FnOnce(ReplyChannel) -> BoxFuture<'static, Option<Message>>) -> Self {
        let (sender, messages) = mpsc::channel(QUEUED_MESSAGES);
        Self {
            messages,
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
            Next::Message(Message::Response { id, outcome }) => {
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
            Next::Message(message) => self.stream_after(Some(message)),
            Next::Silence | Next::End => self.stream_after(None),
        }
    }

    pub fn stream_after(self, first: Option<Message>) -> Response {
        let rest = stream::unfold(self, async |mut reply| match reply.next().await {
            Next::Message(message) => Some((event(Some(message)), reply)),
            Next::Silence => Some((event(None), reply)),
            Next::End => None,
        });
        let mut response = streamed(stream::iter([event(first)]).chain(rest).flat_map(pieces));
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
                Some(message) = self.messages.recv() => return Next::Message(message),
                last = &mut self.work => self.last = last,
                () = tokio::time::sleep(KEEP_ALIVE) => return Next::Silence,
            }
        }
        self.messages.try_recv().ok().or_else(|| self.last.take()).map_or(Next::End, Next::Message)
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

/// With no message, a comment that keeps the connection in use.
fn event(message: Option<Message>) -> Vec<u8> {
    let Some(message) = message else { return b":\n\n".to_vec() };
    let mut bytes = b"event: message\ndata: ".to_vec();
    Framing::Lines.encode(&message.into_text(), &mut bytes);
    bytes.push(b'\n');
    bytes
}
