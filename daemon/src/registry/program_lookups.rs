//! Whether the programs of edited entries exist. That is looked up on workers before a reload, which
//! itself cannot wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use swb_protocol::{Error, Result};

use crate::config::{Caller, Entry, Fingerprint, Launch, Target};
use crate::{blocking, process};

/// A program that takes longer to find is assumed to exist. If it does not, its start fails.
const LOOKUP_WAIT: Duration = Duration::from_secs(1);

/// For each launch and PATH that was looked up, why it cannot start.
#[derive(Default)]
pub struct ProgramLookups(HashMap<(Fingerprint, Option<String>), Option<Error>>);

impl ProgramLookups {
    /// Looks up those of these starts that are new. Returns whether there were any.
    pub async fn look_up(&mut self, starts: Vec<(Arc<Entry>, Caller)>) -> bool {
        let mut lookups = Vec::new();
        for (entry, caller) in starts {
            let Ok(launch) = entry.launch(&caller) else { continue };
            let key = key(&launch, &caller);
            if matches!(launch.target, Target::Program(_)) && !self.0.contains_key(&key) {
                self.0.insert(key.clone(), None);
                lookups.push(async move { (key, fault(entry, launch, caller).await) });
            }
        }
        let has_looked = !lookups.is_empty();
        self.0.extend(join_all(lookups).await);
        has_looked
    }

    /// The entry's launch for this caller, unless it is known that it cannot start.
    pub fn startable(&self, entry: &Entry, caller: &Caller) -> Result<Arc<Launch>> {
        let launch = entry.launch(caller)?;
        self.0.get(&key(&launch, caller)).cloned().flatten().map_or(Ok(launch), Err)
    }
}

fn key(launch: &Launch, caller: &Caller) -> (Fingerprint, Option<String>) {
    (launch.fingerprint, caller.env.get("PATH").cloned())
}

async fn fault(entry: Arc<Entry>, launch: Arc<Launch>, caller: Caller) -> Option<Error> {
    let subject = process::subject(&entry.name, &launch);
    let locate = move || match &launch.target {
        Target::Program(program) => process::locate(&entry.name, program, &caller.env).err(),
        _ => None,
    };
    blocking::run_within(LOOKUP_WAIT, subject, locate).await.ok()?
}
