//! Brings the instances in line with the config, and carries out the user's orders to restart or
//! close one. An instance whose launch is unchanged is never disturbed.

use std::collections::HashSet;
use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, ReloadReport, Result, ServerStatus, SessionParams};

use super::instance::{Instance, Owner, Phase};
use super::{Client, Registry};
use crate::config::{Config, Entry, Launch, Scope, Target};
use crate::process;

impl Registry {
    /// Reads the config files and applies them. There is no await in between, so no caller sees the
    /// new config with the old instances.
    pub fn reload(self: &Arc<Self>) -> ReloadReport {
        let settings = &self.services.settings;
        let report = settings.reload(|old, new| self.objection(old, new));
        let config = settings.current();
        for instance in self.all().iter().filter(|instance| !instance.is_retired()) {
            self.reconcile(instance, &config);
        }
        let in_use: HashSet<_> = self.all().iter().map(|i| i.launch.fingerprint).collect();
        self.catalogs.keep_only(|fingerprint| in_use.contains(&fingerprint));
        report
    }

    /// Replaces the instances of `entry` that this client can reach, and starts them again.
    pub fn restart(self: &Arc<Self>, entry: &Arc<Entry>, client: &Client) {
        let reachable = |instance: &Arc<Instance>| match &instance.owner {
            Owner::Workspace(root) => *root == client.caller.workspace,
            Owner::Call(_) => false,
            _ => true,
        };
        for old in self.of_entry(entry).into_iter().filter(reachable).filter(|i| !i.is_retired()) {
            let (launch, owner) = (Arc::clone(&old.launch), old.owner.clone());
            self.replace(&old, "was restarted", entry, launch, owner);
        }
    }

    /// Stops a named session's servers once their calls finish, and returns what they were.
    pub async fn close_session(&self, params: &SessionParams) -> Result<Vec<ServerStatus>> {
        let owner = Owner::Session(params.session.clone());
        let mut instances = self.all();
        instances
            .retain(|i| i.owner == owner && params.server.as_deref().is_none_or(|s| s == &*i.name));
        if instances.is_empty() {
            let message = format!("there is no session named {:?}", params.session);
            return Err(ErrorKind::UnknownName.error(message).hint("See: swb sessions list"));
        }
        let rows = super::status::rows(&instances);
        instances.iter().for_each(|instance| instance.retire("was stopped with its session"));
        for instance in instances {
            instance.until(|state| matches!(state.phase, Phase::Gone)).await;
        }
        Ok(rows)
    }

    pub(super) fn of_entry(&self, entry: &Entry) -> Vec<Arc<Instance>> {
        let mut instances = self.instances.lock().get(&entry.name).cloned().unwrap_or_default();
        instances.retain(|instance| instance.state.borrow().entry.project == entry.project);
        instances
    }

    /// Why a running server should not be given up for its edited entry: that could not start.
    fn objection(&self, old: &Entry, new: &Entry) -> Option<Error> {
        if new.disabled || !new.trusted {
            return None;
        }
        self.of_entry(old).iter().find_map(|instance| {
            let state = instance.state.borrow();
            state.session().filter(|_| state.retired.is_none())?;
            let check = new.launch(&state.caller).and_then(|launch| match &launch.target {
                Target::Program(program) if launch.fingerprint != instance.launch.fingerprint => {
                    process::locate(&new.name, program, &state.caller.env).map(drop)
                }
                _ => Ok(()),
            });
            check.err()
        })
    }

    fn reconcile(self: &Arc<Self>, instance: &Arc<Instance>, config: &Config) {
        let (project, caller) = {
            let state = instance.state.borrow();
            (state.entry.project.clone(), state.caller.clone())
        };
        let entry = config.server(&instance.name, project.as_deref());
        let entry = entry.filter(|entry| entry.project == project && entry.name == instance.name);
        let Some((entry, Ok(launch))) = entry.map(|entry| (entry, entry.launch(&caller))) else {
            return instance.retire("was stopped, since the config no longer runs it");
        };
        let owner = match (&instance.owner, entry.scope) {
            // It ends with its one call anyway.
            (Owner::Call(_), _) => return,
            (Owner::Session(_), _) | (Owner::Client(_), Scope::Client) => instance.owner.clone(),
            (_, Scope::User) => Owner::User,
            (_, Scope::Workspace) => Owner::Workspace(caller.workspace),
            (_, Scope::Client | Scope::Call) => {
                return instance.retire("was stopped, since its scope changed");
            }
        };
        if owner == instance.owner && launch.fingerprint == instance.launch.fingerprint {
            instance.state.send_modify(|state| state.entry = Arc::clone(entry));
        } else {
            self.replace(instance, "was restarted, since its config changed", entry, launch, owner);
        }
    }

    fn replace(
        self: &Arc<Self>,
        old: &Instance,
        why: &'static str,
        entry: &Arc<Entry>,
        launch: Arc<Launch>,
        owner: Owner,
    ) {
        let (active, caller, mut record) = old.quietly(|state| {
            let mut record = state.record.clone();
            if state.used {
                record.note_reset(why);
            }
            (state.is_active(), state.caller.clone(), record)
        });
        old.retire(why);
        record.restarts += u64::from(active);
        record.last_error = None;
        let new = self.find_or_create(entry, launch, owner, &caller);
        new.state.send_modify(|state| {
            if !state.is_active() {
                (state.wanted, state.record) = (active, record);
            }
        });
    }
}
