//! Reads a response, whole or as server-sent events, holding no more of it than a limit allows.

use std::future::ready;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BodyError {
    #[error("a message is larger than the limit")]
    TooLarge,
    /// The connection broke, or the event stream is not UTF-8.
    #[error("{0}")]
    Broken(String),
}

pub async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(BodyError::TooLarge);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The events of `response`, each of at most `limit` bytes. The stream ends after an error.
pub fn events(
    response: Response,
    limit: usize,
) -> impl Stream<Item = Result<Sse, BodyError>> + Unpin + Send {
    events_in(response.bytes_stream().err_into().boxed(), limit)
}

impl From<reqwest::Error> for BodyError {
    fn from(error: reqwest::Error) -> Self {
        Self::Broken(super::cause(&error))
    }
}

/// As [`events`], for a caller that also looks at the bytes.
pub fn events_in(
    chunks: impl Stream<Item = Result<Bytes, BodyError>> + Unpin,
    limit: usize,
) -> impl Stream<Item = Result<Sse, BodyError>> + Unpin {
    let mut meter = Meter { limit, ..Meter::default() };
    // Some servers close the connection without the blank line that ends their last event.
    let chunks = chunks.chain(stream::once(ready(Ok(Bytes::from_static(b"\n\n")))));
    let metered = chunks.flat_map(move |chunk| {
        let overflow = chunk.as_ref().ok().and_then(|chunk| meter.overflow(chunk));
        let admitted = chunk.map(|chunk| chunk.slice(..overflow.unwrap_or(chunk.len())));
        stream::iter([admitted].into_iter().chain(overflow.map(|_| Err(BodyError::TooLarge))))
    });
    SseByteStream::new(metered).map_err(|error| match error {
        sse_stream::Error::Body(error) => {
            error.downcast().map_or_else(|other| BodyError::Broken(other.to_string()), |own| *own)
        }
        other => BodyError::Broken(other.to_string()),
    })
}

/// Counts the bytes of the current event without its line ends. The parser has no limit itself.
#[derive(Default)]
struct Meter {
    limit: usize,
    size: usize,
    /// The last byte seen.
    previous: u8,
}

impl Meter {
    /// Where the line starts that takes an event past the limit, if `chunk` has one.
    fn overflow(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', chunk).chain([chunk.len()]) {
            if end > start {
                self.size += end - start;
                self.previous = chunk[end - 1];
            }
            if self.size > self.limit {
                return Some(start);
            }
            if let Some(&byte) = chunk.get(end) {
                if matches!((self.previous, byte), (b'\n', _) | (b'\r', b'\r')) {
                    self.size = 0;
                }
                self.previous = byte;
            }
            start = end + 1;
        }
        None
    }
}

/// The data of each event in `text`, had it come in pieces of `size` bytes.
#[cfg(any(test, fuzzing))]
pub fn replay(text: &[u8], size: usize, limit: usize) -> Vec<Result<String, BodyError>> {
    let chunks = stream::iter(text.chunks(size).map(|chunk| Ok(Bytes::copy_from_slice(chunk))));
    let data = events_in(chunks, limit).try_filter_map(|event| ready(Ok(event.data)));
    futures::FutureExt::now_or_never(data.collect()).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_for_one_event_wherever_the_chunks_end() {
        let text = "data:12345\n\n: alive\n\n: alive\n\ndata:明\n\ndata:1\ndata:2\n\ndata:3\n\n";
        for line_end in ["\n", "\r\n", "\r"] {
            let text = text.replace('\n', line_end);
            for size in 1..=text.len() {
                let expected = [Ok("12345".into()), Ok("明".into()), Err(BodyError::TooLarge)];
                assert_eq!(replay(text.as_bytes(), size, 10), expected, "{line_end:?} {size}");
            }
        }
    }

    #[test]
    fn the_last_event_needs_no_blank_line() {
        for text in ["data:1", "data:1\n", "data:1\r", "data:1\r\n", "data:1\n\n"] {
            assert_eq!(replay(text.as_bytes(), 3, 10), [Ok("1".into())], "{text:?}");
        }
    }
}
