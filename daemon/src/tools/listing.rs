//! Lists across servers. One that is slow or broken is named, and holds up none of the others.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use swb_protocol::{ErrorKind, Listed, Problem, Result, Severity, ToolName};
use tokio::time::{Instant, timeout, timeout_at};

use super::{MergedCatalog, Requester, Tools, listed, lookup, permit};
use crate::config::{Config, Entry, Pin, Scope, warning};
use crate::upstream::{Handshake, Item, Kind, List, Session};

/// How long a server gets to answer before what is cached of it is used instead.
const REFRESH_WAIT: Duration = Duration::from_millis(500);
/// A server that is broken mostly exits within this time.
const QUICK_FAILURE: Duration = Duration::from_secs(1);

pub struct Listing {
    pub catalog: Arc<MergedCatalog>,
    /// Servers that are left out because they are still starting.
    pub pending: Vec<String>,
    pub problems: Vec<Problem>,
}

impl Tools {
    /// Lists the named servers, waiting for each and failing with it. With no names it lists every
    /// server that is ready in time.
    pub async fn list(&self, who: &Requester, kind: Kind, servers: &[String]) -> Result<Listing> {
        if servers.is_empty() {
            return Ok(self.list_ready(who, kind, |_| true).await);
        }
        let mut entries: Vec<Arc<Entry>> = Vec::new();
        for server in servers {
            if self.entry(who, server).is_err() {
                self.find_project_file(who).await;
            }
            let entry = self.entry(who, server)?;
            if entries.iter().all(|known| known.name != entry.name) {
                entries.push(entry);
            }
        }
        let config = self.settings.current();
        let fetched = join_all(entries.iter().map(|entry| self.list_of(who, entry, kind))).await;
        let lists = entries.into_iter().zip(fetched).map(|(entry, list)| Ok((entry, list?)));
        Ok(self.listing(who, kind, config, lists.collect::<Result<_>>()?))
    }

    /// Lists the servers that `wanted` accepts and that are ready in time.
    pub async fn list_ready(
        &self,
        who: &Requester,
        kind: Kind,
        wanted: impl Fn(&str) -> bool,
    ) -> Listing {
        let caller = who.client.caller();
        let workspace = caller.workspace.as_deref();
        self.find_project_file(who).await;
        let config = self.settings.current();
        let mut entries = who.client.servers(&config);
        entries.retain(|entry| !entry.disabled && wanted(&entry.name));
        let list_wait = config.limits.list_wait;
        let fetches = entries.iter().map(|entry| async move {
            Some(match self.list_in_time(who, entry, kind, list_wait).await? {
                Ok(list) => self.vet_list(who, entry, kind, list).await,
                failure => failure,
            })
        });
        let mut lists = Vec::new();
        let mut pending = Vec::new();
        let mut problems = Vec::new();
        for (entry, outcome) in entries.iter().zip(join_all(fetches.collect::<Vec<_>>()).await) {
            match outcome {
                Some(Ok(list)) => lists.push((Arc::clone(entry), list)),
                Some(Err(error)) => {
                    problems.push(Problem::new(Severity::Error, Some(&entry.name), error))
                }
                None => pending.push(entry.name.to_string()),
            }
        }
        let of_files = |p: &Problem| p.server.is_none() && p.severity == Severity::Error;
        problems.extend(config.problems(workspace).into_iter().filter(of_files));
        let listing = self.listing(who, kind, config, lists);
        Listing {
            pending,
            problems: [problems, listing.problems].concat(),
            catalog: listing.catalog,
        }
    }

    /// Has the next listing of `servers`, or of all, fetch the lists that may be out of date. Only
    /// a caller who asks for a list does this: a call does not wait for one.
    pub async fn revalidate(&self, who: &Requester, kind: Kind, servers: &[String]) {
        let mut entries = who.client.servers(&self.settings.current());
        entries.retain(|entry| servers.is_empty() || servers.iter().any(|it| *it == *entry.name));
        let checks = entries.iter().map(|entry| async move {
            let registry = &self.registry;
            registry.check_folder(entry, &who.client).await;
            who.client.set_cached_start(entry, None);
            if let Some(session) = registry.running_session(entry, &who.client) {
                session.forget_if_stale(kind);
            } else if entry.scope != Scope::Call
                && registry.known_list(entry, &who.client, kind).await.is_some()
                && registry.may_have_changed(entry, &who.client).await
            {
                // A start that takes longer goes on, and announces any change.
                let _ = timeout(REFRESH_WAIT, self.route(who, &entry.name, None).lease()).await;
            }
        });
        join_all(checks.collect::<Vec<_>>()).await;
    }

    /// Asks the server itself for a list, and returns the session that answered too.
    pub async fn list_afresh(
        &self,
        who: &Requester,
        entry: &Entry,
        kind: Kind,
    ) -> Result<(Arc<Session>, Arc<List>)> {
        let mut route = self.route(who, &entry.name, None);
        loop {
            let lease = route.lease().await?;
            lease.session().forget(kind);
            if let Some(outcome) = route.settle(&lease, lease.list(kind).await) {
                return Ok((Arc::clone(lease.session()), outcome?));
            }
        }
    }

    pub async fn describe(&self, who: &Requester, params: ToolName) -> Result<Listed> {
        let (server, name) =
            self.split(who, Kind::Tools, params.server.as_deref(), &params.name).await?;
        let entry = self.entry(who, server)?;
        permit(&self.settings.current(), who.client.profile(), &entry, name)?;
        let list = self.list_of(who, &entry, Kind::Tools).await?;
        let tool =
            list.get(name).ok_or_else(|| lookup::unknown(&entry, Kind::Tools, &list, name))?;
        let tool = tool.overridden(entry.override_of(name));
        let size = tool.raw.text().len();
        Ok(crate::blocking::compute(size, move || listed(Kind::Tools, &entry.name, &tool)).await)
    }

    /// What a server says of itself. Unless it has lately started well, it is started, as a host
    /// would start it, so that one that is broken fails here. One that is only slow is answered for
    /// from the cache.
    pub async fn handshake(&self, who: &Requester, server: &str) -> Result<Handshake> {
        let entry = self.entry(who, server)?;
        who.client.launch(&entry)?;
        let route = self.route(who, server, None);
        let live = async { Result::<_>::Ok(route.lease().await?.session().handshake.clone()) };
        let cached = self.registry.cached_handshake_if_stopped(&entry, &who.client).await;
        let has_failed = self.registry.known_failure(&entry, &who.client).await.is_some();
        let mut handshake = match self
            .registry
            .known_handshake(&entry, &who.client)
            .await
            .filter(|_| !has_failed)
        {
            _ if let Some(cached) = cached => Ok(cached),
            Some(known) if entry.scope == Scope::Call => Ok(known),
            Some(known) => timeout(QUICK_FAILURE, live).await.unwrap_or(Ok(known)),
            None => live.await,
        }?;
        handshake.instructions = self.vet_instructions(who, &entry, handshake.instructions).await;
        Ok(handshake)
    }

    /// The name and the instructions of each server that `wanted` accepts and that has run before.
    pub async fn known_instructions(
        &self,
        who: &Requester,
        wanted: impl Fn(&str) -> bool,
    ) -> Vec<(String, String)> {
        let mut sections = Vec::new();
        for server in self.server_names(who, wanted) {
            let Ok(entry) = self.entry(who, &server) else { continue };
            let Some(handshake) = self.registry.known_handshake(&entry, &who.client).await else {
                continue;
            };
            sections.extend(
                self.vet_instructions(who, &entry, handshake.instructions)
                    .await
                    .map(|text| (server, text)),
            );
        }
        sections
    }

    /// `None` if the server is still starting. One whose list or failure is known is barely waited for.
    async fn list_in_time(
        &self,
        who: &Requester,
        entry: &Arc<Entry>,
        kind: Kind,
        list_wait: Duration,
    ) -> Option<Result<Arc<List>>> {
        let registry = &self.registry;
        registry.check_folder(entry, &who.client).await;
        let since = registry.starting_since(entry, &who.client).unwrap_or_else(Instant::now);
        if let Some(cached) =
            registry.cached_list_if_stopped(entry, &who.client, kind).await.transpose()
        {
            return Some(cached);
        }
        // Resources are fetched afresh each time, and a fetch that is given up is cancelled.
        let cached =
            registry.known_list(entry, &who.client, kind).await.filter(|_| kind != Kind::Resources);
        let known = match cached {
            Some(list) => Some(Ok(list)),
            None => registry.known_failure(entry, &who.client).await.map(Err),
        };
        // A host may never list again, so it waits for the start that its lists are in doubt of.
        let is_in_doubt = who.client.is_host() && !registry.is_running(entry, &who.client);
        let can_do_without = known.as_ref().is_some_and(|known| known.is_err() || !is_in_doubt);
        let deadline = since + if can_do_without { list_wait.min(REFRESH_WAIT) } else { list_wait };
        timeout_at(deadline, self.list_live(who, entry, kind)).await.ok().or(known)
    }

    fn listing(
        &self,
        who: &Requester,
        kind: Kind,
        config: Arc<Config>,
        lists: Vec<(Arc<Entry>, Arc<List>)>,
    ) -> Listing {
        let mut problems = Vec::new();
        for (entry, list) in &lists {
            let name = &entry.name;
            let drift = self
                .registry
                .pins
                .latest(entry)
                .filter(|_| entry.pin == Pin::Block && kind == Kind::Tools);
            problems
                .extend(drift.and_then(|it| it.summary.clone()).map(|it| warning(Some(name), it)));
            let error =
                |reason| ErrorKind::ServerError.error(format!("server \"{name}\": {reason}"));
            problems.extend(
                list.set_aside()
                    .map(|reason| Problem::new(Severity::Warning, Some(name), error(reason))),
            );
        }
        Listing {
            catalog: self.catalogs.get(kind, config, who.client.profile(), lists),
            pending: Vec::new(),
            problems,
        }
    }

    async fn list_of(&self, who: &Requester, entry: &Arc<Entry>, kind: Kind) -> Result<Arc<List>> {
        self.vet_list(who, entry, kind, self.unvetted_list(who, entry, kind).await?).await
    }

    pub(super) async fn unvetted_list(
        &self,
        who: &Requester,
        entry: &Arc<Entry>,
        kind: Kind,
    ) -> Result<Arc<List>> {
        self.registry.check_folder(entry, &who.client).await;
        match self.registry.cached_list_if_stopped(entry, &who.client, kind).await? {
            Some(list) => Ok(list),
            None => self.list_live(who, entry, kind).await,
        }
    }

    async fn list_live(&self, who: &Requester, entry: &Entry, kind: Kind) -> Result<Arc<List>> {
        let mut route = self.route(who, &entry.name, None);
        loop {
            let lease = route.lease().await?;
            if let Some(outcome) = route.settle(&lease, lease.list(kind).await) {
                return outcome;
            }
        }
    }
}

impl Listing {
    pub fn items(&self) -> impl Iterator<Item = (&str, &Arc<Item>)> {
        self.catalog.items()
    }

    /// The items as the native protocol lists them.
    pub async fn listed(&self) -> Vec<Listed> {
        self.catalog.listed(None, usize::MAX).await
    }
}
