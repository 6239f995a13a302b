//! How to start a server, before a caller's variables and workspace are filled in.
//!
//! Equal templates give equal launches, which is how a reload knows what changed.

use crate::config::files::credentials::SHORTEST_PATH_KEY;
use swb_protocol::Result;

use super::command::{self, ProgramTemplate};
use super::fingerprint::Fingerprint;
use super::launch::{Launch, Remote, RemoteTransport, Target};
use super::oauth::OAuthTemplate;
use super::{headers_command, sandbox};
use crate::config::files::http_fields::{HeadersTemplate, http_url, read_tls};
use crate::config::files::outline::{URL_KEYS, is_entry};
use crate::config::files::table::{Table, with_suggestion};
use crate::config::files::template::{Expansion, Template, TemplateContext};
use crate::net::Tls;

#[derive(Clone, Debug, PartialEq)]
pub struct LaunchTemplate {
    kind: Kind,
    protocol: Option<String>,
    /// The state of the files in `watch`.
    watched: Option<Fingerprint>,
}

impl LaunchTemplate {
    pub const DEMO: Self = Self { kind: Kind::Demo, protocol: None, watched: None };

    pub fn read(table: &Table, context: &mut TemplateContext) -> Result<Self> {
        const TRANSPORTS: [(&str, Option<RemoteTransport>); 5] = [
            ("stdio", None),
            ("local", None),
            ("http", Some(RemoteTransport::StreamableHttp)),
            ("streamable-http", Some(RemoteTransport::StreamableHttp)),
            ("sse", Some(RemoteTransport::Sse)),
        ];
        let type_key = if table.get("type").is_some() { "type" } else { "transport" };
        let transport = table.choice(type_key, &TRANSPORTS)?;
        let url_key = URL_KEYS.into_iter().find(|key| table.get(key).is_some());
        let kind = match (table.get("command").is_some(), url_key, transport) {
            (true, None, None | Some(None)) if is_demo(table) => Kind::Demo,
            (true, None, None) | (true, _, Some(None)) => {
                Kind::Program(Box::new(ProgramTemplate::read(table, context)?))
            }
            (false, Some(key), None) | (_, Some(key), Some(Some(_))) => {
                if sandbox::is_wanted(table) {
                    return Err(
                        table.error(key, "only a server with a `command` can have a `sandbox`")
                    );
                }
                let url = Template::read(table, key, context)?.unwrap_or_default();
                if let Some(url) = url.fixed() {
                    http_url(&url).map_err(|error| table.place(key, error))?;
                }
                let headers = HeadersTemplate::read(table, context)?;
                let command = headers_command::read(table, context)?;
                // With a command, a 401 is that command's to mend, unless the entry asks for a login.
                let oauth = OAuthTemplate::read(table, context)?
                    .filter(|_| command.is_none() || table.get("oauth").is_some());
                let tls = read_tls(table, context)?;
                Kind::Remote { url, headers, command, transport: transport.flatten(), oauth, tls }
            }
            (true, Some(key), None) => {
                return Err(table.error(key, "it has both `command` and `url`").hint("Keep one."));
            }
            (true, None, Some(_)) => return Err(table.error(type_key, "this type needs a `url`")),
            (false, Some(_), Some(None)) => {
                return Err(table.error(type_key, "this type needs a `command`"));
            }
            (false, None, _) => return Err(no_target(table)),
        };
        let protocol = table.text("protocol")?.map(|text| text.trim().to_owned());
        let protocol = protocol.filter(|protocol| protocol != "auto");
        let is_date = |text: &str| humantime::parse_rfc3339(&format!("{text}T00:00:00Z")).is_ok();
        if protocol.as_deref().is_some_and(|protocol| !is_date(protocol)) {
            return Err(table.error("protocol", "`protocol` must be a revision, as in 2025-06-18"));
        }
        Ok(Self { kind, protocol, watched: super::watched::read(table, context)? })
    }

    pub fn uses_workspace(&self) -> bool {
        self.program().is_some_and(ProgramTemplate::uses_workspace)
            || matches!(&self.kind, Kind::Remote { url, headers, .. } if url.uses_workspace() || headers.uses_workspace())
    }

    /// A remote server runs elsewhere, so it has no sandbox to give or take.
    pub fn with_sandbox_of(&self, other: &Self) -> Self {
        let mut confined = self.clone();
        if let (Kind::Program(own), Kind::Program(theirs)) = (&mut confined.kind, &other.kind) {
            own.sandbox.clone_from(&theirs.sandbox);
        }
        confined
    }

    pub fn takes_callers_folder(&self) -> bool {
        self.program().is_some_and(ProgramTemplate::takes_callers_folder)
    }

    pub fn can_do_without_folder(&self) -> bool {
        self.program().is_some_and(ProgramTemplate::can_do_without_folder)
    }

    fn program(&self) -> Option<&ProgramTemplate> {
        match &self.kind {
            Kind::Program(program) => Some(program),
            Kind::Remote { command, .. } => command.as_deref(),
            Kind::Demo => None,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.kind, Kind::Remote { .. })
    }

    /// `login` is the name of the entry whose login a remote server uses.
    pub fn launch(&self, login: &str, expansion: &mut Expansion) -> Result<Launch> {
        let target = match &self.kind {
            Kind::Program(command) => Target::Program(command.program(expansion)?),
            Kind::Remote { url, headers, command, transport, oauth, tls } => {
                let url = http_url(&expansion.fill(url)?)?;
                expansion.hide_credentials("", url.as_str());
                // Any long part of the path may be a key, whatever it looks like.
                let segments = url.path().split('/');
                segments
                    .filter(|it| it.len() >= SHORTEST_PATH_KEY)
                    .for_each(|it| expansion.hide(it));
                let headers = headers.fill(expansion)?;
                let has_own =
                    headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
                        || !url.username().is_empty()
                        || url.password().is_some();
                let oauth = oauth.as_ref().filter(|_| !has_own);
                let command = command.as_ref().map(|it| it.program(expansion)).transpose()?;
                Target::Remote(Remote {
                    headers_command: command.map(Box::new),
                    oauth: oauth.map(|oauth| oauth.fill(expansion)).transpose()?,
                    login: login.to_owned(),
                    url: String::from(url).into(),
                    headers,
                    transport: *transport,
                    tls: tls.clone(),
                })
            }
            Kind::Demo => Target::Demo,
        };
        let secrets = std::mem::take(&mut expansion.secrets);
        Ok(Launch::new(target, self.protocol.clone(), self.watched, secrets))
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Program(Box<ProgramTemplate>),
    Remote {
        url: Template,
        headers: HeadersTemplate,
        command: Option<Box<ProgramTemplate>>,
        transport: Option<RemoteTransport>,
        oauth: Option<Box<OAuthTemplate>>,
        tls: Tls,
    },
    Demo,
}

fn is_demo(table: &Table) -> bool {
    command::words(table) == ["swb", "demo-server"]
        && table.get("env").is_none()
        && !sandbox::is_wanted(table)
}

fn no_target(table: &Table) -> swb_protocol::Error {
    let error = |key: &str| table.error(key, "it needs a `command` or a `url`");
    if table.map.contains_key("mcpServers") || table.map.values().any(is_entry) {
        return error("").hint("The block was pasted one level too deep; move its servers up.");
    }
    let mut errors = table
        .map
        .keys()
        .filter(|key| table.get(key).is_some())
        .map(|key| with_suggestion(error(key), key, ["command", "url"]));
    errors.find(|error| error.hint.is_some()).unwrap_or_else(|| error(""))
}
