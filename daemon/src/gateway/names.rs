//! From the name that a host uses for a tool or a prompt to its server and its own name.

use std::sync::Arc;

use compact_str::CompactString;
use futures::future::join_all;
use rmcp::model::ErrorCode;
use swb_protocol::{ErrorKind, Json, Object, suggest};

use super::Host;
use super::apps::Apps;
use super::era::rpc_error_of;
use crate::tools::{Kind, MergedCatalog};
use crate::upstream::rpc_error;

impl Host {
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
            Ok(self.resolve(&listing.catalog, name))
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
        let catalog = self.catalog(kind).await.map_err(rpc_error_of)?;
        let failure = || outcome.err().unwrap_or_else(|| unknown(&catalog, name));
        self.resolve(&catalog, name).ok_or_else(failure)
    }

    fn resolve(&self, catalog: &MergedCatalog, name: &str) -> Option<(String, String)> {
        let of_an_app = || Some((Apps::new(catalog).server_of_tool(name)?, name));
        let (server, own_name) = match catalog.names().resolve(name) {
            None if self.shows_apps() => of_an_app()?,
            found => found?,
        };
        let is_offered = self.shows_apps() || catalog.get(server, own_name)?.app.model_may_call;
        is_offered.then(|| (server.to_owned(), own_name.to_owned()))
    }
}

fn unknown(catalog: &MergedCatalog, name: &str) -> Json {
    let known =
        catalog.items().filter_map(|(server, item)| catalog.names().name(server, &item.key));
    let near = suggest(name, known).map(|near| format!(" Did you mean {near}?"));
    let noun = catalog.kind.noun();
    let message = format!("there is no {noun} named {name:?}.{}", near.unwrap_or_default());
    rpc_error_of(ErrorKind::UnknownName.error(message))
}
