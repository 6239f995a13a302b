//! The reasons to stop a server that has not crashed: nobody uses it, it is stuck, or its sandbox
//! has a hole.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::instance::{Instance, State};
use super::owner::Owner;
use crate::upstream::Session;

/// An instance that was never called has no state. It waits this long for a first call.
const UNCALLED: Duration = Duration::from_secs(45);
/// No host says when a sub-agent has ended for good.
const SUB_AGENT: Duration = Duration::from_secs(30 * 60);

const DENIALS_CHECKED_EVERY: Duration = Duration::from_secs(1);

pub const LAPSED: &str = "was stopped, since a file that its sandbox denies was made or replaced";

/// How long the instance may go unused, and the phrase for its end.
pub fn idle_limit(owner: &Owner, state: &State) -> Option<(Duration, &'static str)> {
    let written =
        state.entry.timeouts.idle.map(|it| (it, "was stopped for being idle (idleTimeout)"));
    let implied = if !state.used && !state.entry.is_eager && !state.pushes {
        Some((UNCALLED, "was stopped, since nobody called it"))
    } else if owner.thread().is_some_and(|thread| thread.is_sub_agent) && written.is_none() {
        Some((SUB_AGENT, "was stopped, since its sub-agent had not used it for 30 minutes"))
    } else {
        None
    };
    written.into_iter().chain(implied).min()
}

/// Ends once the instance has gone unused for its [`idle_limit`]. A subscription is a use.
pub async fn idle(instance: &Instance, session: &Session) -> &'static str {
    let mut changes = instance.state.subscribe();
    loop {
        let end = {
            let state = changes.borrow_and_update();
            let limit = idle_limit(&instance.owner, &state).filter(|_| state.leases == 0);
            limit.and_then(|(limit, why)| Some((state.last_used.checked_add(limit)?, why)))
        };
        match end {
            Some((deadline, why)) if deadline <= Instant::now() && !session.is_watched() => {
                return why;
            }
            Some((deadline, _)) if deadline <= Instant::now() => {
                session.until_unwatched().await;
                instance.update_silently(|state| state.last_used = Instant::now());
            }
            Some((deadline, _)) => drop(timeout_at(deadline, changes.changed()).await),
            None => drop(changes.changed().await),
        }
    }
}

/// Ends if a shared server has answered nothing for its `drainTimeout` since its last open call was
/// cancelled, and another call waits for it. Until then that call is held back, so it is never lost.
pub async fn stuck(instance: &Instance, session: &Session) -> &'static str {
    if !instance.owner.is_shared() {
        return std::future::pending().await;
    }
    loop {
        session.last_call_cancelled().await;
        instance.update_silently(|state| state.may_be_stuck = true);
        // A server that is well needs a moment to say so, whatever the setting.
        let patience = instance.state.borrow().entry.timeouts.drain.max(Duration::from_secs(1));
        let given_up = async {
            sleep_until(Instant::now() + patience).await;
            instance.until(|state| state.is_awaited).await;
        };
        tokio::select! {
            biased;
            () = session.answers_again() => {}
            () = given_up => return "was restarted, since it stopped answering after a cancelled call",
        }
        instance.state.send_modify(|state| (state.may_be_stuck, state.is_awaited) = (false, false));
    }
}

/// Ends if a denial of a confined server lapses between calls. Each call checks for itself too.
pub async fn exposed(instance: &Instance, session: &Session) -> &'static str {
    while session.is_confined() {
        sleep(DENIALS_CHECKED_EVERY).await;
        if session.has_lapsed_denial().await == Ok(true) && instance.state.borrow().leases == 0 {
            return LAPSED;
        }
    }
    std::future::pending().await
}
