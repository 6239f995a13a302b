//! From the names that people type to entries and items. A near miss is suggested, never used.

use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Result, suggest};

use super::{Requester, Tools};
use crate::config::Entry;
use crate::upstream::{Item, Kind, List, Session};

impl Tools {
    pub fn entry(&self, who: &Requester, server: &str) -> Result<Arc<Entry>> {
        let config = self.settings.current();
        let entry =
            who.client.server(&config, server).ok_or_else(|| self.unknown_server(who, server))?;
        match who.client.profile() {
            Some(profile) if !who.client.may_use(&config, &entry.name) => {
                Err(ErrorKind::NotPermitted
                    .error(format!("server {server:?} is outside the profile {profile:?}")))
            }
            _ => Ok(entry),
        }
    }

    /// Looks for a project file that has appeared since the client connected.
    pub(super) async fn find_project_file(&self, who: &Requester) {
        if let Some(workspace) = &who.client.caller().workspace
            && !self.settings.current().projects.contains_key(workspace)
        {
            let _ = Box::pin(self.settings.enter(workspace)).await;
        }
    }

    /// The enabled servers that `wanted` accepts.
    pub fn server_names(&self, who: &Requester, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let config = self.settings.current();
        let entries = who.client.servers(&config);
        entries
            .iter()
            .filter(|e| !e.disabled && wanted(&e.name))
            .map(|e| e.name.to_string())
            .collect()
    }

    /// Splits `server.name`. Either half may hold dots, so the longest server name that fits wins.
    pub(super) async fn split<'a>(
        &self,
        who: &Requester,
        kind: Kind,
        server: Option<&'a str>,
        name: &'a str,
    ) -> Result<(&'a str, &'a str)> {
        let given = server.map(|server| (server, name));
        let known = || {
            let config = self.settings.current();
            let exists = |(server, _): &(&str, &str)| who.client.server(&config, server).is_some();
            let mut halves = name.rmatch_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
            if given.is_some() { given.filter(exists) } else { halves.find(exists) }
        };
        if let Some(halves) = known() {
            return Ok(halves);
        }
        self.find_project_file(who).await;
        match known().or(given).or(name.split_once('.')) {
            Some(halves) => Ok(halves),
            None => Err(Box::pin(self.unqualified(who, kind, name)).await),
        }
    }

    /// Says so if `name` is `server.tool`, and that server is known to have no such tool.
    pub async fn doubt_about(&self, who: &Requester, name: &str) -> Option<Error> {
        let is_one_tool = self.entry(who, name).is_err() && !name.contains('*');
        let (server, tool) = self.split(who, Kind::Tools, None, name).await.ok()?;
        let entry = self.entry(who, server).ok().filter(|_| is_one_tool)?;
        let list = self.registry.known_list(&entry, &who.client, Kind::Tools).await?;
        list.get(tool).is_none().then(|| unknown(&entry, Kind::Tools, &list, tool))
    }

    /// The error for a name with no dot, which may be `add` or `demo_add` for `demo.add`.
    async fn unqualified(&self, who: &Requester, kind: Kind, name: &str) -> Error {
        let config = self.settings.current();
        let noun = kind.noun();
        let mut hint = format!("See: swb {noun}s");
        for entry in &who.client.servers(&config) {
            let server = &*entry.name;
            let rest =
                name.strip_prefix(server).and_then(|rest| rest.strip_prefix(['_', '/', ':']));
            let list = self.registry.known_list(entry, &who.client, kind).await;
            if let Some(meant) = rest.or(list.and_then(|list| list.get(name).map(|_| name))) {
                hint = format!("Did you mean {server}.{meant}?");
            } else if server == name {
                hint = format!("See: swb {noun}s {server}");
            }
        }
        ErrorKind::UnknownName
            .error(format!("{name:?} does not name a {noun}: write SERVER.NAME"))
            .hint(hint)
    }

    fn unknown_server(&self, who: &Requester, server: &str) -> Error {
        let config = self.settings.current();
        let caller = who.client.caller();
        let workspace = caller.workspace.as_deref();
        let servers = who.client.servers(&config);
        let file_fault = || {
            let mut problems = config.problems(workspace).into_iter();
            problems.find(|p| p.server.is_none() && p.severity == swb_protocol::Severity::Error)
        };
        let hint = match suggest(server, servers.iter().map(|entry| &*entry.name)) {
            Some(near) => format!("Did you mean {near:?}?"),
            None if server == "demo" => {
                "It is built in only until there is a config file. To keep it: swb add demo -- swb demo-server".to_owned()
            }
            None => match file_fault() {
                Some(problem) => format!("The config has a problem: {}", problem.message),
                None => "See the servers with `swb status`, or add one with `swb add`.".to_owned(),
            },
        };
        ErrorKind::UnknownName.error(format!("there is no server named {server:?}")).hint(hint)
    }
}

/// Finds a tool or prompt on a live session. `None` means that the server cannot list them, and
/// must judge the request itself.
pub async fn item(
    session: &Session,
    entry: &Entry,
    kind: Kind,
    name: &str,
) -> Result<Option<Arc<Item>>> {
    let mut list = session.list(kind).await;
    if list.as_ref().is_ok_and(|list| list.get(name).is_none()) {
        // Many servers add tools without announcing it.
        session.forget(kind);
        list = session.list(kind).await;
    }
    match list {
        Ok(list) => {
            list.get(name).cloned().map(Some).ok_or_else(|| unknown(entry, kind, &list, name))
        }
        Err(error) if error.kind == ErrorKind::ServerError => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn unknown(entry: &Entry, kind: Kind, list: &List, name: &str) -> Error {
    let server = &entry.name;
    let noun = kind.noun();
    let names = list.items().map(|item| item.key.as_str());
    let hint = match suggest(name, names.filter(|name| kind != Kind::Tools || entry.offers(name))) {
        Some(near) => format!("Did you mean {server}.{near}?"),
        None if list.items().next().is_none() => {
            format!("It lists no {noun}s at all. See: swb logs {server}")
        }
        None => format!("See: swb {noun}s {server}"),
    };
    ErrorKind::UnknownName.error(format!("server \"{server}\" has no {noun} {name:?}")).hint(hint)
}
