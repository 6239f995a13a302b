//! Cuts a byte stream into messages: one per line, or LSP's `Content-Length` frames.
//!
//! Each byte is scanned once, and a message past the limit is skipped as it arrives, so the
//! buffer never holds more than the limit plus one read.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use memchr::memchr;

use crate::Id;

/// A buffer that grew past this for one large message is given back afterwards.
const KEPT_CAPACITY: usize = 128 * 1024;
/// How much of an oversized message is kept, from each end, to tell which request it answers.
const EXCERPT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    Lines,
    ContentLength,
}

#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameError {
    /// The message was dropped; the stream goes on. `head` and `tail` are its two ends.
    TooLarge { limit: usize, head: String, tail: String },
    /// The stream cannot be followed any further.
    BadHeader,
}

#[derive(Debug)]
pub struct Decoder {
    framing: Option<Framing>,
    limit: usize,
    buffer: Vec<u8>,
    /// Where the unread bytes start, and how many of them are known to hold no newline.
    start: usize,
    scanned: usize,
    state: State,
}

#[derive(Debug)]
enum State {
    /// Reading a line: a message, or a header after the `Content-Length` seen so far.
    Line {
        length: Option<usize>,
    },
    Body {
        length: usize,
    },
    SkippingLine {
        head: String,
    },
    SkippingBody {
        remaining: usize,
    },
    /// The stream ended inside a body.
    Cut,
}

impl Framing {
    /// Appends one framed message to `out`.
    pub fn encode(self, message: &str, out: &mut Vec<u8>) {
        out.extend_from_slice(self.header(message.len()).as_bytes());
        let start = out.len();
        out.extend_from_slice(message.as_bytes());
        self.flatten(&mut out[start..]);
        out.extend_from_slice(self.trailer().as_bytes());
    }

    /// What goes before a message of `length` bytes.
    pub fn header(self, length: usize) -> String {
        match self {
            Self::Lines => String::new(),
            Self::ContentLength => format!("Content-Length: {length}\r\n\r\n"),
        }
    }

    /// What goes after a message.
    pub fn trailer(self) -> &'static str {
        match self {
            Self::Lines => "\n",
            Self::ContentLength => "",
        }
    }

    /// Puts JSON on one line if the framing needs that. A line break in JSON is always padding.
    pub fn flatten(self, mut json: &mut [u8]) {
        while let (Self::Lines, Some(at)) = (self, memchr::memchr2(b'\n', b'\r', json)) {
            json[at] = b' ';
            json = &mut json[at..];
        }
    }
}

impl Decoder {
    /// With no `framing`, the first line decides: a `Content-` header, or a message.
    pub fn new(framing: Option<Framing>, limit: usize) -> Self {
        let state = State::Line { length: None };
        Self { framing, limit, buffer: Vec::new(), start: 0, scanned: 0, state }
    }

    pub fn framing(&self) -> Framing {
        self.framing.unwrap_or(Framing::Lines)
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    /// The buffer to append newly read bytes to.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.buffer.drain(..self.start);
        self.start = 0;
        &mut self.buffer
    }

    /// Whether it has spare room from a large message, and no small one has followed that yet.
    pub fn may_reuse_room(&self) -> bool {
        self.has_spare_room() && (self.start > KEPT_CAPACITY || !self.unread().is_empty())
    }

    fn has_spare_room(&self) -> bool {
        self.unread().len() < KEPT_CAPACITY / 2 && self.buffer.capacity() > KEPT_CAPACITY * 2
    }

    /// As [`Decoder::buffer`], with room for at least `bytes` more, and no spare room.
    pub fn room_for(&mut self, bytes: usize) -> &mut Vec<u8> {
        if self.has_spare_room() {
            self.buffer().shrink_to(KEPT_CAPACITY);
        }
        let buffer = self.buffer();
        buffer.reserve(bytes);
        buffer
    }

    /// Marks the end of the stream, so that a last line with no newline still counts.
    pub fn finish(&mut self) {
        match self.state {
            State::Body { length } if self.unread().len() < length => self.state = State::Cut,
            _ if self.framing() == Framing::Lines => self.buffer.push(b'\n'),
            _ => {}
        }
    }

    /// The next whole message, or `None` if more bytes are needed.
    pub fn next_frame(&mut self) -> Option<Result<&[u8], FrameError>> {
        Some(self.next_range()?.map(|range| self.buffer[range].trim_ascii()))
    }

    /// As [`Decoder::next_frame`], but a large message takes the buffer with it, to spare a copy.
    pub fn take_frame(&mut self) -> Option<Result<Cow<'_, [u8]>, FrameError>> {
        Some(self.next_range()?.map(|range| {
            if range.len() < KEPT_CAPACITY.max(self.unread().len()) {
                return Cow::Borrowed(self.buffer[range].trim_ascii());
            }
            let rest = self.buffer.split_off(std::mem::take(&mut self.start));
            let mut frame = std::mem::replace(&mut self.buffer, rest);
            frame.truncate(range.end);
            frame.drain(..range.start);
            Cow::Owned(frame)
        }))
    }

    fn next_range(&mut self) -> Option<Result<Range<usize>, FrameError>> {
        loop {
            match self.state {
                State::Line { length } => {
                    let Some(line) = self.take_line() else {
                        self.start_skipping_if_too_long()?;
                        continue;
                    };
                    let text = self.buffer[line.clone()].trim_ascii();
                    if text.is_empty() && length.is_none() {
                        continue;
                    }
                    if *self.framing.get_or_insert_with(|| detect(text)) == Framing::Lines {
                        return Some(match text.len() > self.limit {
                            true => Err(self.too_large(head(text), tail(text))),
                            false => Ok(line),
                        });
                    }
                    match after_header(text, length) {
                        Some(state) => self.state = state,
                        None => return Some(Err(FrameError::BadHeader)),
                    }
                }
                State::Body { length } if length > self.limit => {
                    let head = head(self.unread().get(..length.min(EXCERPT))?);
                    self.state = State::SkippingBody { remaining: length };
                    return Some(Err(self.too_large(head, String::new())));
                }
                State::Body { length } => {
                    let body = self.start..self.start + self.unread().get(..length)?.len();
                    self.start = body.end;
                    self.state = State::Line { length: None };
                    return Some(Ok(body));
                }
                State::Cut => return Some(Err(FrameError::BadHeader)),
                State::SkippingBody { remaining } => {
                    let skipped = remaining.min(self.unread().len());
                    self.start += skipped;
                    if skipped < remaining {
                        self.state = State::SkippingBody { remaining: remaining - skipped };
                        return None;
                    }
                    self.state = State::Line { length: None };
                }
                State::SkippingLine { ref head } => {
                    let head = head.clone();
                    let Some(line) = self.take_line() else {
                        self.scanned = self.scanned.min(EXCERPT);
                        self.start = self.buffer.len() - self.scanned;
                        return None;
                    };
                    self.state = State::Line { length: None };
                    return Some(Err(
                        self.too_large(head, tail(self.buffer[line].trim_ascii_end()))
                    ));
                }
            }
        }
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn take_line(&mut self) -> Option<Range<usize>> {
        let Some(at) = memchr(b'\n', &self.unread()[self.scanned..]) else {
            self.scanned = self.unread().len();
            return None;
        };
        let line = self.start..self.start + self.scanned + at;
        self.start = line.end + 1;
        self.scanned = 0;
        Some(line)
    }

    fn start_skipping_if_too_long(&mut self) -> Option<()> {
        (self.unread().len() > self.limit.saturating_add(EXCERPT))
            .then(|| self.state = State::SkippingLine { head: head(self.unread()) })
    }

    fn too_large(&self, head: String, tail: String) -> FrameError {
        FrameError::TooLarge { limit: self.limit, head, tail }
    }
}

impl FrameError {
    /// The id of a dropped request, if it stands before the params or is the last member of a line.
    pub fn id(&self) -> Option<Id> {
        let Self::TooLarge { head, tail, .. } = self else { return None };
        let in_front =
            || head.split("\"params\"").next()?.split_once("\"id\"")?.1.split(',').next();
        let behind = || tail.rsplit_once("\"id\"")?.1.strip_suffix('}');
        serde_json::from_str(in_front().or_else(behind)?.trim_start().strip_prefix(':')?).ok()
    }
}

impl fmt::Display for FrameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge { limit, .. } => {
                write!(f, "a message is larger than {limit} bytes (limits.messageBytes)")
            }
            Self::BadHeader => {
                f.write_str("a frame's Content-Length is missing or is not its size in bytes")
            }
        }
    }
}

impl std::error::Error for FrameError {}

fn detect(first_line: &[u8]) -> Framing {
    match first_line.get(..8) {
        Some(start) if start.eq_ignore_ascii_case(b"content-") => Framing::ContentLength,
        _ => Framing::Lines,
    }
}

fn after_header(line: &[u8], length: Option<usize>) -> Option<State> {
    if line.is_empty() {
        return length.map(|length| State::Body { length });
    }
    let (name, value) = str::from_utf8(line).ok()?.split_once(':')?;
    if name.eq_ignore_ascii_case("content-length") {
        return Some(State::Line { length: Some(value.trim().parse().ok()?) });
    }
    let is_header = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_header.then_some(State::Line { length })
}

fn head(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(EXCERPT)]).into_owned()
}

fn tail(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(EXCERPT)..]).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LIMIT: usize = 400;

    fn decode(bytes: &[u8], chunk: usize) -> Vec<Result<String, &'static str>> {
        let mut decoder = Decoder::new(None, LIMIT);
        let mut frames = Vec::new();
        for piece in bytes.chunks(chunk) {
            decoder.buffer().extend_from_slice(piece);
            assert!(decoder.buffer().len() <= LIMIT + EXCERPT + chunk);
            while let Some(frame) = decoder.next_frame() {
                match frame {
                    Ok(bytes) => frames.push(Ok(String::from_utf8_lossy(bytes).into_owned())),
                    Err(FrameError::TooLarge { .. }) => frames.push(Err("large")),
                    Err(FrameError::BadHeader) => return [frames, vec![Err("header")]].concat(),
                }
            }
        }
        frames
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn messages_survive_any_chunking(
            messages in prop::collection::vec("\\{[a-z数:]{0,700}\\}", 1..6),
            framing in prop::sample::select(vec![Framing::Lines, Framing::ContentLength]),
            chunk in 1usize..900,
        ) {
            let mut bytes = Vec::new();
            for message in messages.iter() { framing.encode(message, &mut bytes); }
            let expected: Vec<_> =
                messages.into_iter().map(|m| if m.len() > LIMIT { Err("large") } else { Ok(m) }).collect();
            prop_assert_eq!(decode(&bytes, chunk), expected);
        }
    }

    #[test]
    fn sloppy_and_broken_frames() {
        let ok = || Ok("{}".to_owned());
        assert_eq!(decode(b"\r\n{}\r\n\n{}\n", 3), [ok(), ok()]);
        assert_eq!(decode(b"Content-Type: x\r\ncontent-length:2\n\n{}\r\n", 3), [ok()]);
        assert_eq!(decode(b"Content-Length: two\r\n\r\n{}", 3), [Err("header")]);
        assert_eq!(decode(b"Content-Length: 2\r\n\r\n{}{\"a\":1}\n", 3), [ok(), Err("header")]);
    }

    #[test]
    fn a_dropped_request_keeps_its_own_id_only() {
        for (text, id) in [
            (r#"{"id": 7, "params": {"id": 3}}"#, Some(7)),
            (r#"{"params":{"id":3},"jsonrpc":"2.0","id":7}"#, Some(7)),
            (r#"{"method":"m","params":{"id":3}}"#, None),
        ] {
            let error = FrameError::TooLarge { limit: 0, head: text.into(), tail: text.into() };
            assert_eq!(error.id(), id.map(Id::from), "{text}");
        }
    }

    #[test]
    fn a_large_messages_room_is_of_use_until_a_small_one_follows() {
        let mut decoder = Decoder::new(None, usize::MAX);
        for (message, expected) in [("x".repeat(3 * KEPT_CAPACITY), true), ("x".into(), false)] {
            decoder.buffer().extend_from_slice(format!("{message}\n").as_bytes());
            assert_eq!(decoder.next_frame(), Some(Ok(message.as_bytes())));
            assert_eq!(decoder.may_reuse_room(), expected);
        }
        assert!(decoder.room_for(1).capacity() <= KEPT_CAPACITY);
    }

    #[test]
    fn a_large_message_is_taken_without_its_neighbours() {
        let large = "x".repeat(KEPT_CAPACITY);
        let mut decoder = Decoder::new(None, usize::MAX);
        decoder.buffer().extend_from_slice(format!("a\n{large}\nb\n").as_bytes());
        assert_eq!(decoder.take_frame(), Some(Ok(Cow::Borrowed(&b"a"[..]))));
        assert!(matches!(decoder.take_frame(), Some(Ok(Cow::Owned(x))) if x == large.as_bytes()));
        assert_eq!(decoder.next_frame(), Some(Ok(&b"b"[..])));
    }

    #[test]
    fn pretty_json_goes_out_on_one_line() {
        let mut bytes = Vec::new();
        Framing::Lines.encode("{\r\n\"a\": \"\\n\"\n}", &mut bytes);
        assert_eq!(bytes, b"{  \"a\": \"\\n\" }\n");
    }
}
