//! Where logins are kept: a file for each, which holds the secrets too if no keyring takes
//! them.
//!
//! The file alone says where the secrets are. So a daemon that cannot reach the keyring knows that
//! there is a login, and an older copy in the keyring is never taken for the current one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use swb_protocol::{Error, ErrorKind, Places, Result};

use super::grant::{GrantDetails, Login, Secrets};
use super::issuers::Issuers;
use super::key::AccountKey;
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

/// Which of an entry's two possible files holds its login.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Slot {
    #[default]
    Own,
    /// The one that release 0.1.0 kept for its URL, which other entries may use too.
    Inherited,
}

#[derive(Serialize, Deserialize)]
struct StoredLogin {
    version: u64,
    /// For a person who looks in the folder.
    server: String,
    /// The names of the entries that may use it. A file of release 0.1.0 has none until it is migrated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    entries: Option<Vec<String>>,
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

    pub async fn load(&self, key: &AccountKey) -> Result<Option<(Login, Slot)>> {
        let (stored, slot) = match self.read_file(key, Slot::Own).await? {
            Some(own) => (Some(own), Slot::Own),
            None => (self.read_file(key, Slot::Inherited).await?, Slot::Inherited),
        };
        let Some(StoredLogin { details, secrets, .. }) = stored.filter(|it| it.is_for(key)) else {
            return Ok(None);
        };
        let secrets = match secrets {
            Some(secrets) => secrets,
            None => {
                let stored = self.keyring.get(&slot.item(key)).await;
                stored.and_then(|it| serde_json::from_slice(&it).ok()).ok_or_else(|| {
                    ErrorKind::NeedsLogin.error(
                        "has its login in the keyring, which is locked, emptied or out of the \
                         daemon's reach; a call from your desktop session lets the daemon find it",
                    )
                })?
            }
        };
        Ok(Some((Login { details, secrets }, slot)))
    }

    /// Returns the file, if that is where the secrets went.
    pub async fn save(
        &self,
        key: &AccountKey,
        slot: Slot,
        login: &Login,
    ) -> Result<Option<PathBuf>> {
        let earlier = match self.read_file(key, slot).await {
            Err(error) if error.kind != ErrorKind::NeedsLogin => return Err(error),
            stored => stored.ok().flatten(),
        };
        let was_in_keyring = earlier.as_ref().is_some_and(|stored| stored.secrets.is_none());
        let entries =
            earlier.map_or_else(|| Some(vec![key.entry.clone()]), |stored| stored.entries);
        let server = net::shown(&key.url);
        let file = self.file(&slot.item(key));
        let secrets = serde_json::to_vec(&login.secrets).expect("it is plain data");
        let label = format!("Switchboard: {server}");
        let in_keyring = self.keyring.set(&slot.item(key), &label, &secrets).await;
        if was_in_keyring && !in_keyring {
            let file = file.display();
            tracing::warn!("the keyring did not take the login for {server}, so it is in {file}");
        }
        let details = login.details.clone();
        let secrets = (!in_keyring).then(|| login.secrets.clone());
        let stored = StoredLogin { version: VERSION, server, entries, details, secrets };
        on_file(&file, move |file| stored.write(file))
            .await
            .flatten()
            .map_err(|it| ErrorKind::Storage.error(format!("cannot keep its login: {it}")))?;
        Ok((!in_keyring).then_some(file))
    }

    /// Takes the entry off an inherited login, which goes with the last of its entries. Says whether
    /// others still use it.
    pub async fn leave_inherited(&self, key: &AccountKey) -> Result<bool> {
        let stored = self.read_file(key, Slot::Inherited).await.ok().flatten();
        let Some(mut stored) = stored.filter(|it| it.is_for(key)) else { return Ok(false) };
        let others = stored.entries.get_or_insert_default();
        others.retain(|name| *name != key.entry);
        if others.is_empty() {
            return self.delete(key, Slot::Inherited).await.map(|_| false);
        }
        on_file(&self.file(&Slot::Inherited.item(key)), move |file| stored.write(file)).await??;
        Ok(true)
    }

    /// The items whose files name no entries yet.
    pub fn unclaimed(&self) -> Vec<String> {
        let files = self.folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let is_unclaimed = |file: &PathBuf| {
            matches!(stored::read(file, VERSION), Ok(Some(StoredLogin { entries: None, .. })))
        };
        files
            .filter(is_unclaimed)
            .filter_map(|it| Some(it.file_stem()?.to_str()?.to_owned()))
            .collect()
    }

    pub fn claim(&self, item: &str, entries: Vec<String>) -> Result<()> {
        let file = self.file(item);
        let Ok(Some(stored)) = stored::read(&file, VERSION) else { return Ok(()) };
        StoredLogin { entries: Some(entries), ..stored }.write(&file)
    }

    /// Says whether there was a login.
    pub async fn delete(&self, key: &AccountKey, slot: Slot) -> Result<bool> {
        let in_keyring =
            matches!(self.read_file(key, slot).await, Ok(Some(StoredLogin { secrets: None, .. })));
        let file = self.file(&slot.item(key));
        match on_file(&file, |file| std::fs::remove_file(file)).await? {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            Err(error) => {
                let message = format!("cannot delete {}: {error}", file.display());
                return Err(ErrorKind::Storage.error(message));
            }
        }
        if !self.keyring.delete(&slot.item(key)).await && in_keyring {
            let server = net::shown(&key.url);
            tracing::warn!("the keyring may still hold \"Switchboard: {server}\", now unused");
        }
        Ok(true)
    }

    async fn read_file(&self, key: &AccountKey, slot: Slot) -> Result<Option<StoredLogin>> {
        let file = self.file(&slot.item(key));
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

    fn file(&self, item: &str) -> PathBuf {
        self.folder.join(item).with_extension("json")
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

impl Slot {
    /// The name of its file, and of its item in the keyring.
    pub fn item(self, AccountKey { entry, url, client, .. }: &AccountKey) -> String {
        match self {
            Self::Own => hashed_file_name(&format!("{url}\0{entry}\0{client}")),
            Self::Inherited => hashed_file_name(url.as_str()),
        }
    }
}

impl StoredLogin {
    fn is_for(&self, key: &AccountKey) -> bool {
        self.entries.as_ref().is_none_or(|names| names.contains(&key.entry))
            && (key.client.is_empty()
                || key.client.starts_with("https://")
                || key.client == self.details.client_id)
    }

    fn write(&self, file: &Path) -> Result<()> {
        write_atomically(file, &serde_json::to_vec(self).expect("it is plain data"))
    }
}
