//! Brings the instances in line with the config. One whose launch is unchanged is never disturbed.

use std::path::Path;
use std::sync::Arc;

use swb_protocol::{Error, Problem, ReloadReport, Result};

use super::instance::{Instance, Starter};
use super::owner::Owner;
use super::program_lookups::ProgramLookups;
use super::{Event, Registry};
use crate::config::{Caller, Config, Entry, Launch, Reread, Scope};
use crate::{clutter, wire};

const MOST_LOOKUPS: usize = 3;

impl Registry {
    /// Reads the config files and applies them. `asker` may have a variable or a PATH that an edit
    /// needs. The error names a file of the asker's that did not answer; the rest is applied.
    pub async fn reload(self: &Arc<Self>, asker: Option<&Caller>) -> Result<()> {
        let settings = &self.services.settings;
        self.forget_unused_projects();
        let read =
            settings.read(Reread::Always, asker.and_then(|it| it.workspace.as_deref())).await;
        self.services.secrets.unlock(&Default::default()).await;
        self.apply(asker).await;
        read.inspect_err(|error| tracing::warn!("{}", error.message))
    }

    /// As [`Registry::reload`], but only if a file has changed, or if this caller can start an edited
    /// entry that others could not. A file that does not answer leaves the config as it was.
    pub(super) async fn catch_up(self: &Arc<Self>, caller: &Caller) {
        let settings = &self.services.settings;
        let _ = settings.read(Reread::IfStale, caller.workspace.as_deref()).await;
        if !settings.is_published() || self.could_start_held_back(caller).await {
            self.apply(Some(caller)).await;
        }
    }

    /// Puts what the files last said in force.
    pub async fn apply(self: &Arc<Self>, asker: Option<&Caller>) {
        let mut lookups = ProgramLookups::default();
        // The files or the instances may change during a look-up. Edits that never pause must not
        // keep the earlier ones out of force, so in the end a program is assumed to exist.
        for _ in 0..MOST_LOOKUPS {
            if !lookups.look_up(self.restarts_ahead(asker)).await {
                break;
            }
        }
        self.switch(asker, &lookups);
    }

    /// The edited entries of instances, each with a caller that may have to start it.
    fn restarts_ahead(&self, asker: Option<&Caller>) -> Vec<(Arc<Entry>, Caller)> {
        let latest = self.services.settings.latest();
        let mut starts = Vec::new();
        for instance in self.all().iter().filter(|instance| !instance.is_retired()) {
            let state = instance.state.borrow();
            let entry = latest.server(&instance.name, state.entry.project.as_deref());
            if let Some(entry) =
                entry.filter(|it| !state.entry.is_attached() && !it.runs_like(&state.entry))
            {
                let callers = candidates(&state.caller, stand_in(instance, asker));
                starts.extend(callers.map(|caller| (Arc::clone(entry), caller)));
            }
        }
        starts
    }

    /// There is no await in this, so no caller sees the new config with the old instances.
    fn switch(self: &Arc<Self>, asker: Option<&Caller>, lookups: &ProgramLookups) {
        let settings = &self.services.settings;
        self.held_back.lock().clear();
        let report = settings.publish(|old, new| self.rejection(old, new, asker, lookups));

        let config = settings.current();
        // All retire first, so that a renamed server finds its predecessor.
        let mut instances = self.all();
        instances.sort_by_key(|i| {
            config.server(&i.name, i.state.borrow().entry.project.as_deref()).is_some()
        });
        for instance in
            instances.iter().filter(|i| !i.is_retired() && !i.state.borrow().entry.is_attached())
        {
            self.reconcile(instance, &config, asker, lookups);
        }
        wire::set_limits(config.limits.unsent_bytes, config.limits.message_bytes);
        clutter::left_in_memory();

        let ReloadReport { added, changed, removed, problems, .. } = &report;
        if [added, changed, removed].iter().any(|servers| !servers.is_empty()) {
            tracing::info!(
                "config read: added {added:?}, changed {changed:?}, removed {removed:?}"
            );
        }
        let logged = std::mem::replace(&mut *self.logged_problems.lock(), problems.clone());
        for problem in problems.iter().filter(|problem| !logged.contains(problem)) {
            tracing::warn!("{}", problem.message);
        }
        let _ = self.events.send(Event::ConfigRead(Arc::new(report)));
        self.reloads.send_replace(());
        self.evict_excess();
    }

    /// What has changed since this was last asked. The watcher has usually applied it already.
    pub fn report_changes(&self) -> ReloadReport {
        let config = self.services.settings.current();
        let earlier = std::mem::replace(&mut *self.reported.lock(), Arc::clone(&config));
        config.changes_since(&earlier)
    }

    /// Why the edited entry of this name is not in force, if it is not.
    pub fn why_held_back(&self, server: &str, workspace: Option<&Path>) -> Option<Problem> {
        self.held_back.lock().iter().find(|entry| &*entry.name == server)?;
        let problems = self.services.settings.current().problems(workspace);
        problems.into_iter().rfind(|problem| problem.server.as_deref() == Some(server))
    }

    async fn could_start_held_back(&self, caller: &Caller) -> bool {
        let held_back = self.held_back.lock().clone();
        let mut lookups = ProgramLookups::default();
        lookups
            .look_up(held_back.iter().map(|entry| (Arc::clone(entry), caller.clone())).collect())
            .await;
        held_back.iter().any(|entry| lookups.startable(entry, caller).is_ok())
    }

    pub(super) fn of_entry(&self, entry: &Entry) -> Vec<Arc<Instance>> {
        let mut instances = self.instances.lock().get(&entry.name).cloned().unwrap_or_default();
        instances.retain(|instance| {
            let own = &instance.state.borrow().entry;
            own.project == entry.project && own.attachment == entry.attachment
        });
        instances
    }

    /// Why a running server should not be given up for its edited entry: that could not start for
    /// any of its callers. One caller's missing variable or folder must not bind the others.
    fn rejection(
        &self,
        old: &Entry,
        new: &Entry,
        asker: Option<&Caller>,
        lookups: &ProgramLookups,
    ) -> Option<Error> {
        let mut rejection = None;
        for instance in self.of_entry(old) {
            let state = instance.state.borrow();
            if state.session().is_some() && state.retired.is_none() {
                rejection =
                    Some(starter(new, &state.caller, stand_in(&instance, asker), lookups).err()?);
            }
        }
        let rejection = rejection?;
        self.held_back.lock().push(Arc::new(new.clone()));
        Some(rejection)
    }

    fn reconcile(
        self: &Arc<Self>,
        instance: &Arc<Instance>,
        config: &Config,
        asker: Option<&Caller>,
        lookups: &ProgramLookups,
    ) {
        const WHY: &str = "was stopped, since the config no longer runs it";
        let (project, scope, caller) = {
            let state = instance.state.borrow();
            (state.entry.project.clone(), state.entry.scope, state.caller.clone())
        };
        let entry = config.server(&instance.name, project.as_deref());
        let Some(entry) =
            entry.filter(|entry| entry.project == project && entry.name == instance.name)
        else {
            return instance.retire(WHY);
        };
        let (launch, caller) = match entry.launch(&caller) {
            Ok(launch) if launch.identity == instance.launch.identity => (launch, caller),
            _ => match starter(entry, &caller, stand_in(instance, asker), lookups) {
                Ok(start) => start,
                Err(_) => return instance.retire(WHY),
            },
        };
        let owner = match (&instance.owner, entry.scope) {
            // It ends with its one call anyway.
            (Owner::Call(_), _) => return,
            (Owner::Session(_), _)
            | (Owner::Client(_), Scope::Client)
            | (Owner::Host(_), Scope::Host) => instance.owner.clone(),
            (Owner::Workspace(_), Scope::Host) if scope == Scope::Host => instance.owner.clone(),
            (Owner::User | Owner::Workspace(_), Scope::User) => Owner::User,
            (Owner::User | Owner::Workspace(_), Scope::Workspace) => {
                Owner::Workspace(caller.workspace.clone())
            }
            _ => {
                const WHY: &str = "was stopped, since its scope changed";
                instance.tell_users_of_loss(WHY);
                return instance.retire(WHY);
            }
        };
        if owner == instance.owner && launch.identity == instance.launch.identity {
            instance.state.send_if_modified(|state| {
                if let Some(session) = state.session() {
                    *session.list_timeout.lock() = entry.timeouts.call;
                }
                !Arc::ptr_eq(&std::mem::replace(&mut state.entry, Arc::clone(entry)), entry)
            });
        } else {
            self.replace(
                instance,
                "was restarted, since its config changed",
                entry,
                launch,
                owner,
                &caller,
            );
        }
    }

    pub(super) fn replace(
        self: &Arc<Self>,
        old: &Instance,
        why: &'static str,
        entry: &Arc<Entry>,
        launch: Arc<Launch>,
        owner: Owner,
        caller: &Caller,
    ) -> Arc<Instance> {
        let is_paused = old.state.borrow().is_paused;
        let (active, mut stats) = old.update_silently(|state| {
            let mut stats = state.stats.clone();
            if state.used {
                stats.note_reset(why);
            }
            (state.is_active(), stats)
        });
        old.release(why);
        stats.restarts += u64::from(active);
        stats.last_error = None;
        stats.has_new_user = true;
        let (project, binding) =
            old.update_silently(|state| (state.project.clone(), state.binding.clone()));
        let twin = self.find_where(entry, &launch, &owner, |other| {
            let state = other.state.borrow();
            !other.splits_by_roots(&state) || state.roots() == binding.as_ref().map(|it| &it.roots)
        });
        // It is bound from the first, so that each project's instance gets a successor of its own.
        let new = twin.unwrap_or_else(|| {
            self.create(entry, launch, owner, Starter { caller: caller.clone(), project, binding })
        });
        new.state.send_modify(|state| {
            if !state.is_active() {
                state.wanted = active;
                state.is_paused = is_paused;
                state.stats = stats;
            }
        });
        new
    }
}

/// A private instance never gets the variables of whoever edited the config.
fn stand_in<'a>(instance: &Instance, asker: Option<&'a Caller>) -> Option<&'a Caller> {
    if instance.owner.is_shared() { asker } else { None }
}

/// Who may start an entry in an instance's place: its own caller, or else the asker, in its workspace.
fn candidates(own: &Caller, asker: Option<&Caller>) -> impl Iterator<Item = Caller> {
    let asker = asker.map(|asker| Caller {
        workspace: own.workspace.clone(),
        host_folder: own.host_folder.clone(),
        umask: own.umask,
        ..asker.clone()
    });
    [own.clone()].into_iter().chain(asker)
}

fn starter(
    entry: &Entry,
    own: &Caller,
    asker: Option<&Caller>,
    lookups: &ProgramLookups,
) -> Result<(Arc<Launch>, Caller)> {
    let attempts =
        candidates(own, asker).map(|caller| Ok((lookups.startable(entry, &caller)?, caller)));
    attempts.reduce(Result::or).expect("an instance has a caller")
}
