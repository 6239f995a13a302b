//! A client of an MCP registry: the official one, or the config's `registry`.

mod proposal;
mod server_json;

use std::time::Duration;

use futures::future::try_join_all;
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
const MOST_WORDS: usize = 4;
const MOST_PAGES: usize = 5;

pub struct PublicRegistry<'a> {
    network: &'a Network,
    base: Url,
}

/// Records are read one by one, so that an odd one costs only itself.
#[derive(Deserialize)]
struct Page {
    servers: Option<Vec<Value>>,
    #[serde(default)]
    metadata: Value,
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

    /// A registry matches one word against a part of a name, so each word is sent apart, and what
    /// comes back is ranked by how many of them its name or description has.
    pub async fn find(&self, words: &str) -> Result<Vec<FoundServer>> {
        let words = words.to_lowercase();
        let words: Vec<&str> = words.split_whitespace().take(MOST_WORDS).collect();
        let mut found = try_join_all(words.iter().map(|word| self.search(word))).await?.concat();
        found.sort_by_cached_key(|server| {
            let text = format!("{} {}", server.id, server.description).to_lowercase();
            let missed = words.iter().filter(|word| !text.contains(**word)).count();
            (missed, server.deprecated, server.id.len(), server.id.clone())
        });
        found.dedup_by(|a, b| a.id == b.id);
        Ok(found)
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

    async fn search(&self, word: &str) -> Result<Vec<FoundServer>> {
        let mut found = Vec::new();
        let mut cursor: Option<String> = None;
        for _ in 0..MOST_PAGES {
            let mut url = self.url(&[]);
            let query = [("search", word), ("version", "latest"), ("limit", "100")];
            url.query_pairs_mut().extend_pairs(query).extend_pairs(cursor.map(|it| ("cursor", it)));
            let page: Page =
                self.get(url).await?.ok_or_else(|| self.fault("has no /v0.1/servers"))?;
            let records =
                page.servers.into_iter().flatten().flat_map(serde_json::from_value::<Record>);
            found.extend(records.filter(|it| it.status() != "deleted").map(|it| it.summary()));
            cursor =
                page.metadata["nextCursor"].as_str().filter(|it| !it.is_empty()).map(Into::into);
            if cursor.is_none() {
                break;
            }
        }
        Ok(found)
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
