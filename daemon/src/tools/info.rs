//! `swb info`: one server, as its entry and its handshake describe it.

use swb_protocol::{Counts, InfoParams, Result, ServerInfo};
use url::Url;

use super::{Kind, Requester, Tools};
use crate::access::Audience;
use crate::config::Target;
use crate::net;

impl Tools {
    pub async fn info(&self, who: &Requester, params: InfoParams) -> Result<ServerInfo> {
        self.find_project_file(who).await;
        let entry = self.entry(who, &params.server)?;
        let mut info = ServerInfo {
            name: entry.name.to_string(),
            source: entry.source.clone(),
            scope: entry.scope.as_str().to_owned(),
            ..ServerInfo::default()
        };
        self.registry.check_folder(&entry, &who.client).await;
        match &who.client.launch(&entry)?.target {
            Target::Program(program) => info.folder = Some(program.cwd.clone()),
            Target::Remote(remote) => {
                info.url = Url::parse(remote.url.expose()).ok().map(|url| net::shown(&url));
            }
            Target::Demo => {}
        }
        if params.no_start {
            return Ok(info);
        }
        let handshake =
            self.route(who, &info.name, None).lease().await?.session().handshake.clone();
        let servers = &[info.name.clone()];
        let count = async |kind| {
            Some(self.list(who, kind, servers).await.ok()?.view.shown_to(Audience::All).count())
        };
        let counts = Counts {
            tools: count(Kind::Tools).await,
            resources: count(Kind::Resources).await,
            resource_templates: count(Kind::Templates).await,
            prompts: count(Kind::Prompts).await,
        };
        Ok(ServerInfo {
            server_info: handshake.info,
            revision: Some(handshake.revision),
            instructions: self.instructions(who, &info.name, handshake.instructions).await,
            counts: Some(counts),
            ..info
        })
    }
}
