//! Lists across servers. One that is slow or broken is named, and holds up none of the others.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use swb_protocol::{ErrorKind, Listed, Object, Problem, Result, Severity, ToolName};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Requester, Tools, lookup, signature};
use crate::access::{Audience, Offer, Section, Server, View};
use crate::blocking;
use crate::config::{Entry, Pin, Scope, warning};
use crate::upstream::{Handshake, Kind, List, Session};

/// How long a server gets to answer before what is cached of it is used instead.
const REFRESH_WAIT: Duration = Duration::from_millis(500);
/// A server that is broken mostly exits within this time.
const QUICK_FAILURE: Duration = Duration::from_secs(1);

pub struct Listing {
    pub view: Arc<View>,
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
        let mut named: Vec<Server> = Vec::new();
        for name in servers {
            if self.server(who, name).is_err() {
                self.find_project_file(who).await;
            }
            let server = self.server(who, name)?;
            if named.iter().all(|known| known.entry.name != server.entry.name) {
                named.push(server);
            }
        }
        let sections =
            join_all(named.iter().map(|server| self.section_of(who, server, kind))).await;
        Ok(self.listing(kind, sections.into_iter().collect::<Result<_>>()?))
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
        let mut servers = self.access.servers(&who.client);
        servers.retain(|server| !server.entry.disabled && wanted(&server.entry.name));
        let list_wait = config.limits.list_wait;
        let fetches = servers.iter().map(|server| async move {
            Some(match self.list_in_time(who, &server.entry, kind, list_wait).await? {
                Ok(list) => self.section(who, server, kind, &list).await,
                Err(error) => Err(error),
            })
        });
        let mut sections = Vec::new();
        let mut pending = Vec::new();
        let mut problems = Vec::new();
        for (Server { entry, .. }, outcome) in
            servers.iter().zip(join_all(fetches.collect::<Vec<_>>()).await)
        {
            match outcome {
                Some(Ok(section)) => sections.push(section),
                Some(Err(error)) => {
                    problems.push(Problem::new(Severity::Error, Some(&entry.name), error))
                }
                None => pending.push(entry.name.to_string()),
            }
        }
        let of_files = |p: &Problem| p.server.is_none() && p.severity == Severity::Error;
        problems.extend(config.problems(workspace).into_iter().filter(of_files));
        let listing = self.listing(kind, sections);
        Listing { pending, problems: [problems, listing.problems].concat(), view: listing.view }
    }

    /// Has the next listing of `servers`, or of all, fetch the lists that may be out of date. Only
    /// a caller who asks for a list does this: a call does not wait for one.
    pub async fn revalidate(&self, who: &Requester, kind: Kind, servers: &[String]) {
        let mut entries = self.entries(who);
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
        let offer = self.offer(who, server, name).await?;
        Ok(blocking::compute(offer.item.raw.text().len(), move || as_listed(Kind::Tools, &offer))
            .await)
    }

    /// A tool as this client has it right now. It fails if the tool is refused.
    pub async fn offer(&self, who: &Requester, server: &str, tool: &str) -> Result<Offer> {
        let server = self.server(who, server)?;
        server.rules.check_tool(tool)?;
        let section = self.section_of(who, &server, Kind::Tools).await?;
        section.get(tool)?.cloned().ok_or_else(|| lookup::unknown(&section, Kind::Tools, tool))
    }

    /// The instructions that this client may have, in place of those that the server has `given`.
    pub(super) async fn instructions(
        &self,
        who: &Requester,
        server: &str,
        given: Option<String>,
    ) -> Option<String> {
        let server = self.server(who, server).ok()?;
        if server.entry.pin != Pin::Block {
            return given;
        }
        self.section_of(who, &server, Kind::Tools).await.ok()?.instructions(given)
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
        handshake.instructions = self.instructions(who, server, handshake.instructions).await;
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
                self.instructions(who, &server, handshake.instructions)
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

    fn listing(&self, kind: Kind, sections: Vec<Arc<Section>>) -> Listing {
        let mut problems = Vec::new();
        for section in &sections {
            let name = &section.server;
            let blocked = section.blocking_drift().and_then(|drift| drift.summary.clone());
            let set_aside = section.set_aside.iter();
            let errors = set_aside
                .map(|why| ErrorKind::ServerError.error(format!("server \"{name}\": {why}")));
            problems.extend(blocked.into_iter().chain(errors).map(|it| warning(Some(name), it)));
        }
        Listing { view: self.access.view(kind, sections), pending: Vec::new(), problems }
    }

    /// Lists one server, from the cache if it is stopped.
    async fn section_of(
        &self,
        who: &Requester,
        server: &Server,
        kind: Kind,
    ) -> Result<Arc<Section>> {
        let entry = &server.entry;
        self.registry.check_folder(entry, &who.client).await;
        let list = match self.registry.cached_list_if_stopped(entry, &who.client, kind).await? {
            Some(list) => list,
            None => self.list_live(who, entry, kind).await?,
        };
        self.section(who, server, kind, &list).await
    }

    /// Judges a list of the instance that this client's calls go to.
    pub(super) async fn section(
        &self,
        who: &Requester,
        server: &Server,
        kind: Kind,
        list: &Arc<List>,
    ) -> Result<Arc<Section>> {
        let Server { entry, rules } = server;
        if let Some(known) = rules.known_section(list) {
            return Ok(known);
        }
        let mut instructions = None;
        if kind == Kind::Tools && entry.pin != Pin::Off {
            let handshake = self.registry.known_handshake(entry, &who.client).await;
            instructions = handshake.and_then(|handshake| handshake.instructions);
        }
        rules.section(kind, list, who.client.launch(entry)?, instructions).await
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

/// The first `limit` items, or matches for `query`, as the native protocol lists them.
pub async fn listed(view: &Arc<View>, query: Option<String>, limit: usize) -> Vec<Listed> {
    let extra = query.as_ref().map_or(0, String::len);
    let list = move |view: &View| {
        let found: Vec<_> = match &query {
            Some(words) => view.search(words).take(limit).collect(),
            None => view.shown_to(Audience::All).take(limit).collect(),
        };
        found.into_iter().map(|offer| as_listed(view.kind, offer)).collect()
    };
    view.compute(extra, list).await
}

fn as_listed(kind: Kind, Offer { server, item, .. }: &Offer) -> Listed {
    let mut object = Object::default().with("server", &**server);
    let mut members = item.raw.members();
    members.remove("server");
    object.extend(members);
    if kind == Kind::Tools {
        object.set("signature", &signature::of_tool(&item.key, &item.schema()));
    }
    object.to_json()
}
