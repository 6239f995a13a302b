//! The `headers` and URLs that remote servers and models both have. What comes out is valid HTTP.

use reqwest::header::{HeaderName, HeaderValue};
use swb_protocol::Result;
use url::Url;

use super::table::Table;
use super::template::{Expansion, Template, TemplateContext};
use crate::config::invalid;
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
            expansion.hide_credential(name, value.expose());
            Ok((name.clone(), value))
        };
        self.0.iter().map(fill).collect()
    }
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
