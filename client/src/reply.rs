//! The wait for one reply, with the progress, events and questions that come before it.
//!
//! A wait ends as [`Ended::Unread`] only when it is certain that no daemon read the request.

use std::io;
use std::time::{Duration, Instant};

use swb_protocol::{
    ApprovalRequest, ApprovalResult, CancelParams, CancelRequest, Error, ErrorKind, Event,
    EventReport, Id, InputRequest, Json, Message, Method, Notification, Problem, Progress,
    ProgressParams, ProgressReport, Result, Severity,
};

use crate::connection::Connection;
use crate::dial::GREETING_TIMEOUT;
use crate::observer::Observer;
use crate::os;

/// The id of the requests that set a connection up. The caller's count from 1.
const OWN_ID: u64 = 0;
/// How long the daemon gets to confirm a cancellation. Hanging up cancels too.
const CANCEL_GRACE: Duration = Duration::from_secs(2);

const PING: &str = "$/ping";
const PING_AFTER: Duration = Duration::from_secs(3);

enum Liveness {
    Alive,
    Pinged,
    /// The observer has been told that the daemon does not answer.
    Reported,
}

/// Why a connection is of no more use.
pub(crate) enum Ended {
    /// The daemon went away with the request still in the socket.
    Unread,
    Failed(Error),
}

/// Makes a request that is safe to repeat, so a lost connection counts as [`Ended::Unread`].
pub(crate) fn ask<M: Method>(
    connection: &mut Connection,
    params: &M::Params,
    observer: &mut dyn Observer,
) -> Result<M::Result, Ended> {
    let (method, params) = (M::NAME.to_owned(), Some(Json::of(params)));
    connection
        .send(Message::Request { id: OWN_ID.into(), method, params })
        .or(Err(Ended::Unread))?;
    match await_reply(connection, OWN_ID, observer) {
        Ok(Ok(result)) => {
            result.parse().map_err(|error| Ended::Failed(unreadable(M::NAME, &error)))
        }
        Ok(Err(error)) => Err(Ended::Failed(decode_error(M::NAME, &error))),
        Err(Ended::Failed(error)) if error.kind == ErrorKind::OutcomeUnknown => Err(Ended::Unread),
        Err(ended) => Err(ended),
    }
}

pub(crate) fn await_reply(
    connection: &mut Connection,
    id: u64,
    observer: &mut dyn Observer,
) -> Result<Result<Json, Json>, Ended> {
    let mut heard = false;
    let mut liveness = Liveness::Alive;
    loop {
        if observer.tick().is_break() {
            return cancel(connection, id);
        }
        let message = match connection.receive() {
            Ok(Some(message)) => message,
            Ok(None) => {
                liveness = check_liveness(connection, liveness, observer)?;
                continue;
            }
            Err(error) if !heard && os::socket::peer_left_data_unread(&error) => {
                return Err(Ended::Unread);
            }
            Err(error) => return Err(lost(&error)),
        };
        heard = true;
        liveness = Liveness::Alive;
        match message {
            message if answers_ping(&message) => {}
            // A refusal with no id is of a message too large to read, and only ours is in flight.
            Message::Response { outcome, .. } => return Ok(outcome),
            Message::Notification { method, params } if method == ProgressReport::NAME => {
                if let Ok(ProgressParams { value, .. }) = params.unwrap_or_default().parse() {
                    observer.progress(value);
                }
            }
            Message::Notification { method, params } if method == EventReport::NAME => {
                observer.event(params.unwrap_or_default().parse().unwrap_or(Event::Unknown));
            }
            Message::Notification { .. } => {}
            Message::Request { id: question, method, params } => {
                let still_open = &mut || is_open(connection, &question);
                let outcome = answer(&method, &params.unwrap_or_default(), observer, still_open);
                // Cancel without answering, or the request would go on for a moment.
                if observer.tick().is_break() {
                    return cancel(connection, id);
                }
                let outcome = outcome.map_err(|error| Json::of(&error));
                let response = Message::Response { id: Some(question), outcome };
                // If the daemon has gone, the next read says so, after any reply that it sent.
                let _ = connection.send(response);
            }
        }
    }
}

/// Asks a silent daemon for a sign of life. If it has never sent anything, the request fails. If
/// it froze during the request, the observer is warned and the wait goes on, since the reply comes
/// when it resumes.
fn check_liveness(
    connection: &mut Connection,
    liveness: Liveness,
    observer: &mut dyn Observer,
) -> Result<Liveness, Ended> {
    let is_frozen = connection.silence > GREETING_TIMEOUT;
    Ok(match liveness {
        _ if is_frozen && !connection.is_greeted => {
            return Err(Ended::Failed(connection.not_answering()));
        }
        Liveness::Alive if connection.is_greeted && connection.silence > PING_AFTER => {
            // No release has this method, so any live daemon refuses it at once.
            let id = Id::Text(PING.into());
            let _ = connection.send(Message::Request { id, method: PING.into(), params: None });
            Liveness::Pinged
        }
        Liveness::Pinged if is_frozen => {
            let problem = Problem::new(Severity::Warning, None, connection.not_answering());
            observer.progress(Progress::Warning { problem });
            Liveness::Reported
        }
        unchanged => unchanged,
    })
}

fn answers_ping(message: &Message) -> bool {
    matches!(message, Message::Response { id: Some(Id::Text(id)), .. } if id == PING)
}

fn answer(
    method: &str,
    params: &Json,
    observer: &mut dyn Observer,
    still_open: &mut dyn FnMut() -> bool,
) -> Result<Json> {
    let invalid = |error: serde_json::Error| ErrorKind::InvalidParams.error(error.to_string());
    match method {
        ApprovalRequest::NAME => {
            let decision = observer.approve(&params.parse().map_err(invalid)?, still_open);
            Ok(Json::of(&ApprovalResult { decision }))
        }
        InputRequest::NAME => Ok(observer.elicit(&params.parse().map_err(invalid)?, still_open)),
        _ => Err(ErrorKind::UnknownMethod.error(format!("this client does not answer {method}"))),
    }
}

/// A question ends when the daemon withdraws it, replies to our request or hangs up.
fn is_open(connection: &mut Connection, question: &Id) -> bool {
    let ends_it = |message: &Message| match message {
        Message::Notification { method, params: Some(params) } if method == CancelRequest::NAME => {
            params.parse().is_ok_and(|CancelParams { id }| id == *question)
        }
        other => matches!(other, Message::Response { .. }) && !answers_ping(other),
    };
    connection.peek().is_ok_and(|arrived| !arrived.iter().any(ends_it))
}

/// Withdraws a request, and waits briefly for its reply, which shows that the server was told. The
/// connection is then kept, and with it the servers that are private to it.
fn cancel(connection: &mut Connection, id: u64) -> Result<Result<Json, Json>, Ended> {
    let id = Id::from(id);
    let params = Some(Json::of(&CancelParams { id: id.clone() }));
    let notice = Message::Notification { method: CancelRequest::NAME.into(), params };
    let cancelled = ErrorKind::Cancelled.error("interrupted; the request was cancelled");
    let deadline = Instant::now() + CANCEL_GRACE;
    let mut waiting = connection.send(notice).is_ok();
    while waiting && Instant::now() < deadline {
        waiting = match connection.receive() {
            Ok(Some(Message::Response { id: Some(answered), .. })) if answered == id => {
                return Ok(Err(Json::of(&cancelled)));
            }
            other => other.is_ok(),
        };
    }
    Err(Ended::Failed(cancelled))
}

pub(crate) fn decode_error(method: &str, error: &Json) -> Error {
    error.parse().unwrap_or_else(|error| unreadable(method, &error))
}

pub(crate) fn unreadable(method: &str, error: &serde_json::Error) -> Error {
    ErrorKind::Internal
        .error(format!("cannot read the daemon's reply to {method}: {error}"))
        .hint("It may be of another release. To replace it, run: swb daemon restart")
}

fn lost(error: &io::Error) -> Ended {
    Ended::Failed(
        ErrorKind::OutcomeUnknown
            .error(format!("lost the daemon after the request was sent: {error}"))
            .hint("The request may have run, so check before you repeat it. See: swb logs"),
    )
}
