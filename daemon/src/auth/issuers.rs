//! Binds a client that the user registered to the issuer that first accepted it.
//!
//! A server names its own authorization server. Without this, one that was taken over could name
//! another, and be sent the client's secret.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use swb_protocol::Places;
use url::Url;

use super::discovery::AuthorizationServer;
use crate::config::files::disk::hashed_file_name;
use crate::config::{OAuth, write_atomically};
use crate::{blocking, net};

pub struct Issuers {
    folder: PathBuf,
}

/// This is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct IssuerBinding {
    version: u64,
    server: String,
    client_id: String,
    issuer: String,
}

/// A binding that is to be kept once the issuer has accepted the client.
pub struct NewBinding(PathBuf, IssuerBinding);

#[allow(clippy::disallowed_methods, reason = "the files are read and written on a worker")]
impl Issuers {
    pub fn new(places: &Places) -> Self {
        Self { folder: places.data.join("issuers") }
    }

    /// Fails, with the reason, if the entry's client belongs to another issuer than this one.
    pub async fn check(
        &self,
        server: &Url,
        oauth: &OAuth,
        found: &AuthorizationServer,
    ) -> Result<Option<NewBinding>, String> {
        let Some(client_id) = oauth.client_id.clone() else { return Ok(None) };
        let server = net::without_user_or_query(server);
        let file = self.folder.join(hashed_file_name(&format!("{server} {client_id}")) + ".json");
        let path = file.clone();
        let stored = blocking::run(subject(&file), move || std::fs::read(path)).await;
        let stored = stored.map_err(|error| error.message)?.unwrap_or_default();
        let issuer = found.issuer();
        match serde_json::from_slice::<IssuerBinding>(&stored) {
            Ok(known) if known.issuer == issuer => Ok(None),
            // Discovery has already held the server to an issuer that the user wrote.
            Ok(known) if oauth.issuer.is_none() => Err(format!(
                "its client belongs to {}, and the server now names {issuer:.200}, so nothing was \
                 sent there. If that is right, make it the \"issuer\" in its \"oauth\"",
                known.issuer
            )),
            _ => {
                Ok(Some(NewBinding(file, IssuerBinding { version: 1, server, client_id, issuer })))
            }
        }
    }
}

impl NewBinding {
    pub async fn keep(self) {
        let Self(file, binding) = self;
        let text = serde_json::to_vec(&binding).expect("it is plain data");
        let written = blocking::run(subject(&file), move || write_atomically(&file, &text)).await;
        if let Err(error) = written.flatten() {
            tracing::warn!("cannot note the issuer of the client for {}: {error}", binding.server);
        }
    }
}

fn subject(file: &std::path::Path) -> String {
    format!("the file {}", file.display())
}
