//! Starts each server once before it leaves its editor, which also puts its tools in the cache.
//!
//! The instances belong to a client that exists for the check alone, and stop when it leaves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, stream};

use crate::blocking;
use crate::clients::{Arrival, Client, Project};
use crate::config::{Caller, Entry, Scope, Target};
use crate::registry::Registry;
use crate::tools::{NullObserver, Tools};

/// More would slow each other down until some ran out of time to start.
const AT_ONCE: usize = 8;

/// An editor's file, and the keys that lead to a server in it.
pub type Place = (PathBuf, Vec<String>);
/// Why each server failed.
pub type Failures = BTreeMap<Place, String>;

/// `servers` holds each server's place in the editor, and the entry that it is to have here.
pub async fn start_each(
    registry: &Arc<Registry>,
    tools: &Tools,
    installer: &Client,
    servers: &[(Place, Entry)],
) -> Failures {
    let check = async |(place, entry): &(Place, Entry)| {
        let caller = installer.caller();
        let (env, umask) = (Arc::clone(&caller.env), caller.umask);
        let arrival = Arrival { name: "swb install".to_owned(), env, umask, ..Arrival::default() };
        let own = entry.project.as_deref().map(|folder| Project::Found(folder.into()));
        let guard = registry.admit(arrival, own.unwrap_or_else(|| installer.project())).await;
        let mut entry = entry.clone();
        entry.scope = Scope::Client;
        entry.attachment = Some(guard.client.id);
        let entry = Arc::new(entry);
        registry.attach(&guard.client, vec![Arc::clone(&entry)]).await;
        // From the empty folder it would fail, and in this one its code may not run yet.
        if !registry.check_folder(&entry, &guard.client).await
            && names_a_file_here(&entry, &caller).await
        {
            return None;
        }
        let who = NullObserver::requester(&guard.client);
        // The error's hint is left out, since it speaks of a server that we will not have.
        let error = tools.list_afresh(&who, &entry, crate::tools::Kind::Tools).await.err()?;
        Some((place.clone(), format!("it failed its check: {}", error.message)))
    };
    let mut checks = Vec::new();
    for server in servers {
        checks.push(check(server));
    }
    let outcomes: Vec<_> = stream::iter(checks).buffer_unordered(AT_ONCE).collect().await;
    outcomes.into_iter().flatten().collect()
}

/// Whether the command, or one of its arguments, is something in the caller's folder.
async fn names_a_file_here(entry: &Entry, caller: &Caller) -> bool {
    let Ok(launch) = entry.launch(caller) else { return false };
    let look = move || {
        let Target::Program(program) = &launch.target else { return false };
        let mut words = program.args.iter().map(|word| word.expose()).chain([&*program.command]);
        words.any(|word| Path::new(word).is_relative() && program.cwd.join(word).is_file())
    };
    blocking::run(format!("the folder {:?}", caller.workspace), look).await.unwrap_or(false)
}
