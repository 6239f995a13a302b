//! An entry's `oauth` key. A server that registers clients itself needs none of it.

use std::num::NonZeroU16;

use swb_protocol::{Problem, Result, Severity};
use url::Url;

use crate::config::files::table::Table;
use crate::config::files::template::{Expansion, Template, TemplateContext};
use crate::config::invalid;
use crate::net;
use crate::secret::Secret;

pub const KEYS: &[&str] = &[
    "clientId",
    "clientSecret",
    "privateKey",
    "keyId",
    "clientMetadataUrl",
    "scopes",
    "callbackPort",
    "redirectUri",
    "issuer",
    "resource",
    "grantType",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    /// In PEM, for `private_key_jwt`.
    pub private_key: Option<Secret>,
    pub key_id: Option<String>,
    pub client_metadata_url: Option<String>,
    pub scopes: Vec<String>,
    /// An http URL on loopback.
    pub redirect_uri: Option<String>,
    pub issuer: Option<String>,
    /// What to send as `resource` in place of the server's own name. If it is empty, none is sent.
    pub resource: Option<String>,
    pub grant: Grant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Grant {
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

/// The settings, before a caller's variables are filled in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OAuthTemplate {
    client_id: Option<Template>,
    client_secret: Option<Template>,
    private_key: Option<Template>,
    rest: OAuth,
}

impl OAuth {
    /// Each setting that has a value, by name. It goes into a stored fingerprint.
    pub fn fields(&self) -> Vec<(&str, &str)> {
        let optional = [
            ("clientId", self.client_id.as_deref()),
            ("clientSecret", self.client_secret.as_ref().map(Secret::expose)),
            ("privateKey", self.private_key.as_ref().map(Secret::expose)),
            ("keyId", self.key_id.as_deref()),
            ("clientMetadataUrl", self.client_metadata_url.as_deref()),
            ("redirectUri", self.redirect_uri.as_deref()),
            ("issuer", self.issuer.as_deref()),
            ("resource", self.resource.as_deref()),
            ("grantType", (self.grant == Grant::ClientCredentials).then_some("client_credentials")),
        ];
        let made = optional.into_iter().filter_map(|(name, value)| Some((name, value?)));
        made.chain(self.scopes.iter().map(|scope| ("scopes", scope.as_str()))).collect()
    }
}

impl OAuthTemplate {
    /// `None` for `"oauth": false`.
    pub fn read(entry: &Table, context: &mut TemplateContext) -> Result<Option<Box<Self>>> {
        const GRANTS: [(&str, Grant); 2] = [
            ("authorization_code", Grant::AuthorizationCode),
            ("client_credentials", Grant::ClientCredentials),
        ];
        if let Some(wanted) = entry.get("oauth").and_then(|value| value.as_bool()) {
            return Ok(wanted.then(Box::default));
        }
        let table = entry.table("oauth")?;
        let unknown = table.unknown_keys(|_| false, KEYS).into_iter();
        context.problems.extend(unknown.map(|error| Problem::new(Severity::Warning, None, error)));
        let client_id = Template::read(&table, "clientId", context)?;
        let client_secret = Template::read(&table, "clientSecret", context)?;
        let private_key = Template::read(&table, "privateKey", context)?;
        let grant = table.choice("grantType", &GRANTS)?.unwrap_or_default();
        match (&client_id, &client_secret, &private_key) {
            (None, Some(_), _) => {
                return Err(table.error("clientSecret", "`clientSecret` needs a `clientId`"));
            }
            (None, _, Some(_)) => {
                return Err(table.error("privateKey", "`privateKey` needs a `clientId`"));
            }
            (_, Some(_), Some(_)) => {
                return Err(table.error("privateKey", "keep either this or `clientSecret`"));
            }
            (_, None, None) if grant == Grant::ClientCredentials => {
                let what = "this needs a `clientId` and a `clientSecret` or a `privateKey`";
                return Err(table.error("grantType", what));
            }
            _ => {}
        }
        let url = |key: &str, expected: &str, fits: fn(&Url) -> bool| match table.text(key)? {
            Some(text) if !Url::parse(&text).is_ok_and(|url| fits(&url)) => {
                Err(table.error(key, format_args!("`{key}` must be {expected}")))
            }
            text => Ok(text.map(|text| text.trim().to_owned())),
        };
        let port = table.number::<NonZeroU16>("callbackPort", "a port")?;
        let redirect = url("redirectUri", "like http://localhost:8123/callback", |url| {
            url.scheme() == "http" && net::is_loopback(url)
        })?;
        let scopes = table.list("scopes")?.unwrap_or_default();
        let resource = match table.flag("resource") {
            Ok(wanted) => (wanted == Some(false)).then(String::new),
            Err(_) => table.text("resource")?.map(|text| text.trim().to_owned()),
        };
        let rest = OAuth {
            resource,
            client_metadata_url: url("clientMetadataUrl", "an https URL with a path", |url| {
                url.scheme() == "https" && url.path() != "/"
            })?,
            scopes: scopes.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect(),
            redirect_uri: redirect.or(port.map(|port| format!("http://localhost:{port}/callback"))),
            issuer: url("issuer", "a URL", Url::has_host)?,
            key_id: table.text("keyId")?,
            grant,
            ..OAuth::default()
        };
        Ok(Some(Box::new(Self { client_id, client_secret, private_key, rest })))
    }

    pub fn fill(&self, expansion: &mut Expansion) -> Result<Box<OAuth>> {
        let mut fill = |template: &Option<Template>| -> Result<Option<String>> {
            let text = template.as_ref().map(|it| expansion.fill(it)).transpose()?;
            Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
        };
        let client_id = fill(&self.client_id)?;
        let secret = fill(&self.client_secret)?;
        let private_key = fill(&self.private_key)?;
        if private_key.as_deref().is_some_and(|pem| net::private_key(pem).is_none()) {
            return Err(invalid("its `privateKey` is not an unencrypted key in PEM")
                .hint("To read it from a file, write ${file:PATH}."));
        }
        if let Some(secret) = &secret {
            expansion.hide(secret);
        }
        let client_secret = secret.map(Secret::from);
        let private_key = private_key.map(Secret::from);
        Ok(Box::new(OAuth { client_id, client_secret, private_key, ..self.rest.clone() }))
    }
}
