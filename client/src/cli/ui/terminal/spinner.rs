//! A spinner or a bar on stderr. It has no thread, and costs nothing until a wait is noticeable.
//!
//! The line always stops short of the terminal's edge. indicatif pads its own to the edge, where
//! an echoed `^C` wraps it and leaves it on the screen.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::output::stderr_is_terminal;
use super::styled::{DIM, NAME, StyledText};
use crate::os::tty;

const NOTICEABLE: Duration = Duration::from_millis(200);
const FRAME: Duration = Duration::from_millis(70);
const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const BAR_WIDTH: usize = 24;
const MARGIN: usize = 6;
const ERASE_LINE: &[u8] = b"\r\x1b[K";

pub struct Spinner {
    began: Instant,
    next_frame: Instant,
    frames: usize,
    label: StyledText,
    fraction: Option<f64>,
    visible: bool,
}

impl Spinner {
    pub fn new(label: &str) -> Self {
        let began = Instant::now();
        let next_frame = began + NOTICEABLE;
        Self { began, next_frame, frames: 0, label: label.into(), fraction: None, visible: false }
    }

    /// Says what is being waited for, and how much of it is done if that is known.
    pub fn set(&mut self, label: &str, fraction: Option<f64>) {
        self.label = label.into();
        self.fraction = fraction.map(|it| it.clamp(0.0, 1.0));
    }

    pub fn tick(&mut self) {
        let now = Instant::now();
        if now < self.next_frame {
            return;
        }
        self.next_frame = now + FRAME;
        self.frames += 1;
        if !stderr_is_terminal() || std::env::var_os("TERM").is_some_and(|it| it == "dumb") {
            return;
        }
        let room = tty::columns(io::stderr()).unwrap_or(80).saturating_sub(MARGIN);
        let choice = anstream::AutoStream::choice(&io::stderr());
        let mut frame = anstream::AutoStream::new(ERASE_LINE.to_vec(), choice);
        let _ = write!(frame, "{}", self.line().fit(room));
        self.visible = io::stderr().write_all(&frame.into_inner()).is_ok();
    }

    /// Gives the line back for other output. The spinner returns after a pause.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.visible) {
            let _ = io::stderr().write_all(ERASE_LINE);
        }
        self.next_frame = Instant::now() + NOTICEABLE;
    }

    fn line(&self) -> StyledText {
        let mut line = StyledText::of(NAME, FRAMES[self.frames % FRAMES.len()])
            .styled(DIM, format!(" {:>2}s ", self.began.elapsed().as_secs()));
        if let Some(fraction) = self.fraction {
            let done = (fraction * BAR_WIDTH as f64) as usize;
            line = line
                .styled(NAME, "━".repeat(done))
                .styled(DIM, "─".repeat(BAR_WIDTH - done))
                .plain(format!(" {:>3.0}% ", fraction * 100.0));
        }
        line.append(self.label.clone())
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.clear();
    }
}
