//! OAuth for remote servers. `docs/remote.md` describes it for users.
//!
//! An entry has one [`Account`] for its URL and client, which all its instances share. `login` gets an account its grant,
//! `grant` renews it, and `token_store` keeps it. No token appears in a log, an error or the
//! status.

mod account;
mod assertion;
mod callback;
mod discovery;
mod grant;
mod issuers;
mod key;
mod keyring;
mod login;
mod migration;
mod registration;
mod secrets;
mod token_store;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Places, Result};

pub use self::account::{Account, Challenge};
pub use self::key::AccountKey;
pub use self::secrets::SecretStore;
use self::token_store::TokenStore;
use crate::config::{Env, Launch, Remote, Target};
use crate::net::{self, Network};

/// How long a stopping daemon waits for tokens that are on their way.
const LAST_RENEWALS: Duration = Duration::from_secs(5);

pub struct Logins {
    network: Network,
    store: Arc<TokenStore>,
    accounts: Mutex<HashMap<AccountKey, Arc<Account>>>,
}

impl Logins {
    pub fn new(places: &Places, env: &Arc<Env>, network: Network) -> Self {
        Self { network, store: Arc::new(TokenStore::new(places, env)), accounts: Mutex::default() }
    }

    /// `None` if the entry has no use for OAuth. `env` is the caller's, which may lead to a
    /// keyring.
    pub fn account(&self, remote: &Remote, env: &Env) -> Option<Arc<Account>> {
        let key = AccountKey::of(remote)?;
        self.store.keyring.note_session_bus(env);
        let mut accounts = self.accounts.lock();
        let sibling = accounts.values().find(|it| it.key.url == key.url);
        let update_lock = sibling.map(|it| Arc::clone(&it.update_lock)).unwrap_or_default();
        let account = accounts.entry(key.clone()).or_insert_with(|| {
            Arc::new(Account::new(key, update_lock, self.network.clone(), Arc::clone(&self.store)))
        });
        *account.network.lock() = self.network.using(&remote.tls, &net::ca_bundles(env));
        Some(Arc::clone(account))
    }

    /// As [`Logins::account`], for a user who has asked to log in or out.
    pub fn named<'a>(
        &self,
        server: &str,
        launch: &'a Launch,
        env: &Env,
    ) -> Result<(Arc<Account>, &'a Remote)> {
        let none = |why: &str| ErrorKind::Config.error(format!("server {server:?} {why}"));
        let Target::Remote(remote) = &launch.target else {
            return Err(none("is a local program, so it has no login"));
        };
        let account = self.account(remote, env).ok_or_else(|| {
            none("has credentials of its own, or `oauth` is false")
                .hint("To use a login, take those out of its entry.")
        })?;
        Ok((account, remote))
    }

    /// Waits for running renewals, since a refresh token that was spent and not saved is lost.
    pub async fn finish_renewals(&self) {
        let accounts: Vec<_> = self.accounts.lock().values().cloned().collect();
        let finished = async |account: &Arc<Account>| drop(account.update_lock.lock().await);
        let all = futures::future::join_all(accounts.iter().map(finished));
        let _ = tokio::time::timeout(LAST_RENEWALS, all).await;
    }
}
