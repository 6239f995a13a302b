//! OAuth for remote servers. `docs/remote.md` describes it for users.
//!
//! Each URL has one [`Account`], which all its instances share. `login` gets an account its grant,
//! `grant` renews it, and `token_store` keeps it. No token appears in a log, an error or the
//! status.

mod account;
mod assertion;
mod callback;
mod discovery;
mod grant;
mod issuers;
mod keyring;
mod login;
mod registration;
mod secrets;
mod token_store;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Places, Result};
use url::Url;

pub use self::account::{Account, Challenge};
pub use self::secrets::SecretStore;
use self::token_store::TokenStore;
use crate::config::{Env, Grant, Launch, OAuth, Remote, Target};
use crate::net::{self, Network};
use crate::secret::Secret;

/// How long a stopping daemon waits for tokens that are on their way.
const LAST_RENEWALS: Duration = Duration::from_secs(5);

pub struct Logins {
    network: Network,
    store: Arc<TokenStore>,
    accounts: Mutex<HashMap<AccountKey, Arc<Account>>>,
}

/// A URL, and the client if it uses the client credentials grant.
type AccountKey = (Secret, Option<OAuth>);

impl Logins {
    pub fn new(places: &Places, env: &Arc<Env>, network: Network) -> Self {
        Self { network, store: Arc::new(TokenStore::new(places, env)), accounts: Mutex::default() }
    }

    /// `None` if the entry has no use for OAuth. `env` is the caller's, which may lead to a
    /// keyring.
    pub fn account(&self, remote: &Remote, env: &Env) -> Option<Arc<Account>> {
        let oauth = remote.oauth.as_deref()?;
        let url = Url::parse(remote.url.expose()).ok()?;
        self.store.keyring.note_session_bus(env);
        let client_credentials = (oauth.grant == Grant::ClientCredentials).then(|| oauth.clone());
        let mut accounts = self.accounts.lock();
        let account =
            accounts.entry((remote.url.clone(), client_credentials.clone())).or_insert_with(|| {
                Arc::new(Account::new(
                    url,
                    client_credentials,
                    self.network.clone(),
                    Arc::clone(&self.store),
                ))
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
        let all =
            futures::future::join_all(accounts.iter().map(|account| account.update_lock.lock()));
        let _ = tokio::time::timeout(LAST_RENEWALS, all).await;
    }
}
