//! Runs this module's functions off the relay thread. Edits take turns, so that none is lost.

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{ErrorKind, Result};

use crate::blocking;
use crate::config::Settings;

/// An edit may read and write several large files, and waits for the disk after each.
const DEADLINE: Duration = Duration::from_secs(20);

/// Runs a job that writes. Have [`look`] read other people's files first, so that one which hangs
/// does so where it holds up no later edit.
pub async fn edit<T: Send + 'static>(
    settings: &Arc<Settings>,
    job: impl FnOnce(&Settings) -> Result<T> + Send + 'static,
) -> Result<T> {
    let settings = Arc::clone(settings);
    let edited = blocking::run_within(DEADLINE, "an edit of the config", move || job(&settings));
    edited.await.unwrap_or_else(|mut late| {
        late.kind = ErrorKind::OutcomeUnknown;
        late.message += ", and may still be written";
        Err(late)
    })
}

/// Runs a job that only reads the files of `subject`.
pub async fn look<T: Send + 'static>(
    settings: &Arc<Settings>,
    subject: String,
    job: impl FnOnce(&Settings) -> Result<T> + Send + 'static,
) -> Result<T> {
    let settings = Arc::clone(settings);
    blocking::run_within(DEADLINE, subject, move || job(&settings)).await?
}
