//! How to start a server, with the caller's values still open.
//!
//! Equal recipes give equal launches, which is how a reload knows what changed.

use reqwest::header::{HeaderName, HeaderValue};
use ring::digest;
use swb_protocol::Result;
use url::Url;

use super::command::{self, Command};
use super::oauth;
use crate::config::files::table::{Table, with_suggestion};
use crate::config::files::template::{Context, Expansion, Template};
use crate::config::{Fingerprint, Launch, Program, Remote, RemoteTransport, Target, invalid};
use crate::secret::Secret;

#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    kind: Kind,
    protocol: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headers(Vec<(String, Template)>);

pub const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

impl Recipe {
    pub const DEMO: Self = Self { kind: Kind::Demo, protocol: None };

    pub fn read(table: &Table, context: &mut Context) -> Result<Self> {
        const TRANSPORTS: [(&str, Option<RemoteTransport>); 4] = [
            ("stdio", None),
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
                Kind::Program(Box::new(Command::read(table, context)?))
            }
            (false, Some(key), None) | (_, Some(key), Some(Some(_))) => {
                let url = template(table, key, context, Template::parse)?.unwrap_or_default();
                if let Some(url) = url.fixed() {
                    http_url(&url).map_err(|error| table.place(key, error))?;
                }
                let headers = Headers::read(table, context)?;
                let oauth = oauth::Open::read(table, context)?;
                Kind::Remote { url, headers, transport: transport.flatten(), oauth }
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
        Ok(Self { kind, protocol })
    }

    pub fn uses_workspace(&self) -> bool {
        match &self.kind {
            Kind::Program(command) => command.uses_workspace(),
            Kind::Remote { url, headers, .. } => {
                url.uses_workspace() || headers.0.iter().any(|(_, value)| value.uses_workspace())
            }
            Kind::Demo => false,
        }
    }

    pub fn launch(&self, expansion: &mut Expansion) -> Result<Launch> {
        let target = match &self.kind {
            Kind::Program(command) => Target::Program(command.program(expansion)?),
            Kind::Remote { url, headers, transport, oauth } => {
                let url = http_url(&expansion.fill(url)?)?;
                url.password().into_iter().for_each(|password| expansion.hide(password));
                url.query_pairs()
                    .for_each(|(name, value)| hide_credential(&name, &value, expansion));
                let headers = headers.fill(expansion)?;
                let has_own =
                    headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
                        || !url.username().is_empty()
                        || url.password().is_some();
                let oauth = oauth.as_ref().filter(|_| !has_own);
                Target::Remote(Remote {
                    oauth: oauth.map(|oauth| oauth.fill(expansion)).transpose()?,
                    url: String::from(url).into(),
                    headers,
                    transport: *transport,
                })
            }
            Kind::Demo => Target::Demo,
        };
        Ok(Launch {
            fingerprint: fingerprint(&target, self.protocol.as_deref()),
            target,
            protocol: self.protocol.clone(),
            secrets: std::mem::take(&mut expansion.secrets),
        })
    }
}

impl Headers {
    pub fn read(entry: &Table, context: &mut Context) -> Result<Self> {
        let table = entry.table("headers")?;
        let mut headers = Vec::new();
        for name in table.map.keys() {
            if HeaderName::try_from(name.trim()).is_err() {
                return Err(table.error(name, "this is not a valid name for an HTTP header"));
            }
            let value = template(&table, name, context, Template::parse)?;
            headers.extend(value.map(|value| (name.trim().to_owned(), value)));
        }
        headers.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(Self(headers))
    }

    pub fn fill(&self, expansion: &mut Expansion) -> Result<Vec<(String, Secret)>> {
        let fill = |(name, value): &(String, Template)| {
            let value = header_value(&format!("the header {name}"), &expansion.fill(value)?)?;
            hide_credential(name, value.expose(), expansion);
            Ok((name.clone(), value))
        };
        self.0.iter().map(fill).collect()
    }
}

pub fn template(
    table: &Table,
    key: &str,
    context: &mut Context,
    parse: fn(&str, &mut Context) -> Result<Template>,
) -> Result<Option<Template>> {
    let parsed = table.text(key)?.map(|text| parse(&text, context));
    parsed.transpose().map_err(|error| table.place(key, error))
}

pub fn header_value(what: &str, value: &str) -> Result<Secret> {
    match HeaderValue::from_str(value.trim()) {
        Ok(_) => Ok(value.trim().into()),
        Err(_) => Err(invalid(format!("{what} holds a line break or a control character"))),
    }
}

pub fn http_url(text: &str) -> Result<Url> {
    let why = match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            "it must start with http:// or https://".to_owned()
        }
        Err(error) => error.to_string(),
    };
    Err(invalid(format!("the URL is not valid: {why}")))
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Program(Box<Command>),
    Remote {
        url: Template,
        headers: Headers,
        transport: Option<RemoteTransport>,
        oauth: Option<Box<oauth::Open>>,
    },
    Demo,
}

fn is_demo(table: &Table) -> bool {
    command::words(table) == ["swb", "demo-server"] && table.get("env").is_none()
}

fn no_target(table: &Table) -> swb_protocol::Error {
    let error = |key: &str| table.error(key, "it needs a `command` or a `url`");
    if table.map.contains_key("mcpServers")
        || table.map.values().any(crate::config::files::outline::is_entry)
    {
        return error("").hint("The block was pasted one level too deep; move its servers up.");
    }
    let mut errors = table
        .map
        .keys()
        .filter(|key| table.get(key).is_some())
        .map(|key| with_suggestion(error(key), key, ["command", "url"]));
    errors.find(|error| error.hint.is_some()).unwrap_or_else(|| error(""))
}

pub fn hide_credential(name: &str, value: &str, expansion: &mut Expansion) {
    const MARKS: [&str; 7] = ["auth", "cookie", "credential", "key", "pass", "secret", "token"];
    let name = name.to_ascii_lowercase();
    if MARKS.iter().any(|mark| name.contains(mark)) {
        expansion.hide(value);
        if let ("authorization", Some((_, token))) = (name.as_str(), value.split_once(' ')) {
            expansion.hide(token);
        }
    }
}

/// Each field goes in with a tag and its length, so no two targets give the same bytes.
fn fingerprint(target: &Target, protocol: Option<&str>) -> Fingerprint {
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut field = |tag: u8, bytes: &[u8]| {
        hash.update(&[tag]);
        hash.update(&(bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    };
    field(b'p', protocol.unwrap_or_default().as_bytes());
    match target {
        Target::Program(Program { command, args, env, cwd }) => {
            field(b'c', command.as_bytes());
            field(b'd', cwd.as_os_str().as_encoded_bytes());
            args.iter().for_each(|arg| field(b'a', arg.expose().as_bytes()));
            for (name, value) in env {
                field(b'n', name.as_bytes());
                field(b'v', value.expose().as_bytes());
            }
        }
        Target::Remote(Remote { url, headers, transport, oauth }) => {
            field(b'u', url.expose().as_bytes());
            for (name, value) in oauth.as_ref().map_or(vec![("off", "")], |oauth| oauth.fields()) {
                field(b'o', name.as_bytes());
                field(b'v', value.as_bytes());
            }
            match transport {
                Some(RemoteTransport::StreamableHttp) => field(b't', b"http"),
                Some(RemoteTransport::Sse) => field(b't', b"sse"),
                None => {}
            }
            for (name, value) in headers {
                field(b'n', name.as_bytes());
                field(b'v', value.expose().as_bytes());
            }
        }
        Target::Demo => field(b'b', b"demo"),
    }
    let digest = hash.finish();
    Fingerprint(std::array::from_fn(|index| digest.as_ref()[index]))
}
