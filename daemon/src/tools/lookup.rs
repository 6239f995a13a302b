//! From the names that people type to entries and items. A near miss is suggested, never used.

use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Result, suggest, swb_command};

use super::{Requester, Tools};
use crate::access::{Audience, Section, Server};
use crate::config::Entry;
use crate::config::server_name::readings;
use crate::upstream::{Kind, List, Session};

impl Tools {
    /// The server that `name` stands for to this client, if its profile lets it use that.
    pub fn server(&self, who: &Requester, name: &str) -> Result<Server> {
        let server =
            self.access.server(&who.client, name).ok_or_else(|| self.unknown_server(who, name))?;
        server.rules.policy.check_server()?;
        Ok(server)
    }

    pub fn entry(&self, who: &Requester, name: &str) -> Result<Arc<Entry>> {
        Ok(self.server(who, name)?.entry)
    }

    pub fn entries(&self, who: &Requester) -> Vec<Arc<Entry>> {
        self.access.servers(&who.client).into_iter().map(|server| server.entry).collect()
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
        self.entries(who)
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
            let exists =
                |(server, _): &(&str, &str)| self.access.server(&who.client, server).is_some();
            let mut halves = readings(name, '.').filter_map(|(server, rest)| Some((server, rest?)));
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

    /// Whether `name` is `server.tool`, for a tool that the server is known to have. If the server
    /// is known to lack it, that is the error. `None` means that its list is not known.
    pub async fn has_tool(&self, who: &Requester, name: &str) -> Option<Result<()>> {
        let (server, tool) = self.split(who, Kind::Tools, None, name).await.ok()?;
        let server = self.server(who, server).ok()?;
        let list = self.registry.known_list(&server.entry, &who.client, Kind::Tools).await?;
        let section = self.section(who, &server, Kind::Tools, &list).await.ok()?;
        Some(list.get(tool).map(drop).ok_or_else(|| unknown(&section, Kind::Tools, tool)))
    }

    /// The error for a name with no dot, which may be `add` or `demo_add` for `demo.add`.
    async fn unqualified(&self, who: &Requester, kind: Kind, name: &str) -> Error {
        let noun = kind.noun();
        let mut hint = format!("See: swb {noun}s");
        for entry in &self.entries(who) {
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
        let servers = self.entries(who);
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

/// A live session's tools or prompts, listed anew if `name` is not among them. `None` means that
/// the server cannot list them, and must judge the request itself.
pub async fn list_with(session: &Session, kind: Kind, name: &str) -> Result<Option<Arc<List>>> {
    if let Some(list) = session.listed(kind).filter(|list| list.get(name).is_some()) {
        return Ok(Some(list));
    }
    let mut list = session.list(kind).await;
    if list.as_ref().is_ok_and(|list| list.get(name).is_none()) {
        // Many servers add tools without announcing it.
        session.forget(kind);
        list = session.list(kind).await;
    }
    match list {
        Err(error) if error.kind == ErrorKind::ServerError => Ok(None),
        list => list.map(Some),
    }
}

pub fn unknown(section: &Section, kind: Kind, name: &str) -> Error {
    let server = &section.server;
    let noun = kind.noun();
    let names = || section.shown_to(Audience::All).map(|offer| offer.item.key.as_str());
    let hint = match suggest(name, names()) {
        Some(near) => format!("Did you mean {server}.{near}?"),
        None if names().next().is_none() => {
            format!("It lists no {noun}s at all. See: {}", swb_command("logs", &[server]))
        }
        None => format!("See: swb {noun}s {server}"),
    };
    ErrorKind::UnknownName.error(format!("server \"{server}\" has no {noun} {name:?}")).hint(hint)
}
