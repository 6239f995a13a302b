//! The `models` table, and the conventional variables that stand in for it.

use std::num::NonZeroU32;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Map;
use swb_protocol::{Error, ErrorKind, Problem, Result, Severity, suggest};

use super::model::{Api, Model};
use crate::config::files::document::Document;
use crate::config::files::http_fields::{HeadersTemplate, header_value, http_url, read_tls};
use crate::config::files::table::{Table, with_suggestion};
use crate::config::files::template::{Expansion, Template, TemplateContext};
use crate::config::{Caller, invalid};
use crate::net::{self, Tls};
use crate::secret::Secret;

#[derive(Clone, Debug, Default)]
pub struct Models {
    entries: IndexMap<String, Result<ModelTemplate>>,
    default: Option<String>,
    /// Why the table could not be read. The variables do not stand in then, or a question meant
    /// for a local model would go to another provider.
    unreadable: Option<Error>,
    dotenv: Option<Arc<Document>>,
}

impl Models {
    pub const KEYS: &[&str] = &[
        "api",
        "baseUrl",
        "model",
        "apiKey",
        "temperature",
        "maxTokens",
        "contextWindow",
        "systemPrompt",
        "stream",
        "headers",
        "extraBody",
        "caFile",
        "clientCert",
        "clientKey",
    ];

    /// `broken` is the fault of a file that has no good content to fall back on.
    pub fn read(root: &Table, broken: Option<Error>, context: &mut TemplateContext) -> Self {
        let dotenv = context.dotenv.clone();
        let unreadable = broken.or(root.table("models").err());
        let mut models = Self { unreadable, dotenv, ..Self::default() };
        if let Err(error) = models.fill_in(root, context) {
            context.problems.push(Problem::new(Severity::Error, None, error));
        }
        models
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The names on offer, and the default one. Without a table, that is the one in `SWB_MODEL`.
    pub fn listed(&self, caller: &Caller) -> Result<(Vec<String>, String)> {
        match self.names().next() {
            Some(first) => {
                let default = self.preferred(caller).unwrap_or(first);
                Ok((self.names().map(Into::into).collect(), default.into()))
            }
            None => self.resolve(None, caller).map(|model| (vec![model.name.clone()], model.name)),
        }
    }

    pub fn resolve(&self, name: Option<&str>, caller: &Caller) -> Result<Model> {
        if let Some(error) = &self.unreadable {
            return Err(error.clone());
        }
        let name = name.or(self.preferred(caller));
        let Some(first) = self.names().next() else { return self.conventional(name, caller) };
        let name = name.unwrap_or(first);
        let entry = self.entries.get(name).ok_or_else(|| self.unknown(name))?;
        entry.as_ref().map_err(Error::clone)?.resolve(caller).map_err(|mut error| {
            error.message = format!("model {name:?}: {}", error.message);
            error
        })
    }

    fn preferred<'a>(&'a self, caller: &'a Caller) -> Option<&'a str> {
        self.variable("SWB_MODEL", caller).or(self.default.as_deref())
    }

    fn fill_in(&mut self, root: &Table, context: &mut TemplateContext) -> Result<()> {
        let models = root.table("models")?;
        for name in models.map.keys() {
            let entry = models.table(name).and_then(|table| {
                let table = table.about("model", name);
                let unknown = table.unknown_keys(|_| false, Self::KEYS).into_iter();
                context.problems.extend(unknown.map(|e| Problem::new(Severity::Warning, None, e)));
                ModelTemplate::read(name, &table, context)
            });
            let error = entry.as_ref().err().cloned();
            context.problems.extend(error.map(|error| Problem::new(Severity::Error, None, error)));
            self.entries.insert(name.clone(), entry);
        }
        self.default = root.text("defaultModel")?;
        match &self.default {
            Some(name) if !self.entries.is_empty() && !self.entries.contains_key(name) => {
                Err(root.place("defaultModel", self.unknown(name)))
            }
            _ => Ok(()),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let error = ErrorKind::UnknownName
            .error(format!("there is no model named {name:?}"))
            .hint(format!("The models are: {}", self.names().collect::<Vec<_>>().join(", ")));
        with_suggestion(error, name, self.names())
    }

    fn variable<'a>(&'a self, name: &str, caller: &'a Caller) -> Option<&'a str> {
        let stored = self.dotenv.as_ref().and_then(|file| file.value[name].as_str());
        let values = caller.env.get(name).map(String::as_str).into_iter().chain(stored);
        values.map(str::trim).find(|value| !value.is_empty())
    }

    fn conventional(&self, name: Option<&str>, caller: &Caller) -> Result<Model> {
        let variable = |name| self.variable(name, caller);
        let openai_url = variable("OPENAI_BASE_URL");
        let openai_key = variable("OPENAI_API_KEY");
        let openai = openai_url
            .or(openai_key.and(Some(OPENAI)))
            .map(|url| (usual_api(url), url.to_owned(), openai_key));
        let anthropic_key = variable("ANTHROPIC_API_KEY");
        let token = variable(AUTH_TOKEN);
        let anthropic = anthropic_key.or(token).map(|_| {
            let url = variable("ANTHROPIC_BASE_URL").unwrap_or(ANTHROPIC);
            (Api::Messages, with_v1(url), anthropic_key)
        });
        let ollama = variable("OLLAMA_HOST").map(|host| (Api::Chat, ollama_url(host), None));
        let provider = match name.unwrap_or_default() {
            name if name.starts_with("claude") => anthropic.clone().or(openai).or(ollama),
            name if name.contains(':') && openai_url.is_none() => {
                ollama.or(openai).or(anthropic.clone())
            }
            _ => openai.or(ollama).or(anthropic.clone()),
        };
        let is_anthropic = provider == anthropic;
        let (api, url, key) = provider.ok_or_else(|| {
            invalid("no model is set up").hint(
                "Add one: swb models add local --url http://127.0.0.1:11434/v1 --model qwen3\n\
                 Or set OPENAI_API_KEY, OPENAI_BASE_URL, ANTHROPIC_API_KEY or OLLAMA_HOST, and \
                 name the model in SWB_MODEL.",
            )
        })?;
        let name = name.ok_or_else(|| {
            invalid("a model provider is set up, but no model is named").hint(
                "Set SWB_MODEL, or name one, as in `swb ask --model NAME` or `swb models NAME`.",
            )
        })?;
        Ok(Model {
            base_url: base_url(&url)?,
            api_key: key.map(|key| header_value("the API key", key)).transpose()?,
            headers: Vec::from_iter(token.filter(|_| is_anthropic).map(bearer).transpose()?),
            ca_bundles: net::ca_bundles(&caller.env),
            ..plain_model(name, api)
        })
    }
}

const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OPENAI: &str = "https://api.openai.com/v1";
const ANTHROPIC: &str = "https://api.anthropic.com/v1";

#[derive(Clone, Debug)]
struct ModelTemplate {
    /// The fields that no caller changes.
    fixed: Model,
    /// Without it, the address decides.
    api: Option<Api>,
    base_url: Template,
    model: Template,
    api_key: Template,
    /// Stands in for Anthropic's usual key, in an entry that names none.
    token: Option<Template>,
    headers: HeadersTemplate,
}

impl ModelTemplate {
    fn read(name: &str, table: &Table, context: &mut TemplateContext) -> Result<Self> {
        let api = table.choice("api", &Api::ALL.map(|api| (api.name(), api)))?;
        let count = |key| -> Result<Option<u32>> {
            Ok(table.number(key, "a whole number above zero")?.map(NonZeroU32::get))
        };
        let fixed = Model {
            temperature: table.number("temperature", "a number")?,
            max_tokens: count("maxTokens")?,
            context_window: count("contextWindow")?,
            system_prompt: table.text("systemPrompt")?,
            stream: table.flag("stream")?.unwrap_or(true),
            extra_body: table.table("extraBody")?.map.clone(),
            tls: read_tls(table, context)?,
            ..plain_model(name, Api::Chat)
        };
        let mut field = |key| Template::read(table, key, context);
        let url = field("baseUrl")?;
        let model = field("model")?;
        let key = field("apiKey")?;
        let model = model.unwrap_or_else(|| Template::literal(name));
        let mut token = None;
        let (url, api_key) = match url {
            Some(url) => (url, key.unwrap_or_default()),
            None => {
                // A misspelt address must not send the key and the chat to the default one.
                let is_address =
                    |key: &&String| suggest(key, ["baseUrl", "url", "apiBase"]).is_some();
                if let Some(key) = table.map.keys().find(is_address) {
                    return Err(table.error(key, "the address must be given as `baseUrl`"));
                }
                let is_claude = model.fixed().is_some_and(|name| name.starts_with("claude"));
                let (url, variable) = match api.map_or(is_claude, |api| api == Api::Messages) {
                    true => (ANTHROPIC, "${ANTHROPIC_API_KEY}"),
                    false => (OPENAI, "${OPENAI_API_KEY}"),
                };
                if url == ANTHROPIC && key.is_none() {
                    token = Some(Template::parse(&format!("${{{AUTH_TOKEN}}}"), context)?);
                }
                (
                    Template::literal(url),
                    key.map_or_else(|| Template::parse(variable, context), Ok)?,
                )
            }
        };
        if let Some(url) = url.fixed() {
            base_url(&url).map_err(|error| table.place("baseUrl", error))?;
        }
        Ok(Self {
            fixed,
            api,
            base_url: url,
            model,
            api_key,
            token,
            headers: HeadersTemplate::read(table, context)?,
        })
    }

    fn resolve(&self, caller: &Caller) -> Result<Model> {
        let mut expansion = Expansion::new(caller);
        let token = self.token.as_ref().and_then(|token| expansion.fill(token).ok());
        let key = match expansion.fill(&self.api_key) {
            Err(_) if token.is_some() => Secret::default(),
            key => header_value("the API key", &key?)?,
        };
        let mut headers = Vec::from_iter(token.as_deref().map(bearer).transpose()?);
        headers.extend(self.headers.fill(&mut expansion)?);
        let base_url = base_url(&expansion.fill(&self.base_url)?)?;
        Ok(Model {
            api: self.api.unwrap_or_else(|| usual_api(&base_url)),
            base_url,
            model: expansion.fill(&self.model)?.trim().to_owned(),
            api_key: Some(key).filter(|key| !key.expose().is_empty()),
            headers,
            ca_bundles: net::ca_bundles(&caller.env),
            ..self.fixed.clone()
        })
    }
}

fn bearer(token: &str) -> Result<(String, Secret)> {
    Ok(("authorization".to_owned(), header_value(AUTH_TOKEN, &format!("Bearer {token}"))?))
}

fn plain_model(name: &str, api: Api) -> Model {
    Model {
        name: name.to_owned(),
        api,
        base_url: String::new(),
        model: name.to_owned(),
        api_key: None,
        temperature: None,
        max_tokens: None,
        context_window: None,
        system_prompt: None,
        stream: true,
        headers: Vec::new(),
        extra_body: Map::new(),
        tls: Tls::default(),
        ca_bundles: Vec::new(),
    }
}

fn base_url(text: &str) -> Result<String> {
    let url = http_url(text)?.as_str().trim_end_matches('/').to_owned();
    // Anthropic's own libraries take its address without the version.
    let versioned = with_v1(&url);
    Ok(if [OPENAI, ANTHROPIC].contains(&versioned.as_str()) { versioned } else { url })
}

/// The API that a pasted endpoint names, or else the host's own. OpenAI's newest models take tools
/// on Responses alone.
fn usual_api(url: &str) -> Api {
    let Ok(url) = http_url(url) else { return Api::Chat };
    let last = url.path().trim_end_matches('/').rsplit('/').next();
    match (last.unwrap_or_default(), url.host_str().unwrap_or_default()) {
        ("completions", _) => Api::Chat,
        ("messages", _) | (_, "api.anthropic.com") => Api::Messages,
        ("responses", _) | (_, "api.openai.com") => Api::Responses,
        _ => Api::Chat,
    }
}

fn with_v1(url: &str) -> String {
    format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1"))
}

/// Ollama takes a URL, `host:port`, `:port` or a bare host, which may be its listening address.
fn ollama_url(host: &str) -> String {
    if host.contains("://") {
        return with_v1(host);
    }
    let host = host.trim_end_matches('/');
    let (host, port) =
        host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, "11434"));
    let host = if matches!(host, "" | "0.0.0.0") { "127.0.0.1" } else { host };
    with_v1(&format!("http://{host}:{port}"))
}
