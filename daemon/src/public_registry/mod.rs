//! A client of an MCP registry: the official one, or the config's `registry`.

mod package;
mod proposal;
mod search;
mod server_json;

use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use swb_protocol::{ErrorKind, FoundServer, Proposal, ProposalParams, Result};
use url::Url;

use self::server_json::ServerJson;
use crate::blocking;
use crate::config::Config;
use crate::net::{self, Network};

const OFFICIAL: &str = "https://registry.modelcontextprotocol.io";
const TIMEOUT: Duration = Duration::from_secs(20);
const LARGEST_REPLY: usize = 8 << 20;

pub struct PublicRegistry<'a> {
    network: &'a Network,
    base: Url,
}

#[derive(Deserialize)]
struct Record {
    server: ServerJson,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

impl<'a> PublicRegistry<'a> {
    pub fn new(network: &'a Network, config: &Config) -> Result<Self> {
        let official = || Ok(OFFICIAL.parse().expect("it is a URL"));
        Ok(Self { network, base: config.registry.clone().unwrap_or_else(official)? })
    }

    pub async fn propose(&self, params: ProposalParams) -> Result<Proposal> {
        let (id, version) = params.id.split_once('@').unwrap_or((&params.id, "latest"));
        let record = self.get::<Record>(self.url(&[id, "versions", version])).await?;
        let record = record.filter(|record| record.status() != "deleted").ok_or_else(|| {
            let message = format!("the registry has no server {:?}", params.id);
            ErrorKind::UnknownName.error(message).hint("To look for one, run: swb find WORDS")
        })?;
        proposal::propose(&record.server, record.summary(), &params)
    }

    fn url(&self, rest: &[&str]) -> Url {
        let mut url = self.base.clone();
        let mut path = url.path_segments_mut().expect("it is an http URL");
        path.pop_if_empty().extend(["v0.1", "servers"]).extend(rest);
        drop(path);
        url
    }

    /// `None` if there is no such thing.
    async fn get<T: DeserializeOwned + Send + 'static>(&self, url: Url) -> Result<Option<T>> {
        let request = self.network.client(&url).await?.get(url).timeout(TIMEOUT);
        let unreachable = |error| self.fault(&format!("cannot be reached: {}", net::cause(&error)));
        let response = request.send().await.map_err(unreachable)?;
        match response.status() {
            StatusCode::NOT_FOUND => return Ok(None),
            status if !status.is_success() => return Err(self.fault(&format!("answered {status}"))),
            _ => {}
        }
        let unreadable = |why: String| self.fault(&format!("sent what cannot be read: {why}"));
        let body =
            net::body(response, LARGEST_REPLY).await.map_err(|it| unreadable(it.to_string()))?;
        let read = blocking::compute(body.len(), move || serde_json::from_slice(&body)).await;
        read.map(Some).map_err(|error| unreadable(error.to_string()))
    }

    fn fault(&self, what: &str) -> swb_protocol::Error {
        ErrorKind::Unreachable
            .error(format!("the registry at {} {what}", net::without_user_or_query(&self.base)))
            .hint("Try again later, or name another with \"registry\" in the config.")
    }
}

impl Record {
    fn status(&self) -> &str {
        self.meta["io.modelcontextprotocol.registry/official"]["status"]
            .as_str()
            .unwrap_or("active")
    }

    fn summary(&self) -> FoundServer {
        FoundServer {
            id: self.server.name.clone(),
            version: self.server.version.clone(),
            description: self.server.description.clone(),
            deprecated: self.status() == "deprecated",
        }
    }
}
