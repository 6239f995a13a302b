//! From the names that people type to entries and items. A near miss is suggested, never used.

use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Result, suggest};

use super::{Requester, Tools};
use crate::config::Entry;
use crate::mcp::{Item, Kind, List, Session};

impl Tools {
    pub fn entry(&self, who: &Requester, server: &str) -> Result<Arc<Entry>> {
        let workspace = who.client.caller.workspace.as_deref();
        let entry = self.settings.current().server(server, workspace).cloned();
        entry.ok_or_else(|| self.unknown_server(who, server))
    }

    /// Splits `server.name`. Either half may hold dots, so the longest server name that fits wins.
    pub(super) fn split(
        &self,
        who: &Requester,
        kind: Kind,
        server: Option<String>,
        name: &str,
    ) -> Result<(String, String)> {
        if let Some(server) = server {
            return Ok((server, name.to_owned()));
        }
        let config = self.settings.current();
        let workspace = who.client.caller.workspace.as_deref();
        let mut halves = name.rmatch_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
        if let Some((server, name)) = halves.find(|(s, _)| config.server(s, workspace).is_some()) {
            return Ok((server.to_owned(), name.to_owned()));
        }
        Err(match name.split_once('.') {
            Some((server, _)) => self.unknown_server(who, server),
            None => {
                let noun = kind.noun();
                ErrorKind::UnknownName
                    .error(format!("{name:?} does not name a {noun}: write SERVER.NAME"))
                    .hint(format!("See: swb {noun}s"))
            }
        })
    }

    fn unknown_server(&self, who: &Requester, server: &str) -> Error {
        let config = self.settings.current();
        let workspace = who.client.caller.workspace.as_deref();
        let servers = config.servers(workspace);
        let file_fault = || {
            let mut problems = config.problems(workspace).into_iter();
            problems.find(|p| p.server.is_none() && p.severity == swb_protocol::Severity::Error)
        };
        let hint = match suggest(server, servers.iter().map(|entry| &*entry.name)) {
            Some(near) => format!("Did you mean {near:?}?"),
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
    let (server, noun) = (&entry.name, kind.noun());
    let names = list.items().map(|item| item.key.as_str());
    let hint = match suggest(name, names.filter(|name| kind != Kind::Tools || entry.offers(name))) {
        Some(near) => format!("Did you mean {server}.{near}?"),
        None => format!("See: swb {noun}s {server}"),
    };
    ErrorKind::UnknownName.error(format!("server \"{server}\" has no {noun} {name:?}")).hint(hint)
}
