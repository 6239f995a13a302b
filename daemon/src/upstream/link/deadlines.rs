//! Times out the requests of one link. One task sleeps until the earliest deadline, so a request
//! that is answered in time sets no timer.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Link, Open};
use crate::blocking;

/// How long a request may go without a reply or progress.
#[derive(Clone, Copy)]
pub struct Patience {
    pub timeout: Duration,
    /// A default gives way to a host that keeps time itself.
    pub is_default: bool,
}

#[derive(Default)]
pub struct Deadlines {
    /// When the task will next look at the open requests.
    next_look: watch::Sender<Option<Instant>>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Deadlines {
    pub fn watch(&self, link: &Arc<Link>) {
        let task = tokio::spawn(keep(Arc::downgrade(link), self.next_look.subscribe()));
        self.task.get_or_init(|| AbortOnDropHandle::new(task));
    }

    /// Wakes the task only if it would sleep past `deadline`.
    pub fn expect(&self, deadline: Option<Instant>) {
        let Some(deadline) = deadline else { return };
        if self.next_look.borrow().is_none_or(|next| deadline < next) {
            self.next_look.send_replace(Some(deadline));
        }
    }
}

async fn keep(link: Weak<Link>, mut next_look: watch::Receiver<Option<Instant>>) {
    loop {
        let due = *next_look.borrow_and_update();
        tokio::select! {
            biased;
            changed = next_look.changed() => if changed.is_err() { return },
            () = blocking::expiry(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                let Some(link) = link.upgrade() else { return };
                let next = link.open.lock().values_mut().filter_map(end_if_overdue).min();
                link.deadlines.next_look.send_replace(next);
            }
        }
    }
}

/// Returns the request's deadline if that is still to come.
fn end_if_overdue(open: &mut Open) -> Option<Instant> {
    let Patience { timeout, is_default } = open.patience?;
    let now = Instant::now();
    let host_waits = is_default && open.observer.as_ref().is_some_and(|it| it.keeps_time());
    let deadline =
        if open.is_asking() || host_waits { now } else { open.heard }.checked_add(timeout)?;
    if deadline <= now {
        (open.patience, open.reply) = (None, None);
    }
    open.patience.and(Some(deadline))
}
