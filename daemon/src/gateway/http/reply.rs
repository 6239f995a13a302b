//! HTTP responses. A request that yields only its result gets plain JSON; one that has anything to
//! say first gets an event stream. The response owns the work, so a modern host that hangs up
//! cancels it.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, Fuse, FusedFuture, FutureExt};
use futures::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};
use http_body_util::{Either, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use rmcp::model::ErrorCode;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, JSON_MIME_TYPE};
use swb_protocol::Message;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::events::{self, COMMENT, EventReceiver, EventSender, KEEP_ALIVE};
use crate::gateway::channel::ReplyChannel;
use crate::upstream::error_code;
use crate::wire::Reading;
use crate::wire::spool::PIECE;

type Events = StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>;
pub type Response = hyper::Response<Either<Full<Bytes>, Events>>;

/// The messages of one response: those sent on its channel, then the work's own.
pub struct Reply {
    reading: Arc<Reading>,
    sender: EventSender,
    events: EventReceiver,
    work: Work,
}

struct Work {
    future: Fuse<BoxFuture<'static, Option<Message>>>,
    /// Whether it goes on if the host hangs up.
    is_lasting: bool,
}

impl Reply {
    pub fn new(
        reading: &Arc<Reading>,
        work: impl FnOnce(ReplyChannel) -> BoxFuture<'static, Option<Message>>,
    ) -> Self {
        let (sender, events) = events::channel(reading);
        let future = work(ReplyChannel::Stream(sender.clone())).fuse();
        let work = Work { future, is_lasting: false };
        Self { reading: Arc::clone(reading), sender, events, work }
    }

    /// Up to 2025-11-25, a dropped connection is not a cancellation.
    pub fn lasting(mut self) -> Self {
        self.work.is_lasting = true;
        self
    }

    /// Waits for the first message, since that decides the status and the type.
    pub async fn respond(mut self, modern: bool) -> Response {
        tokio::select! {
            biased;
            last = &mut self.work.future => match last {
                Some(reply) if self.events.is_empty() => {
                    return json(&self.reading, status_of(&reply, modern), reply);
                }
                last => self.sender.finish(last),
            },
            () = self.events.ready() => {}
            () = sleep(KEEP_ALIVE) => {}
        }
        self.stream()
    }

    /// Starts the event stream at once. From here on the work is a task of its own, since the body
    /// is polled only while the host reads, and a call must end whether or not it does.
    pub fn stream(self) -> Response {
        let Self { sender, events, mut work, .. } = self;
        let future = std::mem::replace(&mut work.future, Fuse::terminated());
        let is_running = !future.is_terminated();
        let task = is_running.then(|| tokio::spawn(async move { sender.finish(future.await) }));
        let until_hung_up = task.filter(|_| !work.is_lasting).map(AbortOnDropHandle::new);
        // The head goes out with the first bytes of the body.
        let opening = events.is_empty().then(|| Ok(Bytes::from_static(COMMENT)));
        let body = stream::iter(opening).chain(events.into_body());
        let mut response = streamed(body.inspect(move |_| {
            let _kept_with_the_body = &until_hung_up;
        }));
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM_MIME_TYPE));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        response
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if self.is_lasting && !self.future.is_terminated() {
            tokio::spawn(std::mem::replace(&mut self.future, Fuse::terminated()));
        }
    }
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

fn status_of(reply: &Message, modern: bool) -> StatusCode {
    let code = match reply {
        Message::Response { outcome: Err(error), .. } if modern => error_code(error),
        _ => None,
    };
    match code {
        Some(ErrorCode::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(
            ErrorCode::HEADER_MISMATCH
            | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
            | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

pub fn json(reading: &Arc<Reading>, status: StatusCode, message: Message) -> Response {
    let body = message.into_text().into_bytes();
    let length = body.len();
    // hyper takes the next piece only when the host has read the last, so the rest of a large
    // message stays on our budget.
    let mut response = match length <= PIECE {
        true => Response::new(Either::Left(Full::from(body))),
        false => streamed(events::whole(reading, body).into_body()),
    };
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON_MIME_TYPE));
    response
}

fn streamed(pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    Response::new(Either::Right(StreamBody::new(pieces.map_ok(Frame::data).boxed())))
}
