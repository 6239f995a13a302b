//! What a server's drift from its pin means for calls, lists and approvals.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use swb_protocol::{Problem, Progress, Result, Review, ReviewParams};
use tokio::time::timeout;

use super::{Item, Kind, Requester, Tools};
use crate::blocking;
use crate::config::{Entry, Pin, warning};
use crate::registry::pins::{Drift, summary};
use crate::upstream::{List, Session};

/// A warning is not worth a longer wait for the disk.
const WARNING_WAIT: Duration = Duration::from_millis(250);

impl Tools {
    /// Refuses a call that `"block"` rules out, and otherwise warns of any change. `has_list` says
    /// that the session's tools are at hand anyway.
    pub(super) async fn vet_call(
        &self,
        who: &Requester,
        entry: &Entry,
        session: &Session,
        tool: &str,
        has_list: bool,
    ) -> Result<()> {
        let compare = async {
            let list = session.list(Kind::Tools).await?;
            self.registry.pins.compare(entry, &list, &session.handshake.instructions).await
        };
        let drift = match entry.pin {
            Pin::Off => None,
            Pin::Block => Some(compare.await?),
            Pin::Warn if has_list => {
                blocking::within(WARNING_WAIT, compare).await.and_then(Result::ok)
            }
            Pin::Warn => self.registry.pins.latest(entry),
        };
        let Some(drift) = drift else { return Ok(()) };
        if let Some(mut refusal) =
            drift.summary.clone().filter(|_| entry.pin == Pin::Block && drift.affects(tool))
        {
            refusal.message += ", so the call is blocked";
            return Err(refusal);
        }
        if let Some(news) = drift.news_for(who.client.id) {
            who.observer.report(Progress::Warning { problem: warning(Some(&entry.name), news) });
        }
        Ok(())
    }

    /// Under `"block"`, a list of only the accepted tools, since the others may mislead a model.
    pub(super) async fn vet_list(
        &self,
        who: &Requester,
        entry: &Arc<Entry>,
        kind: Kind,
        list: Arc<List>,
    ) -> Result<Arc<List>> {
        if entry.pin != Pin::Block || kind != Kind::Tools {
            return Ok(list);
        }
        let drift = self.drift_of(who, entry, &list).await?;
        Ok(match drift.summary {
            Some(_) => Arc::new(list.without(|tool| drift.affects(tool))),
            None => list,
        })
    }

    /// Under `"block"`, the accepted instructions in place of any that differ.
    pub(super) async fn vet_instructions(
        &self,
        who: &Requester,
        entry: &Arc<Entry>,
        given: Option<String>,
    ) -> Option<String> {
        if entry.pin != Pin::Block {
            return given;
        }
        let list = self.unvetted_list(who, entry, Kind::Tools).await.ok()?;
        let drift = self.registry.pins.compare(entry, &list, &given).await.ok()?;
        drift.earlier_instructions.clone().unwrap_or(given)
    }

    /// Whether `tool` may run with no approval. A server's own claim counts once it is accepted.
    pub async fn is_read_only(&self, who: &Requester, server: &str, tool: &Item) -> bool {
        let Some(entry) = self.entry(who, server).ok().filter(|_| tool.is_read_only()) else {
            return false;
        };
        let is_users_word =
            entry.override_of(&tool.key).is_some_and(|it| it.get("annotations").is_some());
        if entry.pin == Pin::Off || is_users_word {
            return true;
        }
        let Ok(list) = self.unvetted_list(who, &entry, Kind::Tools).await else { return false };
        let still_claims = list.get(&tool.key).is_some_and(|tool| tool.is_read_only());
        still_claims
            && self.drift_of(who, &entry, &list).await.is_ok_and(|it| it.backs_read_only(&tool.key))
    }

    pub async fn review(
        &self,
        who: &Requester,
        ReviewParams { server, accept }: ReviewParams,
    ) -> Result<Vec<Review>> {
        let mut entries = match &server {
            Some(server) => vec![self.entry(who, server)?],
            None => who.client.servers(&self.settings.current()),
        };
        entries.retain(|entry| entry.pin != Pin::Off && !entry.disabled);
        if let ([entry], Some(_)) = (&entries[..], server) {
            let (session, list) = self.list_afresh(who, entry, Kind::Tools).await?;
            self.registry.pins.compare(entry, &list, &session.handshake.instructions).await?;
        }
        let reviews = entries.iter().map(|entry| self.registry.pins.review(entry, &accept));
        join_all(reviews.collect::<Vec<_>>())
            .await
            .into_iter()
            .filter_map(Result::transpose)
            .collect()
    }

    /// A warning for each server that differed from its pin when it was last seen.
    pub async fn drift_problems(&self, who: &Requester) -> Vec<Problem> {
        match timeout(4 * WARNING_WAIT, self.review(who, ReviewParams::default())).await {
            Ok(Ok(reviews)) => reviews
                .iter()
                .map(|it| warning(Some(&it.server), summary(&it.server, &it.changes)))
                .collect(),
            Ok(Err(error)) => vec![warning(None, error)],
            Err(_) => Vec::new(),
        }
    }

    async fn drift_of(
        &self,
        who: &Requester,
        entry: &Arc<Entry>,
        list: &Arc<List>,
    ) -> Result<Arc<Drift>> {
        let handshake = self.registry.known_handshake(entry, &who.client).await;
        self.registry.pins.compare(entry, list, &handshake.and_then(|it| it.instructions)).await
    }
}
