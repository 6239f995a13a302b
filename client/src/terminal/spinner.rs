//! A spinner or a bar on stderr. It has no thread, and costs nothing until a wait is noticeable.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Line;

const NOTICEABLE: Duration = Duration::from_millis(200);
const STEPS: u64 = 1000;

pub struct Spinner {
    began: Instant,
    quiet_since: Instant,
    label: Line,
    fraction: Option<f64>,
    bar: Option<ProgressBar>,
}

impl Spinner {
    pub fn new(label: &str) -> Self {
        let now = Instant::now();
        Self { began: now, quiet_since: now, label: label.into(), fraction: None, bar: None }
    }

    /// Says what is being waited for, and how much of it is done if that is known.
    pub fn set(&mut self, label: &str, fraction: Option<f64>) {
        if let Some(bar) =
            self.bar.as_ref().filter(|_| fraction.is_some() != self.fraction.is_some())
        {
            bar.set_style(style(fraction.is_some()));
        }
        (self.label, self.fraction) = (label.into(), fraction);
    }

    pub fn tick(&mut self) {
        if self.quiet_since.elapsed() < NOTICEABLE {
            return;
        }
        // indicatif draws nothing unless stderr is a terminal.
        let bar = self.bar.get_or_insert_with(|| {
            ProgressBar::new(STEPS)
                .with_style(style(self.fraction.is_some()))
                .with_elapsed(self.began.elapsed())
                .with_finish(ProgressFinish::AndClear)
        });
        bar.update(|state| state.set_pos((self.fraction.unwrap_or(0.0) * STEPS as f64) as u64));
        // A line that fills the width would wrap at an echoed `^C`, and stay on the screen.
        let taken = if self.fraction.is_some() { 42 } else { 12 };
        let columns = super::columns(std::io::stderr()).unwrap_or(80);
        bar.set_message(self.label.clone().fit(columns.saturating_sub(taken)).to_string());
    }

    /// Gives the line back for other output. The spinner returns after a pause.
    pub fn clear(&mut self) {
        self.bar = None;
        self.quiet_since = Instant::now();
    }
}

fn style(with_bar: bool) -> ProgressStyle {
    let template = match with_bar {
        true => "{spinner:.cyan} {elapsed:>3.dim} {bar:24.cyan/dim} {percent:>3}% {msg}",
        false => "{spinner:.cyan} {elapsed:>3.dim} {msg}",
    };
    ProgressStyle::with_template(template)
        .expect("the templates are valid")
        .tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ ")
        .progress_chars("━╸─")
}
