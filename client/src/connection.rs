//! One blocking connection to the daemon: messages out, messages in.
//!
//! A read gives up after a short tick, so that one thread can wait, animate and notice Ctrl-C.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

use interprocess::local_socket::Stream;
use swb_protocol::{Decoder, Error, Framing, Message};

use crate::{dial, os};

const TICK: Duration = Duration::from_millis(80);
const SMALLEST_READ: usize = 4 * 1024;
const LARGEST_READ: usize = 256 * 1024;
const MOST_READ_AHEAD: usize = 4096;

pub(crate) struct Connection {
    stream: Stream,
    decoder: Decoder,
    read_ahead: VecDeque<Message>,
    /// Whether the daemon has sent anything.
    pub is_greeted: bool,
    /// How long we have listened and heard nothing. It is counted in ticks, so that the time for
    /// which this process was suspended is not held against the daemon.
    pub silence: Duration,
}

impl Connection {
    pub fn new(stream: Stream) -> Self {
        // The daemon applies the configured limit before it relays anything.
        let decoder = Decoder::new(Some(Framing::Lines), usize::MAX);
        Self {
            stream,
            decoder,
            read_ahead: VecDeque::new(),
            is_greeted: false,
            silence: Duration::ZERO,
        }
    }

    pub fn not_answering(&self) -> Error {
        dial::not_answering(&self.stream)
    }

    pub fn send(&mut self, message: Message) -> io::Result<()> {
        let mut frame = Vec::new();
        Framing::Lines.encode(&message.into_text(), &mut frame);
        self.stream.write_all(&frame)
    }

    /// Returns when the daemon has closed the connection.
    pub fn wait_until_closed(mut self) {
        while self.receive().is_ok() {}
    }

    /// The socket, and what has been read from it but not yet taken.
    #[cfg(feature = "cli")]
    pub fn into_parts(self) -> (Stream, Decoder) {
        (self.stream, self.decoder)
    }

    /// The next message, or `None` after a tick or a signal. A closed connection is an error.
    pub fn receive(&mut self) -> io::Result<Option<Message>> {
        self.read_ahead.pop_front().map_or_else(|| self.read(TICK), |message| Ok(Some(message)))
    }

    /// The messages that have arrived, without waiting. They are left for [`Connection::receive`].
    pub fn peek(&mut self) -> io::Result<&VecDeque<Message>> {
        while self.read_ahead.len() < MOST_READ_AHEAD
            && let Some(message) = self.read(Duration::ZERO)?
        {
            self.read_ahead.push_back(message);
        }
        self.silence = Duration::ZERO;
        Ok(&self.read_ahead)
    }

    fn read(&mut self, limit: Duration) -> io::Result<Option<Message>> {
        use io::ErrorKind::UnexpectedEof;
        loop {
            if let Some(frame) = self.decoder.next_frame() {
                let text =
                    str::from_utf8(frame.map_err(io::Error::other)?).map_err(io::Error::other)?;
                let message = Message::parse(text).map_err(|(_, error)| error.message);
                return message.map(Some).map_err(io::Error::other);
            }
            match self.fill(limit) {
                Ok(0) => return Err(io::Error::new(UnexpectedEof, "it closed the connection")),
                Ok(_) => {}
                Err(error) if is_tick(&error) => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    fn fill(&mut self, limit: Duration) -> io::Result<usize> {
        let held = self.decoder.buffer().len();
        let more = held.clamp(SMALLEST_READ, LARGEST_READ);
        let buffer = self.decoder.room_for(more);
        buffer.resize(held + more, 0);
        let read = os::socket::read_within(&self.stream, &mut buffer[held..], limit);
        buffer.truncate(held + read.as_ref().unwrap_or(&0));
        match &read {
            Ok(_) => {
                self.is_greeted = true;
                self.silence = Duration::ZERO;
            }
            Err(_) => self.silence += limit,
        }
        read
    }
}

fn is_tick(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}
