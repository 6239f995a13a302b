//! Finds the server behind a URI.

use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{Json, Object};

use super::Host;
use super::apps::Apps;
use super::era::{HostRequest, rpc_error_of};
use super::uris::{PAGE, qualify, unqualify};
use crate::access::View;
use crate::tools::{Kind, Requester, Subscription};
use crate::upstream::rpc_error_with;
use crate::wire::Outcome;

impl Host {
    pub(super) async fn read(&self, who: &Requester, call: HostRequest) -> Outcome {
        let asked = call.text("uri")?;
        let (servers, uri) = self.locate(&asked).await?;
        let mut first_error = None;
        for server in servers {
            let call = HostRequest {
                params: call.params.clone().with("uri", &uri),
                method: call.method.clone(),
                meta: call.meta.clone(),
                modern: call.modern,
                place: None,
            };
            match self.relay(who, &server, call).await {
                Ok(result) if uri == asked => return Ok(result),
                Ok(result) => return Ok(requalified(&result, &server)),
                Err(error) => drop(first_error.get_or_insert(rpc_error_of(error))),
            }
        }
        Err(first_error.unwrap_or_else(|| not_found(&asked)))
    }

    /// Follows a resource. `updated` gets each update's params, with the URI in the host's form.
    pub(super) async fn watch(
        &self,
        asked: &str,
        updated: impl Fn(Object) + Send + Sync + 'static,
    ) -> Result<Subscription, Json> {
        let (servers, uri) = self.locate(asked).await?;
        let server = servers.into_iter().next().ok_or_else(|| not_found(asked))?;
        let qualifier = (uri != asked).then(|| server.clone());
        let updated = move |params| {
            updated(match &qualifier {
                Some(server) => with_qualified_uri(params, server),
                None => params,
            });
        };
        self.gateway
            .tools
            .subscribe(&self.background_requester(), server, uri, updated)
            .await
            .map_err(rpc_error_of)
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

fn with_qualified_uri(object: Object, server: &str) -> Object {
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
