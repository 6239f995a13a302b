//! Where logins are kept: a file for each URL, which holds the secrets too if no keyring takes
//! them.
//!
//! The file alone says where the secrets are. So a daemon that cannot reach the keyring knows that
//! there is a login, and an older copy in the keyring is never taken for the current one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use swb_protocol::{Error, ErrorKind, Places, Result};
use url::Url;

use super::grant::{GrantDetails, Login, Secrets};
use super::issuers::Issuers;
use super::keyring::Keyring;
use crate::config::files::disk::hashed_file_name;
use crate::config::files::stored::{self, Fault};
use crate::config::{Env, write_atomically};
use crate::{blocking, net};

const VERSION: u64 = 1;

pub struct TokenStore {
    pub keyring: Keyring,
    pub issuers: Issuers,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct StoredLogin {
    version: u64,
    /// For a person who looks in the folder.
    server: String,
    #[serde(flatten)]
    details: GrantDetails,
    /// `None` if they are in the keyring.
    secrets: Option<Secrets>,
}

#[allow(clippy::disallowed_methods, reason = "`on_file` runs them on a worker")]
impl TokenStore {
    pub fn new(places: &Places, env: &Arc<Env>) -> Self {
        Self {
            keyring: Keyring::new(env),
            issuers: Issuers::new(places),
            folder: places.data.join("logins"),
        }
    }

    pub async fn load(&self, url: &Url) -> Result<Option<Login>> {
        let Some(StoredLogin { details, secrets, .. }) = self.read_file(url).await? else {
            return Ok(None);
        };
        let secrets = match secrets {
            Some(secrets) => secrets,
            None => {
                let stored = self.keyring.get(&item(url)).await;
                stored.and_then(|it| serde_json::from_slice(&it).ok()).ok_or_else(|| {
                    ErrorKind::NeedsLogin.error(
                        "has its login in the keyring, which is locked, emptied or out of the \
                         daemon's reach; a call from your desktop session lets the daemon find it",
                    )
                })?
            }
        };
        Ok(Some(Login { details, secrets }))
    }

    /// Returns the file, if that is where the secrets went.
    pub async fn save(&self, url: &Url, login: &Login) -> Result<Option<PathBuf>> {
        let was_in_keyring = match self.read_file(url).await {
            Err(error) if error.kind != ErrorKind::NeedsLogin => return Err(error),
            stored => stored.ok().flatten().is_some_and(|stored| stored.secrets.is_none()),
        };
        let server = net::shown(url);
        let file = self.file(url);
        let secrets = serde_json::to_vec(&login.secrets).expect("it is plain data");
        let label = format!("Switchboard: {server}");
        let in_keyring = self.keyring.set(&item(url), &label, &secrets).await;
        if was_in_keyring && !in_keyring {
            let file = file.display();
            tracing::warn!("the keyring did not take the login for {server}, so it is in {file}");
        }
        let details = login.details.clone();
        let secrets = (!in_keyring).then(|| login.secrets.clone());
        let stored = StoredLogin { version: VERSION, server, details, secrets };

        let text = serde_json::to_vec(&stored).expect("it is plain data");
        on_file(&file, move |file| write_atomically(file, &text))
            .await
            .flatten()
            .map_err(|it| ErrorKind::Storage.error(format!("cannot keep its login: {it}")))?;
        Ok((!in_keyring).then_some(file))
    }

    /// Says whether there was a login.
    pub async fn delete(&self, url: &Url) -> Result<bool> {
        let in_keyring =
            matches!(self.read_file(url).await, Ok(Some(StoredLogin { secrets: None, .. })));
        let file = self.file(url);
        match on_file(&file, |file| std::fs::remove_file(file)).await? {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            Err(error) => {
                let message = format!("cannot delete {}: {error}", file.display());
                return Err(ErrorKind::Storage.error(message));
            }
        }
        if !self.keyring.delete(&item(url)).await && in_keyring {
            let server = net::shown(url);
            tracing::warn!("the keyring may still hold \"Switchboard: {server}\", now unused");
        }
        Ok(true)
    }

    async fn read_file(&self, url: &Url) -> Result<Option<StoredLogin>> {
        let file = self.file(url);
        let fault = |kind: ErrorKind, what: &str| -> Error {
            kind.error(format!("has its login in {}, which {what}", file.display()))
        };
        on_file(&file, |file| stored::read(file, VERSION)).await?.map_err(|it| match it {
            Fault::Unreadable(error) => {
                fault(ErrorKind::Unreachable, &format!("cannot be read: {}", error.message))
            }
            Fault::Damaged => fault(ErrorKind::NeedsLogin, "is damaged"),
            Fault::Newer => fault(ErrorKind::Unreachable, "a newer swb wrote")
                .hint("Upgrade swb, or log out and in again."),
        })
    }

    fn file(&self, url: &Url) -> PathBuf {
        self.folder.join(item(url)).with_extension("json")
    }
}

/// Runs a job on a login's file, on a worker and after the earlier jobs on that file.
async fn on_file<T: Send + 'static>(
    file: &Path,
    job: impl FnOnce(&Path) -> T + Send + 'static,
) -> Result<T> {
    let file = file.to_owned();
    blocking::run(format!("its login file {}", file.display()), move || job(&file)).await
}

/// The name of a URL's file and of its item in the keyring.
fn item(url: &Url) -> String {
    hashed_file_name(url.as_str())
}
