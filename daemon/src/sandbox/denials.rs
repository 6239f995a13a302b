//! Notices when a denial has lapsed. A mount covers one file, so it does not cover the file that an
//! editor renames into its place, or one that is made later.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::protected::Protected;
use super::stand_ins::StandIn;
use crate::os;

/// The paths that a running server is kept from, and the files that were there at its start.
#[derive(Default)]
pub struct Denials {
    seen: Vec<(PathBuf, Option<Identity>)>,
    /// What was found in its writable folders, as far as it could have written that.
    pub(super) protected: Protected,
    pub(super) stand_ins: Vec<StandIn>,
}

/// A new file may get the number of one that was deleted, so its time of birth counts too.
type Identity = ((u64, u64), Option<SystemTime>);

impl Denials {
    /// What a job waits on when it looks at them.
    pub const SUBJECT: &str = "the files that a sandbox denies";

    pub(super) fn of(paths: Vec<PathBuf>) -> Self {
        let mut denials = Self::default();
        paths.into_iter().for_each(|path| denials.add(path));
        denials
    }

    /// Call it before the mounts are made, so that a change in between counts as a lapse.
    pub(super) fn add(&mut self, path: PathBuf) {
        let identity = identity(&path);
        self.seen.push((path, identity));
    }

    pub fn have_lapsed(&self) -> bool {
        self.remove_forbidden();
        self.stand_ins.iter().any(StandIn::is_taken_over)
            || self.protected.is_out_of_date()
            || self
                .seen
                .iter()
                .any(|(path, then)| identity(path).is_some_and(|now| Some(now) != *then))
    }

    pub fn remove_forbidden(&self) {
        for file in self.protected.forbidden.iter().filter(|file| fs::remove_file(file).is_ok()) {
            tracing::warn!("deleted {}, which a confined server had made", file.display());
        }
    }
}

fn identity(path: &Path) -> Option<Identity> {
    let file = path.metadata().ok()?;
    Some((os::file_identity(&file), file.created().ok()))
}
