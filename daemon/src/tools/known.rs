//! What servers are known to offer, for completion. None is started, and none is waited for long.

use std::time::Duration;

use futures::future::join_all;
use swb_protocol::{Catalog, CatalogKind};
use tokio::time::timeout;

use super::{Kind, Requester, Tools, listed};

/// How long a running server gets to give a list that nobody has asked it for before.
const LIST_WAIT: Duration = Duration::from_millis(300);

impl Tools {
    pub async fn catalog(&self, who: &Requester, kind: Option<CatalogKind>) -> Catalog {
        let config = self.settings.current();
        let client = &who.client;
        let all = self.access.servers(client);
        let servers = all.iter().map(|server| server.entry.name.to_string()).collect();
        let profiles = config.profiles.names().map(str::to_owned).collect();
        let kind = match kind {
            Some(CatalogKind::Tools) => Kind::Tools,
            Some(CatalogKind::Prompts) => Kind::Prompts,
            Some(CatalogKind::Resources) => Kind::Resources,
            _ => return Catalog { servers, profiles, ..Catalog::default() },
        };
        let sections =
            all.iter().filter(|server| !server.entry.disabled).map(|server| async move {
                let entry = &server.entry;
                self.registry.check_folder(entry, client).await;
                let list = match self.registry.known_list(entry, client, kind).await {
                    Some(list) => list,
                    None => timeout(LIST_WAIT, self.registry.list_if_running(entry, client, kind))
                        .await
                        .ok()??,
                };
                self.section(who, server, kind, &list).await.ok()
            });
        let sections: Vec<_> =
            join_all(sections.collect::<Vec<_>>()).await.into_iter().flatten().collect();
        // A client with a profile is not told what lies outside it.
        let disabled = match client.profile() {
            Some(_) => Vec::new(),
            None => sections.iter().flat_map(|section| section.ruled_out()).collect(),
        };
        let items = listed(&self.access.view(kind, sections), None, usize::MAX).await;
        Catalog { servers, profiles, items, disabled }
    }
}
