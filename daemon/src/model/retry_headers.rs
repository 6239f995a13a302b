//! What a response's headers say about a retry.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

#[derive(Debug, Default, PartialEq)]
pub struct RetryHeaders {
    pub should_retry: Option<bool>,
    after: Option<Duration>,
    at: Option<SystemTime>,
}

impl RetryHeaders {
    pub fn read(headers: &HeaderMap) -> Self {
        let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
        let duration = |name, per_second: f64| {
            let count = text(name)?.parse::<f64>().ok().filter(|count| *count >= 0.0)?;
            Some(Duration::try_from_secs_f64(count / per_second).unwrap_or(Duration::MAX))
        };
        Self {
            should_retry: text("x-should-retry").and_then(|flag| flag.parse().ok()),
            after: duration("retry-after-ms", 1000.0).or_else(|| duration("retry-after", 1.0)),
            at: text("retry-after").and_then(|date| httpdate::parse_http_date(date).ok()),
        }
    }

    pub fn wait(&self, now: SystemTime) -> Option<Duration> {
        self.after.or(self.at.map(|at| at.duration_since(now).unwrap_or_default()))
    }
}
