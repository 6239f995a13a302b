//! The launches that have been made from one entry, so that callers who would start the same server
//! hold one copy. With hundreds of clients and dozens of servers, a copy for each would be most of
//! the daemon's memory.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::launch::Launch;

#[derive(Debug, Default)]
pub struct KnownLaunches {
    /// The launch before anything is inherited, once it is known to be the same for every caller.
    pub common: OnceLock<Arc<Launch>>,
    in_use: Mutex<Vec<Weak<Launch>>>,
}

impl KnownLaunches {
    /// An equal launch that is in use already, or else this one.
    pub fn share(&self, launch: Arc<Launch>) -> Arc<Launch> {
        let mut in_use = self.in_use.lock();
        in_use.retain(|known| known.strong_count() > 0);
        let is_equal = |known: &Arc<Launch>| known.identity == launch.identity && *known == launch;
        in_use.iter().filter_map(Weak::upgrade).find(is_equal).unwrap_or_else(|| {
            in_use.push(Arc::downgrade(&launch));
            launch
        })
    }
}

/// A copy of an entry is made to be changed, so it starts with none.
impl Clone for KnownLaunches {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// They follow from the rest of their entry, so they play no part in comparing two.
impl PartialEq for KnownLaunches {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
