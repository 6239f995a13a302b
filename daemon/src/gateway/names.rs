//! From the name that a host uses for a tool or a prompt to its server and its own name.

use std::sync::Arc;

use compact_str::CompactString;
use futures::future::join_all;
use rmcp::model::ErrorCode;
use swb_protocol::{Json, Object};

use super::Host;
use super::apps::Apps;
use super::era::rpc_error_of;
use crate::access::{Naming, View};
use crate::clients::Place;
use crate::config::server_name::readings;
use crate::tools::Kind;
use crate::upstream::rpc_error;

impl Host {
    /// Lines a call up behind those that may be for the same server, whose names start alike.
    pub(super) fn place_for(&self, params: &Object) -> Place {
        let inner = || params.get("arguments").filter(|_| self.view.search)?.members().read("name");
        let name: Option<CompactString> = match self.only_server() {
            Some(_) => None,
            None => inner().or_else(|| params.read("name")),
        };
        self.guard.client.unsent.join(name.as_deref().and_then(|name| name.split('_').next()))
    }

    /// Turns the `name` in `params` into the server's own, and returns the server.
    pub(super) async fn unprefix(&self, kind: Kind, params: &mut Object) -> Result<String, Json> {
        let name: CompactString = params
            .read("name")
            .ok_or_else(|| rpc_error(ErrorCode::INVALID_PARAMS, "the name is missing"))?;
        if let Some(server) = self.only_server() {
            return Ok(server.to_owned());
        }
        let (server, own_name) = match self.last_seen(kind).and_then(|it| self.resolve(&it, &name))
        {
            Some(found) => found,
            None => Box::pin(self.look_up(kind, &name)).await?,
        };
        params.set("name", &own_name);
        Ok(server)
    }

    /// Only a server whose name `name` starts with can have it as a plain name, so those are asked
    /// first, and no other is started or waited for.
    async fn look_up(&self, kind: Kind, name: &str) -> Result<(String, String), Json> {
        let tools = &self.gateway.tools;
        let who = self.background_requester();
        let fits = |server: &str| {
            self.sees(server) && name.strip_prefix(server).is_some_and(|n| n.starts_with('_'))
        };
        let likely = tools.server_names(&who, fits);
        let among_likely = async || {
            let listing = tools.list(&who, kind, &likely).await.map_err(rpc_error_of)?;
            Ok(self.resolve(&listing.view, name).or_else(|| refused(&listing.view, name)))
        };
        let mut outcome = Ok(None);
        if !likely.is_empty() {
            outcome = among_likely().await;
        }
        if !likely.is_empty() && outcome == Ok(None) {
            // Many servers add tools without announcing it.
            let entries: Vec<Arc<_>> = likely.iter().flat_map(|it| tools.entry(&who, it)).collect();
            let lists = entries.iter().map(|entry| tools.list_afresh(&who, entry, kind));
            join_all(lists.collect::<Vec<_>>()).await;
            outcome = among_likely().await;
        }
        if let Ok(Some(found)) = outcome {
            return Ok(found);
        }
        if let Some(refused) = self.outside_profile(name).filter(|_| kind == Kind::Tools) {
            return Ok(refused);
        }
        let view = self.catalog(kind).await.map_err(rpc_error_of)?;
        let failure =
            || outcome.err().unwrap_or_else(|| rpc_error_of(view.unknown(name, Naming::Merged)));
        self.resolve(&view, name).ok_or_else(failure)
    }

    /// As [`refused`], for a server that the host's profile leaves out whole.
    fn outside_profile(&self, name: &str) -> Option<(String, String)> {
        let mut readings = readings(name, '_').filter_map(|(server, tool)| Some((server, tool?)));
        let is_outside = |(server, _): &(&str, &str)| {
            let found = self.gateway.tools.access.server(&self.guard.client, server);
            self.sees(server) && found.is_some_and(|it| it.rules.policy.check_server().is_err())
        };
        readings.find(is_outside).map(|(server, tool)| (server.to_owned(), tool.to_owned()))
    }

    fn resolve(&self, view: &View, name: &str) -> Option<(String, String)> {
        match view.find(name, Naming::Merged, self.audience()) {
            Some(offer) => Some((offer.server.to_string(), offer.item.key.clone())),
            None if self.shows_apps() => {
                Some((Apps::new(view).server_of_tool(name)?.to_owned(), name.to_owned()))
            }
            None => None,
        }
    }
}

/// The server and the tool, if `name` is one that the view refuses. Such a call takes the usual
/// route, which names the rule and records the attempt.
fn refused(view: &View, name: &str) -> Option<(String, String)> {
    view.sections.iter().find_map(|section| {
        let tool = name.strip_prefix(&*section.server)?.strip_prefix('_')?;
        section.get(tool).is_err().then(|| (section.server.to_string(), tool.to_owned()))
    })
}
