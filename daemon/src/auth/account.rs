//! The tokens of one login.
//!
//! At most one renewal runs, in a task of its own, and all who need a token meanwhile share its
//! outcome. Only a logout, or the authorization server's word that the grant is dead, ends a login.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;
use swb_protocol::{ErrorKind, Result};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::callback::PendingLogin;
use super::grant::{Login, TokenError, add_scopes};
use super::key::AccountKey;
use super::token_store::{Slot, TokenStore};
use crate::net::{self, Network};
use crate::secret::Secret;

/// How long a request waits for a renewal while the old token is still good.
const SHORT_WAIT: Duration = Duration::from_secs(1);

pub struct Account {
    pub(super) key: AccountKey,
    /// With the certificates of the entry that used the account last.
    pub(super) network: Mutex<Network>,
    /// Held by whatever changes the login, in memory or in the token store. The accounts of one URL
    /// have one lock, since they may have inherited one login.
    pub(super) update_lock: Arc<tokio::sync::Mutex<()>>,
    /// The latest `swb login`.
    pub(super) pending_login: Mutex<Option<PendingLogin>>,
    pub(super) store: Arc<TokenStore>,
    state: Mutex<State>,
    logged_in: Notify,
}

/// A server's demand for a token, or for one with more scopes.
#[derive(Clone)]
pub struct Challenge {
    /// Its `WWW-Authenticate` header.
    pub header: Option<String>,
    pub scopes: Vec<String>,
    pub step_up: bool,
}

#[derive(Default)]
struct State {
    /// Whether `login` has been read from the token store.
    loaded: bool,
    login: Option<Arc<Login>>,
    slot: Slot,
    /// Whether the server has turned the current token away, or has asked a
    /// client-credentials client for its first.
    refused: bool,
    challenge: Option<String>,
    /// What earlier logins had and what the server has asked for since.
    scopes: Vec<String>,
    renewal: Option<Shared<BoxFuture<'static, Result<Option<Secret>>>>>,
}

impl Challenge {
    pub fn of(response: &Response) -> Option<Self> {
        let status = response.status();
        if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return None;
        }
        let values = response.headers().get_all(WWW_AUTHENTICATE);
        let header = values.iter().filter_map(|it| it.to_str().ok()).collect::<Vec<_>>().join(", ");
        let params = WWWAuthenticateParams::parse(&header, response.url());
        let step_up = params.is_insufficient_scope();
        let scopes = params.scope.iter().flat_map(|all| all.split_whitespace()).map(str::to_owned);
        (step_up || status == StatusCode::UNAUTHORIZED).then(|| Self {
            scopes: scopes.collect(),
            header: Some(header).filter(|header| !header.is_empty()),
            step_up,
        })
    }
}

impl Account {
    /// The token to send now, if there is one. An error's message follows the server's name.
    pub async fn token(self: &Arc<Self>) -> Result<Option<Secret>> {
        let renewal = {
            let mut state = self.state.lock();
            if state.loaded && !state.is_due() {
                return Ok(state.token());
            }
            let start = || {
                let account = Arc::clone(self);
                let task = tokio::spawn(async move {
                    let outcome = account.renew().await;
                    account.state.lock().renewal = None;
                    outcome
                });
                let lost = |_| Err(ErrorKind::Unreachable.error("could not renew its login"));
                task.map(move |outcome| outcome.unwrap_or_else(lost)).boxed().shared()
            };
            state.renewal.get_or_insert_with(start).clone()
        };
        if let Ok(outcome) = timeout(SHORT_WAIT, renewal.clone()).await {
            return outcome;
        }
        match self.old_token() {
            None => renewal.await,
            token => Ok(token),
        }
    }

    /// Notes that a request with the token `sent` met `challenge`.
    pub fn challenged(&self, sent: Option<&Secret>, challenge: &Challenge) {
        let mut state = self.state.lock();
        state.challenge = challenge.header.clone().or(state.challenge.take());
        add_scopes(&mut state.scopes, &challenge.scopes);
        // A refresh cannot widen a user's grant, and a late refusal says nothing of a newer token.
        if (self.uses_client_credentials() || !challenge.step_up) && state.token().as_ref() == sent
        {
            state.refused |= sent.is_some() || self.uses_client_credentials();
        }
    }

    pub fn uses_client_credentials(&self) -> bool {
        self.key.client_credentials.is_some()
    }

    pub async fn next_login(&self) {
        self.logged_in.notified().await;
    }

    /// Forgets the login, and asks the authorization server to do the same. Says if there was one.
    pub async fn log_out(&self) -> Result<bool> {
        self.pending_login.lock().take();
        let _guard = self.update_lock.lock().await;
        // One that cannot be read can still be deleted.
        let _ = self.load().await;
        let is_stored = !self.uses_client_credentials();
        let stored = is_stored && self.store.delete(&self.key, Slot::Own).await?;
        let is_still_used = is_stored && self.store.leave_inherited(&self.key).await?;
        let old = std::mem::replace(&mut *self.state.lock(), State::with(None));
        if let Some(login) = old.login.as_ref().filter(|_| old.slot == Slot::Own || !is_still_used)
        {
            login.revoke(&self.network()).await;
        }
        Ok(stored || old.login.is_some())
    }

    pub(super) fn new(
        key: AccountKey,
        update_lock: Arc<tokio::sync::Mutex<()>>,
        network: Network,
        store: Arc<TokenStore>,
    ) -> Self {
        Self {
            state: Mutex::new(State {
                loaded: key.client_credentials.is_some(),
                ..State::default()
            }),
            key,
            network: Mutex::new(network),
            store,
            update_lock,
            pending_login: Mutex::default(),
            logged_in: Notify::new(),
        }
    }

    pub(super) fn network(&self) -> Network {
        self.network.lock().clone()
    }

    /// The server's last challenge, and every scope that a new login should ask for.
    pub(super) async fn requirements(&self) -> (Option<String>, Vec<String>) {
        let _guard = self.update_lock.lock().await;
        // A login that cannot be read is about to be replaced.
        let _ = self.load().await;
        let state = self.state.lock();
        (state.challenge.clone(), state.scopes.clone())
    }

    /// Puts a new login in force, and returns the file with its tokens unless the keyring has them.
    pub(super) async fn store_login(self: &Arc<Self>, login: Login) -> Result<Option<PathBuf>> {
        let guard = Arc::clone(&self.update_lock).lock_owned().await;
        let account = Arc::clone(self);
        // A logout aborts our caller but cannot stop a write, so the lock must outlast the caller.
        let task = tokio::spawn(async move {
            let _guard = guard;
            let file = account.store.save(&account.key, Slot::Own, &login).await?;
            // Its own login comes first from now on, so a failure here changes nothing.
            let _ = account.store.leave_inherited(&account.key).await;
            *account.state.lock() = State::with(Some(login));
            account.logged_in.notify_waiters();
            Ok(file)
        });
        task.await.unwrap_or_else(|_| Err(ErrorKind::Internal.error("could not keep its login")))
    }

    /// Makes the next request fetch a new token.
    pub(super) fn expire(&self) {
        self.state.lock().refused = true;
    }

    /// Reads the login once. An inherited one is read each time, since another entry may have
    /// renewed it.
    async fn load(&self) -> Result<()> {
        let is_current = |state: &State| state.loaded && state.slot == Slot::Own;
        if !is_current(&self.state.lock()) {
            let (login, slot) = self.store.load(&self.key).await?.unzip();
            let mut state = self.state.lock();
            if let Some(login) = &login {
                add_scopes(&mut state.scopes, &login.details.scopes);
            }
            state.loaded = true;
            state.slot = slot.unwrap_or_default();
            state.login = login.map(Arc::new);
        }
        Ok(())
    }

    async fn renew(&self) -> Result<Option<Secret>> {
        let _guard = self.update_lock.lock().await;
        self.load().await?;
        let (old, slot, challenge, scopes) = {
            let state = self.state.lock();
            if !state.is_due() {
                return Ok(state.token());
            }
            (state.login.clone(), state.slot, state.challenge.clone(), state.scopes.clone())
        };
        let outcome = match (&self.key.client_credentials, &old) {
            (Some(client), _) => self.log_in_as_client(client, challenge.as_deref(), &scopes).await,
            (None, Some(old)) => old.refresh(&self.network()).await,
            (None, None) => return Ok(None),
        };
        let place = net::shown(&self.key.url);
        let login = match outcome {
            Ok(login) => {
                if !self.uses_client_credentials()
                    && let Err(error) = self.store.save(&self.key, slot, &login).await
                {
                    tracing::warn!("the login for {place} will end with this daemon: {error}");
                }
                Some(Arc::new(login))
            }
            Err(TokenError::Permanent(why) | TokenError::Rejected(why))
                if self.uses_client_credentials() =>
            {
                return Err(ErrorKind::Unreachable
                    .error(format!("could not get a token: {why}"))
                    .hint("Check the client in its \"oauth\"."));
            }
            Err(TokenError::Permanent(why)) => {
                tracing::info!("the login for {place} has ended: {why}");
                let _ = self.store.delete(&self.key, slot).await;
                None
            }
            Err(TokenError::Rejected(why)) => {
                let error =
                    ErrorKind::NeedsLogin.error(format!("could not renew its token: {why}"));
                return self.old_token().ok_or(error).map(Some);
            }
            Err(TokenError::Transient(why)) => {
                let error = ErrorKind::Unreachable
                    .error(format!("could not renew its token: {why}"))
                    .hint("Nothing was sent, and any login is kept. Try again.");
                return self.old_token().ok_or(error).map(Some);
            }
        };
        let mut state = self.state.lock();
        state.login = login;
        state.refused = false;
        Ok(state.token())
    }

    /// Renewal starts early, so the old token may have some time left.
    fn old_token(&self) -> Option<Secret> {
        let state = self.state.lock();
        state.login.as_ref().filter(|old| !old.has_expired() && !state.refused).map(|it| it.token())
    }
}

impl State {
    fn with(login: Option<Login>) -> Self {
        let scopes = login.iter().flat_map(|login| login.details.scopes.clone()).collect();
        Self { loaded: true, login: login.map(Arc::new), scopes, ..Self::default() }
    }

    fn token(&self) -> Option<Secret> {
        self.login.as_ref().map(|login| login.token())
    }

    fn is_due(&self) -> bool {
        self.refused || self.login.as_ref().is_some_and(|login| login.is_due())
    }
}

#[cfg(test)]
mod tests {

    use swb_protocol::Places;
    use tokio::task::spawn_blocking;

    use super::*;
    use crate::config::Env;

    #[test]
    fn a_logout_removes_a_login_that_was_aborted_while_being_saved() {
        let home = tempfile::tempdir().unwrap();
        let env = Arc::new(Env::from([("SWB_HOME".into(), home.path().display().to_string())]));
        let store = Arc::new(TokenStore::new(&Places::within(home.path()), &env));
        let url = "http://127.0.0.1/mcp".parse().unwrap();
        let key =
            AccountKey { entry: "a".into(), url, client: String::new(), client_credentials: None };
        let account = Arc::new(Account::new(key, Arc::default(), Network::new(&env), store));
        let login = Login::new(&Default::default(), Default::default(), "".into(), vec![]);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().max_blocking_threads(1).build().unwrap().block_on(async {
            // While the one blocking thread is taken, the write waits.
            let (release, held) = std::sync::mpsc::channel();
            spawn_blocking(move || held.recv());
            assert!(account.store_login(login).now_or_never().is_none());
            let (logout, _) = tokio::join!(biased; account.log_out(), async { release.send(()) });
            spawn_blocking(|| ()).await.unwrap();
            assert!(account.store.load(&account.key).await.unwrap().is_none());
            assert!(logout.unwrap());
        });
    }
}
