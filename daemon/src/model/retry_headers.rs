//! What a response says about a retry, in its headers or in its words.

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

/// The wait in `"retryDelay": "6s"`, `try again in 1m30s` or `retry after 20 seconds`.
pub fn wait_in_body(body: &str) -> Option<Duration> {
    const OPENINGS: [&str; 7] = [
        "retrydelay\":",
        "retry_after\":",
        "try again in",
        "retry in",
        "retry after",
        "try again after",
        "please wait",
    ];
    let body = body.to_lowercase();
    OPENINGS.iter().find_map(|opening| {
        let rest = body.split_once(opening)?.1.trim_start_matches([' ', '"']);
        let mut words = rest
            .split([' ', '"', ',', ')', '}', '\\', '\n'])
            .map(|word| word.trim_end_matches('.'));
        let first = words.next()?;
        let parse = |text: &str| humantime::parse_duration(text).ok();
        // Fractions of a second may have more digits than a duration holds.
        let seconds = first
            .strip_suffix('s')
            .or(opening.ends_with(':').then_some(first))
            .and_then(|it| Duration::try_from_secs_f64(it.parse().ok()?).ok());
        seconds.or_else(|| parse(first)).or_else(|| parse(&format!("{first}{}", words.next()?)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_as_providers_word_it() {
        for (body, milliseconds) in [
            ("Please try again in 6s.", Some(6000)),
            ("Please try again in 1m30.5s. Visit", Some(90_500)),
            ("Please try again in 20ms.", Some(20)),
            ("Please retry after 20 seconds.", Some(20_000)),
            (r#"{"retryDelay": "1.5s"}"#, Some(1500)),
            (r#"{"retry_after": 2}"#, Some(2000)),
            (r"Please retry in 2.1s.\nSee the docs", Some(2100)),
            ("Please wait 2 seconds before retrying", Some(2000)),
            ("Try again in a moment.", None),
        ] {
            assert_eq!(wait_in_body(body), milliseconds.map(Duration::from_millis), "{body}");
        }
    }
}
