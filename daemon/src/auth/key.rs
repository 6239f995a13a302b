//! What a login belongs to: an entry's name, its URL and its client.

use url::Url;

use crate::config::{Grant, OAuth, Remote};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AccountKey {
    pub(super) entry: String,
    pub(super) url: Url,
    /// The client's id or metadata address. It is empty for a client that each login registers.
    pub(super) client: String,
    /// The whole client, if it gets its tokens with no user, by the client credentials grant.
    pub(super) client_credentials: Option<OAuth>,
}

impl AccountKey {
    /// `None` if the entry has no use for OAuth.
    pub fn of(remote: &Remote) -> Option<Self> {
        let oauth = remote.oauth.as_deref()?;
        Some(Self {
            entry: remote.login.clone(),
            url: Url::parse(remote.url.expose()).ok()?,
            client: oauth
                .client_id
                .clone()
                .or(oauth.client_metadata_url.clone())
                .unwrap_or_default(),
            client_credentials: (oauth.grant == Grant::ClientCredentials).then(|| oauth.clone()),
        })
    }
}
