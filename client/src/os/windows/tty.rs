//! The console as a device: its width, its keyboard and its echo.

use std::io::{self, IsTerminal};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyCode};
use ratatui::crossterm::terminal;
use unicode_width::UnicodeWidthChar;

const POLL_INTERVAL: Duration = Duration::from_millis(80);

/// The console's keys, even when stdin is a pipe. The line is edited here, because the console's
/// own editing cannot be broken off when a question is withdrawn.
pub struct Keyboard(String);

/// The console echoes nothing by itself here, so only [`Keyboard`] has to know.
static ECHOES: AtomicBool = AtomicBool::new(true);

/// While it lives, keys are not echoed.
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
                    echo("\n");
                    return true;
                }
                KeyCode::Backspace => {
                    let width = self.0.pop().and_then(char::width).unwrap_or(0);
                    echo(&"\x08 \x08".repeat(width));
                }
                KeyCode::Char(c) => {
                    self.0.push(c);
                    echo(&c.to_string());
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
        ECHOES.swap(false, Relaxed).then(|| Self)
    }
}

impl Drop for EchoOff {
    fn drop(&mut self) {
        ECHOES.store(true, Relaxed);
    }
}

fn echo(text: &str) {
    if ECHOES.load(Relaxed) {
        eprint!("{text}");
    }
}
