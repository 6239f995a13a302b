//! The `limits` table. A value that cannot be read is reported, and its default stands.

use std::num::NonZeroUsize;
use std::time::Duration;

use swb_protocol::Result;

use super::report::SectionReport;
use crate::config::files::document::FileLimits;
use crate::config::files::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub message_bytes: usize,
    pub json_depth: usize,
    pub config_bytes: usize,
    pub requests_in_flight: usize,
    pub unsent_bytes: usize,
    pub instances_per_server: usize,
    pub model_rounds: usize,
    pub result_bytes: usize,
    pub tool_tokens: usize,
    pub list_wait: Duration,
    pub approval_timeout: Duration,
    /// For entries that set none of their own.
    pub timeouts: Timeouts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    pub start: Duration,
    /// How long a call may go without progress.
    pub call: Duration,
    /// Whether the user wrote `call`. If not, it gives way to a host that is still waiting.
    pub call_is_written: bool,
    pub drain: Duration,
    pub idle: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 64 << 20,
            json_depth: 128,
            config_bytes: 16 << 20,
            requests_in_flight: 1024,
            unsent_bytes: 128 << 20,
            instances_per_server: 8,
            model_rounds: 25,
            result_bytes: 32 << 10,
            tool_tokens: 20_000,
            list_wait: Duration::from_secs(5),
            approval_timeout: Duration::from_secs(3600),
            timeouts: Timeouts {
                start: Duration::from_secs(60),
                call: Duration::from_secs(120),
                call_is_written: false,
                drain: Duration::from_secs(60),
                idle: None,
            },
        }
    }
}

impl Limits {
    pub const KEYS: &[&str] = &[
        "messageBytes",
        "jsonDepth",
        "configBytes",
        "requestsInFlight",
        "unsentBytes",
        "instancesPerServer",
        "modelRounds",
        "resultBytes",
        "toolTokens",
        "listWait",
        "approvalTimeout",
        "startTimeout",
        "callTimeout",
        "drainTimeout",
        "idleTimeout",
    ];

    pub fn read(root: &Table, report: &mut SectionReport) -> Self {
        let mut limits = Self::default();
        let Some(table) = report.open(root, "limits", Self::KEYS) else { return limits };
        for (key, limit) in [
            ("messageBytes", &mut limits.message_bytes),
            ("jsonDepth", &mut limits.json_depth),
            ("configBytes", &mut limits.config_bytes),
            ("requestsInFlight", &mut limits.requests_in_flight),
            ("unsentBytes", &mut limits.unsent_bytes),
            ("instancesPerServer", &mut limits.instances_per_server),
            ("modelRounds", &mut limits.model_rounds),
            ("resultBytes", &mut limits.result_bytes),
            ("toolTokens", &mut limits.tool_tokens),
        ] {
            match table.number(key, "a whole number above zero") {
                Ok(number) => *limit = number.map_or(*limit, NonZeroUsize::get),
                Err(error) => report.errors.push(error),
            }
        }
        for (key, limit) in [
            ("listWait", &mut limits.list_wait),
            ("approvalTimeout", &mut limits.approval_timeout),
            ("startTimeout", &mut limits.timeouts.start),
            ("callTimeout", &mut limits.timeouts.call),
            ("drainTimeout", &mut limits.timeouts.drain),
        ] {
            match table.duration(key) {
                Ok(duration) => *limit = duration.unwrap_or(*limit),
                Err(error) => report.errors.push(error),
            }
        }
        match idle_timeout(&table, None) {
            Ok(idle) => limits.timeouts.idle = idle,
            Err(error) => report.errors.push(error),
        }
        limits.timeouts.call_is_written = matches!(table.duration("callTimeout"), Ok(Some(_)));
        limits
    }

    pub fn for_files(&self) -> FileLimits {
        FileLimits { config_bytes: self.config_bytes, json_depth: self.json_depth }
    }

    /// The limits for the user's own file, which must stay readable so that they can be raised.
    pub fn for_user_config(&self) -> FileLimits {
        let default = Self::default();
        FileLimits {
            config_bytes: self.config_bytes.max(default.config_bytes),
            json_depth: self.json_depth.max(default.json_depth),
        }
    }
}

impl Timeouts {
    pub fn overridden_by(self, entry: &Table) -> Result<Self> {
        Ok(Self {
            start: entry.duration("startTimeout")?.unwrap_or(self.start),
            call: entry.duration("callTimeout")?.unwrap_or(self.call),
            call_is_written: self.call_is_written || entry.duration("callTimeout")?.is_some(),
            drain: entry.duration("drainTimeout")?.unwrap_or(self.drain),
            idle: idle_timeout(entry, self.idle)?,
        })
    }
}

/// With `"off"`, an entry can do without the default.
fn idle_timeout(table: &Table, default: Option<Duration>) -> Result<Option<Duration>> {
    if table.get("idleTimeout").is_some_and(|value| value == "off") {
        return Ok(None);
    }
    Ok(table.duration("idleTimeout")?.or(default))
}
