//! The terminal as a device: its width, its keyboard and its echo.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 80_000_000 };

/// The terminal's keys, even when stdin is a pipe.
pub struct Keyboard(File);

/// While it lives, keys are not echoed: they wait for the next prompt, and do not garble output.
pub struct EchoOff(Termios);

/// The width of `stream`, if it is a terminal that knows it.
pub fn columns(stream: impl AsFd) -> Option<usize> {
    let size = termios::tcgetwinsize(stream).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

impl Keyboard {
    pub fn open() -> io::Result<Self> {
        if io::stdin().is_terminal() {
            return Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()));
        }
        File::open("/dev/tty").map(Self)
    }

    /// Drops the keys that have been pressed and not yet read.
    pub fn discard_pending(&self) -> io::Result<()> {
        Ok(termios::tcflush(&self.0, QueueSelector::IFlush)?)
    }

    /// Waits a moment for input, and says whether there is any.
    pub fn poll(&mut self) -> bool {
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&POLL_INTERVAL)) == Ok(1)
    }

    /// Reads byte by byte, because a buffer would carry keys over to the next question.
    pub fn read_line(mut self) -> Option<String> {
        let mut line = Vec::new();
        let mut byte = [0];
        loop {
            self.0.read_exact(&mut byte).ok()?;
            match byte {
                [b'\n'] => return Some(String::from_utf8_lossy(&line).into_owned()),
                [byte] => line.push(byte),
            }
        }
    }
}

impl EchoOff {
    pub fn begin() -> Option<Self> {
        let before = termios::tcgetattr(io::stdin()).ok()?;
        let mut silent = before.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &silent).ok()?;
        Some(Self(before))
    }
}

impl Drop for EchoOff {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
