//! The terminal, borrowed. Dropping a [`Screen`] gives it back as it was, and so does a panic.

use std::io;
use std::mem::ManuallyDrop;

use ratatui::crossterm::{cursor, execute};
use ratatui::{DefaultTerminal, Frame};

use crate::os::signals;

/// ratatui's own clean-up panics on a terminal that has hung up, so it is never run.
pub struct Screen(ManuallyDrop<DefaultTerminal>);

impl Screen {
    pub fn enter() -> io::Result<Self> {
        ratatui::try_init().map(ManuallyDrop::new).map(Self).inspect_err(|_| restore())
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.0.draw(paint).map(drop)
    }

    /// Ctrl-Z, which is an ordinary key in raw mode. Returns when the shell resumes the job.
    pub fn suspend(self) -> io::Result<Self> {
        drop(self);
        signals::suspend()?;
        Self::enter()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// If this fails, there is no terminal left to restore.
fn restore() {
    let _ = ratatui::try_restore();
    let _ = execute!(io::stdout(), cursor::Show);
}
