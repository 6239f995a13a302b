//! The console as a device: its width, its keyboard and its echo.

use std::io::{self, IsTerminal};
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyCode};
use ratatui::crossterm::terminal;
use unicode_width::UnicodeWidthChar;

const POLL_INTERVAL: Duration = Duration::from_millis(80);

/// The console's keys, even when stdin is a pipe. The line is edited here, because the console's
/// own editing cannot be broken off when a question is withdrawn.
pub struct Keyboard(String);

/// The console echoes keys only while a program reads a line, so there is nothing to turn off.
pub struct EchoOff;

/// The width of `stream`, if it is a console.
pub fn columns(stream: impl IsTerminal) -> Option<usize> {
    terminal::size().ok().filter(|_| stream.is_terminal()).map(|(columns, _)| columns.into())
}

impl Keyboard {
    pub fn open() -> io::Result<Self> {
        event::poll(Duration::ZERO).map(|_| Self(String::new()))
    }

    /// Drops the keys that have been pressed and not yet read.
    pub fn discard_pending(&self) -> io::Result<()> {
        while event::poll(Duration::ZERO)? {
            event::read()?;
        }
        Ok(())
    }

    /// Waits a moment for input, and says whether a line is complete.
    pub fn poll(&mut self) -> bool {
        while event::poll(POLL_INTERVAL).unwrap_or(false) {
            let Ok(Event::Key(key)) = event::read() else { continue };
            match key.code {
                _ if key.is_release() => {}
                KeyCode::Enter => {
                    eprintln!();
                    return true;
                }
                KeyCode::Backspace => {
                    let width = self.0.pop().and_then(char::width).unwrap_or(0);
                    eprint!("{}", "\x08 \x08".repeat(width));
                }
                KeyCode::Char(c) => {
                    self.0.push(c);
                    eprint!("{c}");
                }
                _ => {}
            }
        }
        false
    }

    pub fn read_line(self) -> Option<String> {
        Some(self.0)
    }
}

impl EchoOff {
    pub fn begin() -> Option<Self> {
        Some(Self)
    }
}
