//! Starts each server once before it leaves its editor, which also puts its tools in the cache.
//!
//! The instances belong to a client that exists for the check alone, and stop when it leaves.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;

use crate::config::{Entry, Scope};
use crate::registry::{Client, Registry};
use crate::tools::{NullObserver, Tools};

/// Why each server failed, by its name in the editor.
pub type Failures = BTreeMap<String, String>;

/// `servers` holds each server's name in the editor, and the entry that it is to have here.
pub async fn start_each(
    registry: &Arc<Registry>,
    tools: &Tools,
    installer: &Client,
    servers: &[(String, Entry)],
) -> Failures {
    let check = async |(name, entry): &(String, Entry)| {
        let env = Arc::clone(&installer.caller().env);
        let guard = registry.admit("swb install".to_owned(), env, None, installer.project()).await;
        let mut entry = entry.clone();
        entry.scope = Scope::Client;
        entry.attached = true;
        let entry = Arc::new(entry);
        registry.attach(&guard.client, vec![Arc::clone(&entry)]);
        let who = NullObserver::requester(&guard.client);
        // The error's hint is left out, since it speaks of a server that we will not have.
        let error = tools.list_afresh(&who, &entry, crate::tools::Kind::Tools).await.err()?;
        Some((name.clone(), format!("it failed its check: {}", error.message)))
    };
    let mut checks = Vec::new();
    for server in servers {
        checks.push(check(server));
    }
    join_all(checks).await.into_iter().flatten().collect()
}
