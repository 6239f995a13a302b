//! Lists across servers. One that is slow or broken is named, and holds up none of the others.

use std::sync::Arc;

use futures::future::join_all;
use swb_protocol::{ErrorKind, Listed, Object, Problem, Result, Severity, ToolName};
use tokio::time::{Instant, timeout_at};

use super::{Requester, Tools, lookup, permit, signature};
use crate::config::{Config, Entry};
use crate::mcp::{Item, Kind, List};

pub struct Listing {
    /// Servers that are left out because they are still starting.
    pub pending: Vec<String>,
    pub problems: Vec<Problem>,
    kind: Kind,
    config: Arc<Config>,
    lists: Vec<(Arc<Entry>, Arc<List>)>,
}

impl Tools {
    /// Lists the named servers, waiting for each and failing with it. With no names it lists every
    /// server that is ready in time.
    pub async fn list(&self, who: &Requester, kind: Kind, servers: &[String]) -> Result<Listing> {
        let config = self.settings.current();
        let workspace = who.client.caller.workspace.as_deref();
        let (mut lists, mut pending, mut problems) = (Vec::new(), Vec::new(), Vec::new());
        if servers.is_empty() {
            let mut entries = config.servers(workspace);
            entries.retain(|entry| !entry.disabled);
            let fetches = entries.iter().map(|entry| {
                let since = self.registry.starting_since(entry, &who.client);
                let deadline = since.unwrap_or_else(Instant::now) + config.limits.list_wait;
                timeout_at(deadline, self.list_of(who, entry, kind))
            });
            for (entry, outcome) in entries.iter().zip(join_all(fetches).await) {
                match outcome {
                    Ok(Ok(list)) => lists.push((Arc::clone(entry), list)),
                    Ok(Err(e)) => {
                        problems.push(Problem::new(Severity::Error, Some(&entry.name), e))
                    }
                    Err(_) => pending.push(entry.name.to_string()),
                }
            }
            let of_files = |p: &Problem| p.server.is_none() && p.severity == Severity::Error;
            problems.extend(config.problems(workspace).into_iter().filter(of_files));
        } else {
            let mut entries: Vec<Arc<Entry>> = Vec::new();
            for server in servers {
                let entry = self.entry(who, server)?;
                if entries.iter().all(|known| known.name != entry.name) {
                    entries.push(entry);
                }
            }
            let fetched =
                join_all(entries.iter().map(|entry| self.list_of(who, entry, kind))).await;
            for (entry, list) in entries.into_iter().zip(fetched) {
                lists.push((entry, list?));
            }
        }
        for (entry, list) in &lists {
            problems.extend(list.set_aside().map(|reason| {
                let message = format!("server \"{}\": {reason}", entry.name);
                Problem::new(
                    Severity::Warning,
                    Some(&entry.name),
                    ErrorKind::ServerError.error(message),
                )
            }));
        }
        Ok(Listing { pending, problems, kind, config, lists })
    }

    pub async fn describe(&self, who: &Requester, params: ToolName) -> Result<Listed> {
        let (server, name) = self.split(who, Kind::Tools, params.server, &params.name)?;
        let entry = self.entry(who, &server)?;
        permit(&self.settings.current(), &entry, &name)?;
        let list = self.list_of(who, &entry, Kind::Tools).await?;
        let tool =
            list.get(&name).ok_or_else(|| lookup::unknown(&entry, Kind::Tools, &list, &name))?;
        Ok(listed(Kind::Tools, &entry.name, tool))
    }

    async fn list_of(&self, who: &Requester, entry: &Arc<Entry>, kind: Kind) -> Result<Arc<List>> {
        if let Some(list) = self.registry.list_at_rest(entry, &who.client, kind).await? {
            return Ok(list);
        }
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
    /// Each item with its server's name, less the tools that the config rules out.
    pub fn items(&self) -> impl Iterator<Item = (&str, &Arc<Item>)> {
        self.lists.iter().flat_map(move |(entry, list)| {
            let allowed = move |item: &&Arc<Item>| {
                self.kind != Kind::Tools || permit(&self.config, entry, &item.key).is_ok()
            };
            list.items().filter(allowed).map(|item| (&*entry.name, item))
        })
    }

    /// The items as the native protocol lists them.
    pub fn listed(&self) -> Vec<Listed> {
        self.items().map(|(server, item)| listed(self.kind, server, item)).collect()
    }
}

fn listed(kind: Kind, server: &str, item: &Item) -> Listed {
    let mut object = Object::default().with("server", server);
    let mut members = item.raw.members();
    members.remove("server");
    members.iter().for_each(|(key, value)| object.insert(key.to_owned(), value.clone()));
    if kind == Kind::Tools {
        object.set("signature", &signature::of_tool(&item.key, &item.schema()));
    }
    object.to_json()
}
