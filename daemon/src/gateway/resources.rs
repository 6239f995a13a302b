//! Finds the server behind a URI.

use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{Json, Object};

use super::apps::Apps;
use super::era::{HostRequest, rpc_error_of};
use super::uris::{PAGE, qualify, unqualify};
use super::{Host, skills};
use crate::access::View;
use crate::config::{Fingerprint, Fingerprinter};
use crate::tools::{Kind, Requester, Subscription};
use crate::upstream::rpc_error_with;
use crate::wire::Outcome;

/// Where a host's subscription went. Its bridge renews it with the next daemon, which may not be
/// able to find the server by itself, or to reach it just then.
const SUBSCRIPTION: &str = "subscription";

impl Host {
    pub(super) async fn read(&self, who: &Requester, call: HostRequest) -> Outcome {
        let asked = call.text("uri")?;
        let (servers, uri) = self.locate(&asked).await?;
        let mut first_error = None;
        for server in servers {
            match self.relay(who, &server, call.for_uri(&uri)).await {
                Ok(result) if uri == asked => return Ok(result),
                Ok(result) => return Ok(requalified(&result, &server)),
                Err(error) => drop(first_error.get_or_insert(rpc_error_of(error))),
            }
        }
        Err(first_error.unwrap_or_else(|| not_found(&asked)))
    }

    /// Follows a resource. `updated` gets each update's params, with the URI in the host's form.
    pub(super) async fn watch<Sent: Future<Output = ()> + Send>(
        &self,
        asked: &str,
        updated: impl Fn(Object) -> Sent + Send + Sync + 'static,
    ) -> Result<Subscription, Json> {
        let (store, key) = (&self.gateway.store, self.subscription_key(asked));
        let earlier = match key {
            Some(key) => store.recall(key, SUBSCRIPTION).await,
            None => None,
        };
        let earlier = earlier.and_then(|it| serde_json::from_str::<(String, String)>(&it).ok());
        let who = self.background_requester();
        let earlier = earlier.filter(|(server, _)| self.gateway.tools.entry(&who, server).is_ok());
        let is_renewal = earlier.is_some() && !self.subscriptions.lock().contains_key(asked);
        let (server, uri) = match earlier {
            Some(place) => place,
            None => {
                let (servers, uri) = self.locate(asked).await?;
                (servers.into_iter().next().ok_or_else(|| not_found(asked))?, uri)
            }
        };
        let place = Json::of(&(&server, &uri)).into_text();
        let qualifier = (uri != asked).then(|| server.clone());
        let updated = move |params| {
            updated(match &qualifier {
                Some(server) => with_qualified_uri(params, server),
                None => params,
            })
        };
        let subscribed = self.gateway.tools.subscribe(&who, server, uri, is_renewal, updated).await;
        let subscription = subscribed.map_err(rpc_error_of)?;
        key.inspect(|key| store.remember(*key, SUBSCRIPTION, place));
        Ok(subscription)
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        self.subscriptions.lock().remove(uri);
        self.updated_resources.lock().remove(uri);
        self.subscription_key(uri).inspect(|key| self.gateway.store.forget(*key, SUBSCRIPTION));
    }

    fn subscription_key(&self, uri: &str) -> Option<Fingerprint> {
        let mut hash = Fingerprinter::new();
        hash.field(b'h', self.guard.client.host_owner()?.id.as_bytes());
        hash.field(b'u', uri.as_bytes());
        Some(hash.finish())
    }

    /// The servers that may have a resource, the likeliest first, and its URI as they know it.
    /// A URI that no server lists is offered only to the one that the host called last, which is
    /// where a link would have come from.
    pub(super) async fn locate(&self, uri: &str) -> Result<(Vec<String>, String), Json> {
        if let Some(server) = self.only_server() {
            return Ok((vec![server.to_owned()], uri.to_owned()));
        }
        if let Some((server, uri)) = unqualify(uri).filter(|(server, _)| self.sees(server)) {
            return Ok((vec![server], uri));
        }
        let mut servers = match (self.last_seen(Kind::Resources), self.last_seen(Kind::Templates)) {
            // A page need not be listed, so the tools that name it come first.
            _ if uri.starts_with(PAGE) => {
                let tools = self.catalog(Kind::Tools).await.map_err(rpc_error_of)?;
                Apps::new(&tools).servers_of_page(uri).iter().map(|it| (*it).to_owned()).collect()
            }
            (resources, _) if let Some(server) = self.server_of_skill(uri) => {
                let listing = resources.map(|it| it.servers_with(uri));
                listing.filter(|it| !it.is_empty() && !it.contains(&server)).unwrap_or(vec![server])
            }
            (Some(resources), templates) => holders(uri, &resources, templates.as_deref()),
            _ => Vec::new(),
        };
        // A server may have been renamed or removed since the host listed.
        let enabled = self.gateway.tools.server_names(&self.background_requester(), |_| true);
        servers.retain(|server| enabled.contains(server));
        if servers.is_empty() {
            let catalogs =
                tokio::try_join!(self.catalog(Kind::Resources), self.catalog(Kind::Templates));
            let (resources, templates) = catalogs.map_err(rpc_error_of)?;
            servers = holders(uri, &resources, Some(&templates));
        }
        if servers.is_empty() && uri.starts_with(skills::SCHEME) {
            Box::pin(self.list_skills(&self.background_requester())).await;
            servers.extend(self.server_of_skill(uri));
        }
        let last = self.last_server.lock().clone();
        servers.sort_by_key(|server| *server != last);
        if servers.is_empty() && enabled.contains(&last) {
            servers.push(last);
        }
        Ok((servers, uri.to_owned()))
    }
}

fn holders(uri: &str, resources: &View, templates: Option<&View>) -> Vec<String> {
    let listing = resources.servers_with(uri);
    match templates {
        Some(templates) if listing.is_empty() => templates.servers_with(uri),
        _ => listing,
    }
}

fn requalified(result: &Json, server: &str) -> Json {
    let members = result.members();
    let Some(contents) = members.read::<Vec<Object>>("contents") else { return result.clone() };
    let contents: Vec<Object> =
        contents.into_iter().map(|part| with_qualified_uri(part, server)).collect();
    members.with("contents", &contents).to_json()
}

pub(super) fn with_qualified_uri(object: Object, server: &str) -> Object {
    match object.read::<String>("uri") {
        Some(uri) => object.with("uri", &qualify(server, &uri)),
        None => object,
    }
}

fn not_found(uri: &str) -> Json {
    rpc_error_with(
        ErrorCode::RESOURCE_NOT_FOUND,
        "no server has this resource",
        json!({"uri": uri}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_qualified_uri_leads_back_to_its_server() {
        for server in ["a", "数学", "a/b c", "50%"] {
            for uri in ["file:///x?y", "ui://app/page.html"] {
                let qualified = qualify(server, uri);
                assert_eq!(qualified.starts_with(PAGE), uri.starts_with(PAGE));
                assert_eq!(unqualify(&qualified), Some((server.to_owned(), uri.to_owned())));
            }
        }
    }
}
