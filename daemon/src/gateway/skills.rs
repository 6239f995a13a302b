//! Skills in a merged view. A skill is a folder of resources, which need not be in any other list,
//! so its URI is what leads to its server. One that several servers have is qualified, and so is one
//! under another scheme, which could otherwise lay claim to other servers' resources.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use rmcp::model::{ErrorCode, SKILL_MD, SKILLS_EXTENSION_ID};
use swb_protocol::{ErrorKind, Json, Object, Result};
use tokio::time::timeout;

use super::Host;
use super::era::{HostRequest, rpc_error_of};
use super::resources::with_qualified_uri;
use crate::tools::{Relayed, Requester};
use crate::upstream::rpc_error;
use crate::wire::Outcome;

const LIST: &str = "skills/list";
pub const METHODS: [&str; 3] = [LIST, "skills/get", "resources/directory/read"];
pub const SCHEME: &str = "skill://";
const MOST_PAGES: usize = 200;

impl Host {
    /// The servers that have said that they have skills, each with its settings for the extension.
    pub(super) async fn skill_servers(&self) -> Vec<(String, Object)> {
        let (tools, who) = (&self.gateway.tools, self.background_requester());
        let mut servers = Vec::new();
        for server in tools.server_names(&who, |server| self.sees(server)) {
            let Ok(entry) = tools.entry(&who, &server) else { continue };
            let handshake = self.gateway.registry.known_handshake(&entry, &who.client).await;
            let extensions = handshake.and_then(|it| it.capabilities.read::<Object>("extensions"));
            let settings = extensions.and_then(|all| all.read(SKILLS_EXTENSION_ID));
            servers.extend(settings.map(|settings| (server, settings)));
        }
        servers
    }

    pub(super) async fn skills_request(&self, who: &Requester, call: HostRequest) -> Outcome {
        let with_skills = self.skill_servers().await;
        if with_skills.is_empty() {
            return Err(rpc_error(ErrorCode::METHOD_NOT_FOUND, "no server has skills"));
        }
        if call.method == LIST {
            return Ok(Object::default().with("skills", &self.list_skills(who).await).to_json());
        }
        let asked = call.text("uri")?;
        let (mut servers, uri) = self.locate(&asked).await?;
        // A server may have more skills than it lists.
        if uri == asked && self.server_of_skill(&uri).is_none() {
            servers = with_skills.into_iter().map(|(server, _)| server).collect();
        }
        let mut first_error = None;
        for server in servers {
            match self.relay(who, &server, call.for_uri(&uri)).await {
                Ok(result) if uri != asked || !uri.starts_with(SCHEME) => {
                    return Ok(qualified(result.members(), &server).to_json());
                }
                Ok(result) => {
                    let skill = result.members().read("skill");
                    self.skill_folders
                        .lock()
                        .extend(skill.and_then(|it| folder(&it)).zip(Some(server)));
                    return Ok(result);
                }
                Err(error) => drop(first_error.get_or_insert(rpc_error_of(error))),
            }
        }
        Err(first_error.expect("a server was asked"))
    }

    /// The server of the innermost skill that the host has been shown and that holds `uri`.
    pub(super) fn server_of_skill(&self, uri: &str) -> Option<String> {
        let folders = self.skill_folders.lock();
        let mut ends = uri.match_indices('/').map(|(at, _)| at).chain([uri.len()]).rev().take(64);
        ends.find_map(|end| folders.get(&uri[..end])).cloned()
    }

    /// The skills of every server, which are noted as shown. A server that fails or is late is left out.
    pub(super) async fn list_skills(&self, who: &Requester) -> Vec<Object> {
        let servers = self.skill_servers().await;
        let wait = self.gateway.settings.current().limits.list_wait;
        let in_time = async |server: &str| {
            let late = |_| {
                ErrorKind::Unreachable.error(format!("server {server:?} is late (limits.listWait)"))
            };
            timeout(wait, self.skills_of(who, server)).await.map_err(late).flatten()
        };
        let lists =
            join_all(Vec::from_iter(servers.iter().map(|(server, _)| in_time(server)))).await;
        let mut all = Vec::new();
        for ((server, _), list) in servers.iter().zip(lists) {
            let left_out = |error: &_| tracing::warn!("skills are left out: {error}");
            all.extend(list.inspect_err(left_out).into_iter().flatten().map(|it| (server, it)));
        }
        let mut seen = HashSet::new();
        let folders = all.iter().filter_map(|(_, skill)| folder(skill));
        let shared: HashSet<String> = folders.filter(|it| !seen.insert(it.clone())).collect();
        let mut shown = HashMap::new();
        let show = |(server, skill): (&String, Object)| match folder(&skill) {
            Some(folder) if shared.contains(&folder) || !folder.starts_with(SCHEME) => {
                qualified(skill, server)
            }
            folder => {
                shown.extend(folder.zip(Some(server.clone())));
                skill
            }
        };
        let skills = all.into_iter().map(show).collect();
        *self.skill_folders.lock() = shown;
        skills
    }

    async fn skills_of(&self, who: &Requester, server: &str) -> Result<Vec<Object>> {
        let (mut skills, mut params) = (Vec::new(), Object::default());
        let mut pages = HashSet::new();
        while pages.len() < MOST_PAGES {
            let request = Relayed {
                method: LIST,
                params: params.clone(),
                meta: Object::default(),
                takes_input_required: false,
            };
            let page = self.gateway.tools.relay(who, server, request).await?.members();
            let listed: Vec<Json> = page.read("skills").unwrap_or_default();
            // One cursor may serve for every page, but a page that comes again brings nothing more.
            if !pages.insert(Json::of(&(&listed, page.get("nextCursor"))).into_text()) {
                return Ok(skills);
            }
            skills.extend(listed.iter().filter(|it| it.is_object()).map(Json::members));
            match page.read::<String>("nextCursor").filter(|it| !it.is_empty()) {
                Some(next) => params.set("cursor", &next),
                None => return Ok(skills),
            }
        }
        let message = format!("server {server:?} has more than {MOST_PAGES} pages of skills");
        Err(ErrorKind::Limit.error(message))
    }
}

/// A skill's URI without the name of its main file.
fn folder(skill: &Object) -> Option<String> {
    Some(skill.read::<String>("uri")?.strip_suffix(SKILL_MD)?.strip_suffix('/')?.to_owned())
}

/// A skill, or a result that holds one or a folder's files, with each URI qualified.
fn qualified(object: Object, server: &str) -> Object {
    let mut object = with_qualified_uri(object, server);
    if let Some(files) = object.read::<Vec<Object>>("resources") {
        let files = files.into_iter().map(|file| with_qualified_uri(file, server));
        object.set("resources", &Vec::from_iter(files));
    }
    if let Some(skill) = object.read("skill") {
        object.set("skill", &qualified(skill, server));
    }
    object
}
