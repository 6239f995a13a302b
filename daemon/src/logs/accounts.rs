//! Which lines of a server's log a reader is shown. All its instances write to one file, so a line
//! from one that runs under an account has that account's tag after its time, as in `@3fa9c1`.

use crate::config::Fingerprint;

const TAG_LENGTH: usize = 6;

/// Whom a log is read for.
#[derive(Clone)]
pub enum Audience {
    /// Gets every line as it is in the file.
    EveryAccount,
    /// Gets the lines that have no tag, and those with this one.
    Account(String),
}

impl Audience {
    pub fn of(account: Option<Fingerprint>) -> Self {
        Self::Account(tag(account))
    }

    /// The line as this reader is shown it. `None` if it is another account's.
    pub(super) fn shown(&self, line: &str) -> Option<String> {
        match (self, line.split_once(' ')) {
            (Self::Account(own), Some((time, rest))) if rest.starts_with('@') => {
                let rest = rest.strip_prefix(own).filter(|rest| !rest.starts_with('@'))?;
                Some(format!("{time} {rest}"))
            }
            _ => Some(line.to_owned()),
        }
    }
}

/// What stands between a line's time and its source.
pub(super) fn tag(account: Option<Fingerprint>) -> String {
    account.map(|it| format!("@{} ", &it.to_string()[..TAG_LENGTH])).unwrap_or_default()
}
