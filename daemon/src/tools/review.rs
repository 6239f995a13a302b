//! `swb review`: how servers differ from their pins.

use std::time::Duration;

use futures::future::try_join_all;
use swb_protocol::{Problem, Result, Review, ReviewParams};
use tokio::time::timeout;

use super::{Kind, Requester, Tools};
use crate::access::pins::summary;
use crate::config::{Pin, warning};

/// The status is not worth a longer wait for the disk.
const STATUS_WAIT: Duration = Duration::from_secs(1);

impl Tools {
    pub async fn review(
        &self,
        who: &Requester,
        ReviewParams { server, accept }: ReviewParams,
    ) -> Result<Vec<Review>> {
        let pins = &self.access.pins;
        let mut servers = match &server {
            Some(name) => vec![self.server(who, name)?],
            None => self.access.servers(&who.client),
        };
        servers.retain(|it| it.entry.pin != Pin::Off && !it.entry.disabled);
        if let ([named], Some(_)) = (&servers[..], server) {
            let (session, list) = self.list_afresh(who, &named.entry, Kind::Tools).await?;
            let (launch, instructions) =
                (who.client.launch(&named.entry)?, session.handshake.instructions.clone());
            pins.compare(&named.rules.policy.pin_name, launch, list, instructions).await?;
        }
        let reviews = servers.iter().map(|it| pins.review(&it.rules.policy.pin_name, &accept));
        Ok(try_join_all(reviews.collect::<Vec<_>>()).await?.concat())
    }

    /// A warning for each server that differed from its pin when it was last seen.
    pub async fn drift_problems(&self, who: &Requester) -> Vec<Problem> {
        let problem = |it: &Review| warning(Some(&it.server), summary(&it.server, &it.changes));
        match timeout(STATUS_WAIT, self.review(who, ReviewParams::default())).await {
            Ok(Ok(reviews)) => reviews.iter().map(problem).collect(),
            Ok(Err(error)) => vec![warning(None, error)],
            Err(_) => Vec::new(),
        }
    }
}
