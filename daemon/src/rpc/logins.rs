//! Makes a login or a logout take effect at once, in every instance of its account.

use std::sync::Arc;

use crate::auth::AccountKey;
use swb_protocol::{LoggedIn, LoggedOut, LoginStarted, Result};

use super::dispatch::Context;
use crate::config::{Launch, Remote, Target};

impl Context {
    pub async fn start_login(&self, server: &str) -> Result<LoginStarted> {
        let (entry, caller) =
            (self.daemon.tools.entry(&self.who, server)?, self.who.client.caller());
        let launch = entry.launch(&caller)?;
        let (account, remote) = self.daemon.logins.named(&entry.name, &launch, &caller.env)?;
        let registry = Arc::clone(&self.daemon.registry);
        let fits = has_account_of(remote);
        Box::pin(account.start_login(&entry.name, remote, move || registry.resume_where(&fits)))
            .await
    }

    pub async fn finish_login(&self, server: &str, redirect: Option<&str>) -> Result<LoggedIn> {
        let (entry, caller) =
            (self.daemon.tools.entry(&self.who, server)?, self.who.client.caller());
        let launch = entry.launch(&caller)?;
        let (account, _) = self.daemon.logins.named(&entry.name, &launch, &caller.env)?;
        account.finish_login(&entry.name, redirect).await
    }

    /// Sessions end too, since a server may go on trusting one that it has let in.
    pub async fn log_out(&self, server: &str) -> Result<LoggedOut> {
        let (entry, caller) =
            (self.daemon.tools.entry(&self.who, server)?, self.who.client.caller());
        let launch = entry.launch(&caller)?;
        let (account, remote) = self.daemon.logins.named(&entry.name, &launch, &caller.env)?;
        let was_logged_in = Box::pin(account.log_out()).await?;
        if was_logged_in {
            self.daemon.registry.renew_where(has_account_of(remote), "was logged out");
        }
        Ok(LoggedOut { was_logged_in })
    }
}

fn has_account_of(remote: &Remote) -> impl Fn(&Launch) -> bool + use<> {
    let key = AccountKey::of(remote);
    move |launch| matches!(&launch.target, Target::Remote(it) if AccountKey::of(it) == key)
}
