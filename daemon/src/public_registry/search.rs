//! `swb find`. A registry takes one text of three characters or more, looks for it anywhere in a
//! name, and sorts by name. So each word is sent apart, and what comes back is ranked here.

use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;
use swb_protocol::{ErrorKind, Found, FoundServer, Result};

use super::{PublicRegistry, Record};

const MOST_WORDS: usize = 4;
const MOST_PAGES: usize = 5;
const SHORTEST_TEXT: usize = 3;
/// How most names begin. It says nothing about the server.
const COMMON_START: &str = "io.github.";

/// Records are read one by one, so that an odd one costs only itself.
#[derive(Deserialize)]
struct Page {
    servers: Option<Vec<Value>>,
    #[serde(default)]
    metadata: Value,
}

impl PublicRegistry<'_> {
    pub async fn find(&self, words: &str) -> Result<Found> {
        let words = words.to_lowercase();
        let words: Vec<&str> = words.split_whitespace().take(MOST_WORDS).collect();
        let sent = Vec::from_iter(words.iter().filter(|word| word.chars().count() > 1));
        if sent.is_empty() {
            return Err(ErrorKind::InvalidParams.error("give a word of two characters or more"));
        }
        let mut found = joined(try_join_all(sent.iter().map(|word| self.with_word(word))).await?);
        found.servers.retain(|server| words.iter().any(|word| has(server, word)));
        found.servers.sort_by_cached_key(|server| (rank(server, &words), server.id.clone()));
        found.servers.dedup_by(|a, b| a.id == b.id);
        Ok(found)
    }

    /// A word that is too short, or in too many names, is looked for where a part of a name starts or ends.
    async fn with_word(&self, word: &str) -> Result<Found> {
        let mut lists = Vec::new();
        if word.chars().count() >= SHORTEST_TEXT {
            lists.push(self.with_text(word.to_owned()).await?);
        }
        if lists.iter().all(|list| list.cut) {
            let texts = [format!("/{word}"), format!("-{word}"), format!("{word}/")];
            lists.extend(try_join_all(texts.map(|text| self.with_text(text))).await?);
        }
        Ok(joined(lists))
    }

    async fn with_text(&self, text: String) -> Result<Found> {
        let mut servers = Vec::new();
        let mut cursor: Option<String> = None;
        for _ in 0..MOST_PAGES {
            let mut url = self.url(&[]);
            let query = [("search", &*text), ("version", "latest"), ("limit", "100")];
            url.query_pairs_mut().extend_pairs(query).extend_pairs(cursor.map(|it| ("cursor", it)));
            let page: Page =
                self.get(url).await?.ok_or_else(|| self.fault("has no /v0.1/servers"))?;
            let records =
                page.servers.into_iter().flatten().flat_map(serde_json::from_value::<Record>);
            servers.extend(records.filter(|it| it.status() != "deleted").map(|it| it.summary()));
            cursor =
                page.metadata["nextCursor"].as_str().filter(|it| !it.is_empty()).map(Into::into);
            if cursor.is_none() {
                break;
            }
        }
        Ok(Found { servers, cut: cursor.is_some() })
    }
}

fn joined(lists: Vec<Found>) -> Found {
    let cut = lists.iter().any(|list| list.cut);
    Found { servers: lists.into_iter().flat_map(|list| list.servers).collect(), cut }
}

fn telling_name(server: &FoundServer) -> String {
    server.id.strip_prefix(COMMON_START).unwrap_or(&server.id).to_lowercase()
}

fn has(server: &FoundServer, word: &str) -> bool {
    telling_name(server).contains(word)
        || server.description.to_lowercase().contains(word)
        || word.contains('.') && server.id.to_lowercase().contains(word)
}

/// The lowest comes first. A registry checks who owns a publisher's name, so one that is a word counts.
fn rank(server: &FoundServer, words: &[&str]) -> impl Ord + use<> {
    let name = telling_name(server);
    let publisher = name.split('/').next().unwrap_or_default();
    let parts = Vec::from_iter(name.split(|c: char| !c.is_alphanumeric()));
    (
        words.iter().filter(|word| !has(server, word)).count(),
        server.deprecated,
        words.iter().filter(|word| !parts.contains(word)).count(),
        !words.contains(&publisher.split('.').nth(1).unwrap_or(publisher)),
        name.len() - publisher.len(),
    )
}
