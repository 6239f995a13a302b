//! Storing the user's secrets where logins are: in the keyring, or else in a private file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Places, Result, SecretInfo};
use tokio::time::{Instant, timeout_at};

use super::keyring::Keyring;
use crate::blocking;
use crate::config::files::vault::{SecretsFile, StoredSecret, Vault, check_name};
use crate::config::{Env, invalid, write_atomically};

/// How long clients wait for a keyring that may be asking for its password.
const PATIENCE: Duration = Duration::from_secs(1);
const LARGEST: usize = 64 * 1024;

pub struct SecretStore {
    file: PathBuf,
    keyring: Arc<Keyring>,
    vault: Arc<Vault>,
    /// The latest fetch from the keyring, and when clients stop waiting for it.
    fetch: Mutex<Option<(Shared<BoxFuture<'static, ()>>, Instant)>>,
}

impl SecretStore {
    pub fn new(places: &Places, env: &Env, vault: Arc<Vault>) -> Self {
        let file = SecretsFile::path(places);
        let keyring = Arc::new(Keyring::new(env));
        Self { file, keyring, vault, fetch: Mutex::default() }
    }

    /// Fetches from the keyring what the config needs and the vault lacks. `env` is a client's.
    pub async fn unlock(&self, env: &Env) {
        self.keyring.note_session_bus(env);
        let lacking = self.vault.lacking();
        if lacking.is_empty() {
            return;
        }
        let (fetch, deadline) = {
            let mut latest = self.fetch.lock();
            latest.take_if(|(fetch, _)| fetch.peek().is_some());
            latest.get_or_insert_with(|| (self.fetch(lacking), Instant::now() + PATIENCE)).clone()
        };
        let _ = timeout_at(deadline, fetch).await;
    }

    /// Follow it with a reload.
    pub async fn set(&self, name: &str, value: String) -> Result<SecretInfo> {
        check_name(name)?;
        if value.is_empty() || value.len() > LARGEST || value.contains('\0') {
            return Err(invalid("a secret is text of at most 64 KiB, and is not empty"));
        }
        let label = format!("Switchboard: secret {name}");
        let in_keyring = self.keyring.set(&item(name), &label, value.as_bytes()).await;
        // It stays below 2^53, so that any JSON reader keeps it whole.
        let revision = fastrand::u64(..1 << 53);
        let stored = StoredSecret { revision, value: (!in_keyring).then(|| value.clone()) };
        let key = name.to_owned();
        self.edit(|file| file.secrets.insert(key, stored)).await?;
        self.vault.remember(name, revision, value.into());
        Ok(self.info(name, in_keyring))
    }

    /// Follow it with a reload.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let key = name.to_owned();
        let deleted = self.edit(move |file| file.secrets.remove(&key)).await?.ok_or_else(|| {
            ErrorKind::UnknownName
                .error(format!("there is no secret named {name:?}"))
                .hint("See: swb secret list")
        })?;
        if !self.keyring.delete(&item(name)).await && deleted.value.is_none() {
            tracing::warn!("the keyring may still hold \"Switchboard: secret {name}\", now unused");
        }
        Ok(())
    }

    pub async fn list(&self) -> Result<Vec<SecretInfo>> {
        let path = self.file.clone();
        let file =
            blocking::run(path.display().to_string(), move || SecretsFile::read(&path)).await??;
        Ok(file.secrets.iter().map(|(name, it)| self.info(name, it.value.is_none())).collect())
    }

    /// It goes on whether or not anyone waits for it.
    fn fetch(&self, lacking: Vec<(String, u64)>) -> Shared<BoxFuture<'static, ()>> {
        let keyring = Arc::clone(&self.keyring);
        let vault = Arc::clone(&self.vault);
        let fetch = async move {
            for (name, revision) in lacking {
                let value =
                    keyring.get(&item(&name)).await.and_then(|it| String::from_utf8(it).ok());
                if let Some(value) = value.filter(|_| vault.mention(&name) == Some(revision)) {
                    vault.remember(&name, revision, value.into());
                }
            }
        };
        let fetch = fetch.boxed().shared();
        tokio::spawn(fetch.clone());
        fetch
    }

    async fn edit<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut SecretsFile) -> T + Send + 'static,
    ) -> Result<T> {
        let path = self.file.clone();
        blocking::run(path.display().to_string(), move || {
            let mut file = SecretsFile::read(&path)?;
            let outcome = change(&mut file);
            write_atomically(&path, &serde_json::to_vec_pretty(&file).expect("it is plain data"))?;
            Ok(outcome)
        })
        .await?
    }

    fn info(&self, name: &str, in_keyring: bool) -> SecretInfo {
        SecretInfo { name: name.to_owned(), file: (!in_keyring).then(|| self.file.clone()) }
    }
}

fn item(name: &str) -> String {
    format!("secret-{name}")
}
