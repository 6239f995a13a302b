//! The `headers`, URLs and certificates that remote servers and models both have. What comes out is
//! valid HTTP.

use reqwest::header::{HeaderName, HeaderValue};
use swb_protocol::Result;
use url::Url;

use super::document::Format;
use super::table::Table;
use super::template::{Expansion, Template, TemplateContext};
use crate::config::invalid;
use crate::net::{self, Tls};
use crate::secret::Secret;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeadersTemplate(Vec<(String, Template)>);

impl HeadersTemplate {
    pub fn read(entry: &Table, context: &mut TemplateContext) -> Result<Self> {
        let table = entry.table("headers")?;
        let mut headers = Vec::new();
        for name in table.map.keys() {
            if HeaderName::try_from(name.trim()).is_err() {
                return Err(table.error(name, "this is not a valid name for an HTTP header"));
            }
            let value = Template::read(&table, name, context)?;
            headers.extend(value.map(|value| (name.trim().to_owned(), value)));
        }
        headers.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(Self(headers))
    }

    pub fn uses_workspace(&self) -> bool {
        self.0.iter().any(|(_, value)| value.uses_workspace())
    }

    pub fn fill(&self, expansion: &mut Expansion) -> Result<Vec<(String, Secret)>> {
        let fill = |(name, value): &(String, Template)| {
            let value = header_value(&format!("the header {name}"), &expansion.fill(value)?)?;
            expansion.hide_credentials(name, value.expose());
            Ok((name.clone(), value))
        };
        self.0.iter().map(fill).collect()
    }
}

/// Reads the files that `caFile`, `clientCert` and `clientKey` name. They are watched like any other.
pub fn read_tls(table: &Table, context: &mut TemplateContext) -> Result<Tls> {
    let mut read = |key: &str, what: &str, holds: fn(&str) -> bool| -> Result<Option<String>> {
        let Some(path) = Template::read_path(table, key, context)? else { return Ok(None) };
        let path =
            path.fixed().ok_or_else(|| table.error(key, "this path cannot have variables"))?;
        let file = context.read(&path, Format::Text).map_err(|error| table.place(key, error))?;
        match file.as_ref().and_then(|file| file.value.as_str()) {
            Some(pem) if !holds(pem) => {
                Err(table.error(key, format_args!("{path} holds no {what}")))
            }
            pem => Ok(pem.map(str::to_owned)),
        }
    };
    let has_certificate = |pem: &str| !net::certificates(pem).is_empty();
    let authorities = read("caFile", "PEM certificate", has_certificate)?;
    let chain = read("clientCert", "PEM certificate", has_certificate)?;
    let key_file = if table.get("clientKey").is_some() { "clientKey" } else { "clientCert" };
    let key = read(key_file, "unencrypted PEM key", |pem| net::private_key(pem).is_some())?;
    if key.is_some() && chain.is_none() {
        return Err(table.error("clientKey", "`clientKey` needs a `clientCert`"));
    }
    let identity = chain.zip(key).map(|(chain, key)| match chain == key {
        true => chain,
        false => format!("{chain}\n{key}"),
    });
    Ok(Tls { authorities: authorities.map(Secret::from), identity: identity.map(Secret::from) })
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
