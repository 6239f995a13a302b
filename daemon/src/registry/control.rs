//! Carries out the user's orders to restart a server, to stop it, or to close a session.

use std::sync::Arc;

use swb_protocol::{ErrorKind, Result, ServerStatus, SessionParams, Stopped};

use super::instance::{Instance, Phase};
use super::owner::Owner;
use super::vigil::LAPSED;
use super::{Client, Lease, Registry, ServerEvent, status};
use crate::config::{Entry, Launch};

impl Registry {
    /// Replaces the instances of `entry` that are this client's to control, and waits for those
    /// that were running to be ready. Returns whether there were any.
    pub async fn restart(
        self: &Arc<Self>,
        entry: &Arc<Entry>,
        client: &Client,
        all: bool,
    ) -> Result<bool> {
        const WHY: &str = "was restarted";
        let own = self.instance_for(entry, client);
        let mut successors = Vec::new();
        for old in self.controlled_by(entry, client, all).await.0 {
            let is_own = own.as_ref().is_some_and(|own| Arc::ptr_eq(own, &old));
            // One that was started with other values of the variables may never be wanted again.
            if !is_own && !all && old.owner.is_shared() {
                old.retire(WHY);
                continue;
            }
            let new = self.renew(&old, WHY);
            if is_own {
                let caller = client.caller_for(entry);
                new.update_silently(|state| state.caller.clone_from(&caller));
            }
            successors.push(new);
        }
        successors.retain(|new| new.state.borrow().wanted);
        for new in &successors {
            new.until(|it| {
                it.retired.is_some() || !it.wanted && !matches!(it.phase, Phase::Starting)
            })
            .await;
            if let Phase::Down { error, .. } = &new.state.borrow().phase {
                return Err(error.clone());
            }
        }
        Ok(!successors.is_empty())
    }

    /// Stops the instances that [`Registry::restart`] would replace, and waits until their
    /// processes are gone. Only a call starts one again.
    pub async fn stop_server(
        self: &Arc<Self>,
        entry: &Arc<Entry>,
        client: &Client,
        all: bool,
    ) -> Stopped {
        let (controlled, others) = self.controlled_by(entry, client, all).await;
        let running = |instances: &[Arc<Instance>]| -> Vec<_> {
            instances.iter().filter(|it| it.state.borrow().is_active()).cloned().collect()
        };
        let stopped = status::rows(&running(&controlled)).await;
        let kept = status::rows(&running(&others)).await;
        for old in controlled.iter().filter(|old| !old.is_retired()) {
            self.renew(old, "was stopped with swb stop").state.send_modify(|state| {
                state.stats.restarts -= u64::from(std::mem::take(&mut state.wanted));
                state.is_paused = true;
            });
        }
        for old in controlled {
            old.until_gone().await;
        }
        Stopped { stopped, kept }
    }

    /// Stops a session's servers once their calls finish, and returns what they were.
    pub async fn close_session(
        self: &Arc<Self>,
        params: &SessionParams,
    ) -> Result<Vec<ServerStatus>> {
        const WHY: &str = "was stopped with its session";
        let mut instances = self.all();
        instances.retain(|instance| {
            instance.owner.session_name() == Some(&params.session)
                && params.server.as_deref().is_none_or(|server| server == &*instance.name)
        });
        if instances.is_empty() {
            let message = format!("there is no session named {:?}", params.session);
            return Err(ErrorKind::UnknownName.error(message).hint("See: swb sessions list"));
        }
        let rows = status::rows(&instances).await;
        for instance in &instances {
            instance.tell_users_of_loss(WHY);
            instance.update_silently(|state| state.is_ended_for_good = true);
            instance.release(WHY);
        }
        for instance in instances {
            instance.until_gone().await;
        }
        Ok(rows)
    }

    /// Ends the sessions of the instances whose launch `fits`, and opens them anew.
    pub fn renew_where(self: &Arc<Self>, fits: impl Fn(&Launch) -> bool, why: &'static str) {
        for old in self.all().iter().filter(|it| fits(&it.launch) && !it.is_retired()) {
            self.renew(old, why);
        }
    }

    /// Replaces a confined instance if one of its denials has lapsed, and says whether it is gone.
    pub async fn renew_if_exposed(self: &Arc<Self>, lease: &Lease<'_>) -> Result<bool> {
        let has_lapsed = lease.session().has_lapsed_denial().await?;
        if has_lapsed && !lease.instance().is_retired() {
            self.renew(lease.instance(), LAPSED);
        }
        Ok(has_lapsed)
    }

    /// Lets the instances whose launch `fits` go on after a login. A live session keeps its state.
    pub fn resume_where(&self, fits: impl Fn(&Launch) -> bool) {
        for instance in self.all().iter().filter(|it| fits(&it.launch) && !it.is_retired()) {
            instance.state.send_modify(|state| {
                if std::mem::take(&mut state.stats.needs_login) {
                    state.stats.last_error = None;
                    state.wanted |= matches!(state.phase, Phase::Down { .. });
                }
                state.session().inspect(|session| session.list_again());
            });
            let shown = status::shown(&instance.state.borrow());
            self.announce(instance, ServerEvent::State(shown));
        }
    }

    /// The live instances of `entry` in the client's project, and the others. The first are the
    /// one that takes its calls, any for other values of the variables, and those of its hosts.
    async fn controlled_by(
        &self,
        entry: &Arc<Entry>,
        client: &Client,
        all: bool,
    ) -> (Vec<Arc<Instance>>, Vec<Arc<Instance>>) {
        self.check_folder(entry, client).await;
        let own = Owner::of(entry, client, None);
        let project = client.project();
        let is_near = |id| {
            let other = self.services.clients.get(id);
            other.is_some_and(|other| {
                other.project().workspace() == project.workspace()
                    || other.project_of_cwd.is_some()
                        && other.project_of_cwd == client.project_of_cwd
            })
        };
        let mut instances = self.of_entry(entry);
        instances.retain(|it| !it.is_retired() && !matches!(it.owner, Owner::Call(_)));
        instances.into_iter().partition(|instance| {
            all || instance.owner == own && instance.serves(&project)
                || instance.owner.client().is_some_and(is_near)
        })
    }

    /// Replaces an instance with one that is just like it.
    fn renew(self: &Arc<Self>, old: &Instance, why: &'static str) -> Arc<Instance> {
        let (entry, caller) = old.update_silently(|it| (Arc::clone(&it.entry), it.caller.clone()));
        self.replace(old, why, &entry, Arc::clone(&old.launch), old.owner.clone(), &caller)
    }
}
