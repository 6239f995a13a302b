//! The doctor's findings. People see each check as it ends; `--json` gives them all at once.

use serde::Serialize;
use serde_json::json;
use swb_protocol::{Error, ErrorKind, Problem, Result, Severity};

use crate::cli::commands::Format;
use crate::cli::ui::terminal::{self, BAD, BOLD, CAUTION, DIM, GOOD, NAME, PLAIN, StyledText};

const INDENT: &str = "         ";

pub struct Report {
    format: Format,
    checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    layer: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    pub verdict: Diagnosis,
    detail: String,
    problems: Vec<Problem>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Config,
    Daemon,
    Server,
    Model,
    Round,
}

/// Ordered by severity, so that `max` gives the worse of two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    Ok,
    Skipped,
    Warning,
    Failed,
}

impl Report {
    pub fn new(format: Format) -> Self {
        Self { format, checks: Vec::new() }
    }

    pub fn add(&mut self, check: Check) -> Result<()> {
        if !self.format.json {
            terminal::print(check.lines())?;
        }
        self.checks.push(check);
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let count = |verdict| self.checks.iter().filter(|check| check.verdict == verdict).count();
        let failed = count(Diagnosis::Failed);
        let warned = count(Diagnosis::Warning);
        let result = json!({"ok": failed == 0, "checks": self.checks});
        match (failed, warned) {
            (0, 0) => self.format.done(&result, "No problems found."),
            (0, _) => {
                let warned = counted(warned, "check");
                self.format.done(&result, &format!("Nothing failed; {warned} gave a warning."))
            }
            _ => {
                self.format.show(&result, |_| Ok(()))?;
                Err(ErrorKind::ServerError.error(format!("{} failed", counted(failed, "check"))))
            }
        }
    }
}

impl Check {
    pub fn new(layer: Stage, name: Option<&str>, detail: impl Into<String>) -> Self {
        let name = name.map(str::to_owned);
        let detail = detail.into();
        Self { layer, name, verdict: Diagnosis::Ok, detail, problems: Vec::new() }
    }

    pub fn skipped(layer: Stage, name: Option<&str>, why: &str) -> Self {
        Self { verdict: Diagnosis::Skipped, ..Self::new(layer, name, why) }
    }

    pub fn error(self, errors: impl IntoIterator<Item = Error>) -> Self {
        self.problems(errors.into_iter().map(|error| Problem::new(Severity::Error, None, error)))
    }

    pub fn warning(self, warning: Option<Error>) -> Self {
        self.problems(warning.map(|warning| Problem::new(Severity::Warning, None, warning)))
    }

    /// Skips the problems that this check already lists.
    pub fn problems(mut self, problems: impl IntoIterator<Item = Problem>) -> Self {
        for problem in problems {
            self.verdict = self.verdict.max(match problem.severity {
                Severity::Warning => Diagnosis::Warning,
                _ => Diagnosis::Failed,
            });
            if !self.problems.iter().any(|known| known.message.contains(&problem.message)) {
                self.problems.push(problem);
            }
        }
        self
    }

    fn lines(&self) -> Vec<StyledText> {
        let verdict = match self.verdict {
            Diagnosis::Ok => StyledText::of(GOOD, "ok       "),
            Diagnosis::Skipped => StyledText::of(DIM, "skipped  "),
            Diagnosis::Warning => StyledText::of(CAUTION, "warning  "),
            Diagnosis::Failed => StyledText::of(BAD, "failed   "),
        };
        let layer = match self.layer {
            Stage::Config => "config",
            Stage::Daemon => "daemon",
            Stage::Server => "server",
            Stage::Model => "model",
            Stage::Round => "tool round",
        };
        let mut heading = verdict.styled(BOLD, layer);
        if let Some(name) = &self.name {
            heading = heading.plain(" ").styled(NAME, name);
        }
        if !self.detail.is_empty() {
            heading = heading.styled(DIM, format!(": {}", self.detail));
        }
        let indented = |text: &str| text.trim_end().replace('\n', &format!("\n{INDENT}"));
        let mut lines = vec![heading];
        for Problem { message, hint, .. } in &self.problems {
            lines.push(StyledText::from(INDENT).block(PLAIN, indented(message)));
            let fix =
                |hint| StyledText::from(INDENT).styled(BOLD, "fix: ").block(PLAIN, indented(hint));
            lines.extend(hint.as_deref().map(fix));
        }
        lines
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
