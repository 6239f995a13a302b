//! How the gateway introduces itself: the result of `initialize` or of `server/discover`.

use rmcp::model::{DiscoverResult, InitializeResult, ProtocolVersion, ServerCapabilities};
use swb_protocol::{Json, Object};

use super::Host;
use super::era::HostRequest;
use crate::tools::meta_tools;
use crate::upstream::revision::{self, META_SERVER};
use crate::upstream::{Handshake, implementation};

impl Host {
    /// A host that sees one server gets that server's own name and instructions.
    pub(super) async fn handshake_result(&self, call: &HostRequest) -> Json {
        let tools = &self.gateway.tools;
        let who = self.background_requester();
        let upstream = match self.only_server() {
            Some(server) => tools.handshake(&who, server).await.ok(),
            None => None,
        };
        let capabilities = capabilities(upstream.as_ref());
        let instructions = match &upstream {
            _ if self.view.search => Some(meta_tools::INSTRUCTIONS.to_owned()),
            Some(handshake) => handshake.instructions.clone(),
            None => tools.known_instructions(&who, |server| self.sees(server)).await,
        };
        // The server's own `serverInfo` is put in as text, since rmcp's type would drop members.
        let info = upstream.and_then(|handshake| handshake.info);
        let info = info.unwrap_or_else(|| Json::of(&implementation()));
        if call.modern {
            let mut result =
                DiscoverResult::new(ProtocolVersion::KNOWN_VERSIONS.to_vec(), capabilities);
            result.instructions = instructions;
            let meta = Object::default().with(META_SERVER, &info);
            return Json::of(&result).members().with("_meta", &meta).to_json();
        }
        let asked = call.params.read("protocolVersion").unwrap_or_default();
        let mut result =
            InitializeResult::new(capabilities).with_protocol_version(revision::typed(asked));
        result.instructions = instructions;
        Json::of(&result).members().with("serverInfo", &info).to_json()
    }
}

/// All that the gateway can serve, or for one server, the part of it that the server has.
fn capabilities(upstream: Option<&Handshake>) -> ServerCapabilities {
    let mut all = ServerCapabilities::builder()
        .enable_tools()
        .enable_tool_list_changed()
        .enable_resources()
        .enable_resources_list_changed()
        .enable_resources_subscribe()
        .enable_prompts()
        .enable_prompts_list_changed()
        .enable_completions()
        .build();
    all.logging = Some(Default::default());
    let Some(server) = upstream else { return all };
    let has = |capability| server.capabilities.get(capability).is_some();
    all.prompts = all.prompts.filter(|_| has("prompts"));
    all.completions = all.completions.filter(|_| has("completions"));
    all.resources = all.resources.filter(|_| has("resources"));
    if let Some(resources) = &mut all.resources {
        resources.subscribe = Some(server.supports("resources", "subscribe"));
    }
    all
}
