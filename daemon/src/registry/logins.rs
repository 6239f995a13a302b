//! Makes a login or a logout take effect at once, in every instance of its URL.

use std::sync::Arc;

use swb_protocol::{LoggedIn, LoggedOut, LoginStarted, Result};

use super::instance::{Instance, Phase};
use super::{Registry, ServerEvent, status};
use crate::config::{Caller, Entry, Target};
use crate::secret::Secret;

impl Registry {
    pub async fn start_login(
        self: &Arc<Self>,
        entry: &Entry,
        caller: &Caller,
    ) -> Result<LoginStarted> {
        let launch = entry.launch(caller)?;
        let (account, remote) = self.services.logins.named(&entry.name, &launch, &caller.env)?;
        let registry = Arc::clone(self);
        let url = remote.url.clone();
        Box::pin(account.start_login(&entry.name, remote, move || registry.resume(&url))).await
    }

    pub async fn finish_login(
        &self,
        entry: &Entry,
        caller: &Caller,
        redirect: Option<&str>,
    ) -> Result<LoggedIn> {
        let launch = entry.launch(caller)?;
        let (account, _) = self.services.logins.named(&entry.name, &launch, &caller.env)?;
        account.finish_login(&entry.name, redirect).await
    }

    /// Sessions end too, since a server may go on trusting one that it has let in.
    pub async fn log_out(self: &Arc<Self>, entry: &Entry, caller: &Caller) -> Result<LoggedOut> {
        let launch = entry.launch(caller)?;
        let (account, remote) = self.services.logins.named(&entry.name, &launch, &caller.env)?;
        let was_logged_in = Box::pin(account.log_out()).await?;
        for old in self.of_url(&remote.url).iter().filter(|_| was_logged_in) {
            self.renew(old, "was logged out");
        }
        Ok(LoggedOut { was_logged_in })
    }

    /// A live session keeps its state. Its next request carries the new token.
    fn resume(&self, url: &Secret) {
        for instance in self.of_url(url) {
            instance.state.send_modify(|state| {
                if std::mem::take(&mut state.stats.needs_login) {
                    state.stats.last_error = None;
                    state.wanted |= matches!(state.phase, Phase::Down { .. });
                }
                state.session().inspect(|session| session.list_again());
            });
            let shown = status::shown(&instance.state.borrow());
            self.announce(&instance, ServerEvent::State(shown));
        }
    }

    fn of_url(&self, url: &Secret) -> Vec<Arc<Instance>> {
        let mut instances = self.all();
        instances.retain(|instance| {
            matches!(&instance.launch.target, Target::Remote(it) if it.url == *url && it.oauth.is_some())
                && !instance.is_retired()
        });
        instances
    }
}
