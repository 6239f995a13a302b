//! How the gateway introduces itself: the result of `initialize` or of `server/discover`.

use rmcp::model::{
    DiscoverResult, InitializeResult, ProtocolVersion, SKILLS_EXTENSION_ID, ServerCapabilities,
    TASKS_EXTENSION_ID,
};
use serde_json::json;
use swb_protocol::{Json, Object, Problem, Result};

use super::Host;
use super::era::HostRequest;
use crate::tools::{Kind, instructions, meta_tools};
use crate::upstream::revision::{self, APPS_EXTENSION, META_SERVER};
use crate::upstream::{Handshake, extensions, implementation};

/// Claude Code cuts a server's instructions off after this many UTF-16 units.
const INSTRUCTIONS_ROOM: usize = 2048;
const UNTRUSTED: &str = "Some servers of this project are not trusted. If they are needed, tell the user to run: swb trust";
const FIRST_WITH_TASKS: &str = "2025-11-25";

impl Host {
    /// A host that sees one server gets that server's own name and instructions, or its failure.
    pub(super) async fn handshake_result(&self, call: &HostRequest) -> Result<Json> {
        let upstream = match self.only_server() {
            Some(server) => self.handshake_of(server, call.offers_roots()).await?,
            None => None,
        };
        let mut capabilities = capabilities(upstream.as_ref());
        let mut extend = |name: &str| {
            capabilities.extensions.get_or_insert_default().insert(name.into(), Default::default());
        };
        let has_apps = upstream.as_ref().is_none_or(|it| it.has_extension(APPS_EXTENSION));
        if has_apps && self.shows_apps() {
            extend(APPS_EXTENSION);
        }
        let has_tasks = upstream.as_ref().is_none_or(Handshake::has_tasks);
        if has_tasks && call.modern {
            extend(TASKS_EXTENSION_ID);
        } else if has_tasks && self.revision() >= FIRST_WITH_TASKS {
            let tasks = json!({"cancel": {}, "requests": {"tools": {"call": {}}}});
            capabilities.extra.insert("tasks".into(), tasks);
        }
        let instructions = match &upstream {
            _ if self.only_server().is_none() => {
                self.merged_instructions(call.offers_roots()).await
            }
            _ if self.view.search => Some(meta_tools::INSTRUCTIONS.to_owned()),
            Some(handshake) => handshake.instructions.clone(),
            None => None,
        };
        let mut declared = Json::of(&capabilities).members();
        let passed_on = match &upstream {
            Some(handshake) => handshake.capabilities.clone(),
            None => self.skills_capability().await,
        };
        extensions::pass_on(&passed_on, &mut declared, |it| {
            it != APPS_EXTENSION || self.shows_apps()
        });
        // The server's own `serverInfo` is put in as text, since rmcp's type would drop members.
        let info = upstream.and_then(|handshake| handshake.info);
        let info = info.unwrap_or_else(|| Json::of(&implementation()));
        if call.modern {
            let mut result =
                DiscoverResult::new(ProtocolVersion::KNOWN_VERSIONS.to_vec(), capabilities);
            result.instructions = instructions;
            let meta = Object::default().with(META_SERVER, &info);
            return Ok(Json::of(&result)
                .members()
                .with("capabilities", &declared)
                .with("_meta", &meta)
                .to_json());
        }
        let asked = call.params.read("protocolVersion").unwrap_or_default();
        let mut result =
            InitializeResult::new(capabilities).with_protocol_version(revision::typed(asked));
        result.instructions = instructions;
        Ok(Json::of(&result)
            .members()
            .with("capabilities", &declared)
            .with("serverInfo", &info)
            .to_json())
    }

    /// What a merged view declares of skills.
    async fn skills_capability(&self) -> Object {
        let servers = self.skill_servers().await;
        let reads_folders = servers.iter().all(|(_, it)| it.read("directoryRead") == Some(true));
        let skills = json!({SKILLS_EXTENSION_ID: {"directoryRead": reads_folders}});
        match servers.is_empty() {
            true => Object::default(),
            false => Object::default().with("extensions", &skills),
        }
    }

    /// Whether a legacy host was told that it may ask for tasks.
    pub(super) async fn offers_tasks(&self) -> bool {
        let has_tasks = async |server| {
            let handshake =
                self.gateway.tools.handshake(&self.background_requester(), server).await;
            handshake.is_ok_and(|handshake| handshake.has_tasks())
        };
        match self.only_server() {
            _ if self.revision() < FIRST_WITH_TASKS => false,
            Some(server) => has_tasks(server).await,
            None => true,
        }
    }

    /// `None` for a server that has never run, and cannot start until the host names its project.
    async fn handshake_of(&self, server: &str, offers_roots: bool) -> Result<Option<Handshake>> {
        let who = self.background_requester();
        let entry = self.gateway.tools.entry(&who, server)?;
        if self.awaits_project(&entry, offers_roots) {
            return Ok(self.gateway.registry.known_handshake(&entry, &who.client).await);
        }
        self.gateway.tools.handshake(&who, server).await.map(Some)
    }

    /// A host reads instructions only once, so servers that have never run are started for theirs.
    async fn merged_instructions(&self, offers_roots: bool) -> Option<String> {
        let tools = &self.gateway.tools;
        let who = self.background_requester();
        let can_start = |server: &str| {
            self.sees(server)
                && tools
                    .entry(&who, server)
                    .is_ok_and(|entry| !self.awaits_project(&entry, offers_roots))
        };
        let mut problems = tools.list_ready(&who, Kind::Tools, can_start).await.problems;
        // Whoever wrote an untrusted project chose the names and words in its problems.
        let is_untrusted = |problem: &mut Problem| {
            let entry = problem.server.as_ref().and_then(|name| tools.entry(&who, name).ok());
            !entry.is_some_and(|entry| entry.trusted && !entry.is_guessed)
        };
        let has_untrusted =
            problems.extract_if(.., is_untrusted).filter(|it| it.server.is_some()).count() > 0;
        let mut sections = match self.view.search {
            true => vec![("Finding tools".to_owned(), meta_tools::INSTRUCTIONS.to_owned())],
            false => tools.known_instructions(&who, |server| self.sees(server)).await,
        };
        if has_untrusted {
            sections.insert(0, ("Unavailable project servers".to_owned(), UNTRUSTED.to_owned()));
        }
        instructions::merged(&problems, &sections, INSTRUCTIONS_ROOM)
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
