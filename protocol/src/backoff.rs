//! The one back-off, for restarts, reconnects and retries alike.

use std::time::Duration;

/// How long to wait after this many `failures` in a row: `first`, doubled for each, up to `longest`.
pub fn backoff(first: Duration, longest: Duration, failures: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(failures)).min(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_up_to_its_cap() {
        let wait =
            |failures| backoff(Duration::from_millis(100), Duration::from_secs(30), failures);
        assert_eq!([0, 1, 5, 9, 1000].map(|n| wait(n).as_millis()), [100, 200, 3200, 30000, 30000]);
    }
}
