//! Keeps one server's instances from piling up, as they do with each rotated token, new project or
//! thread of a host. The same goes for their lists and projects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use swb_protocol::{Error, ErrorKind};

use super::Registry;
use super::instance::{Instance, Phase, State};
use super::owner::Owner;

const LONGEST_UNUSED: &str = "was stopped as the longest unused (limits.instancesPerServer)";

impl Registry {
    /// Stops the longest unused instances of each server that has more than its limit.
    pub(super) fn evict_excess(&self) {
        let limit = self.services.settings.current().limits.instances_per_server;
        let table = self.instances.lock();
        let over_limit: Vec<_> = table.values().filter(|all| all.len() > limit).cloned().collect();
        drop(table);
        for mut instances in over_limit {
            evict_threads(&instances, limit);
            instances.retain(is_shared);
            let excess = instances.len().saturating_sub(limit);
            instances.retain(|instance| self.is_unattended(instance));
            instances.sort_by_key(|instance| instance.state.borrow().last_used);
            // The last one used is spared, since a shell is not connected between its commands.
            instances.pop();
            instances.sort_by_key(|instance| instance.state.borrow().is_active());
            for instance in instances.iter().take(excess) {
                instance.retire(LONGEST_UNUSED);
            }
        }
    }

    pub fn forget_unused_lists(&self) {
        let mut in_use: HashSet<_> = self.all().iter().map(|it| it.launch.fingerprint).collect();
        in_use.extend(self.services.clients.all().iter().flat_map(|it| it.cached_catalogs()));
        let config = self.services.settings.current();
        let layers = || config.projects.values().chain([&config.user]);
        self.catalogs
            .keep_only(&in_use, |server| layers().any(|layer| layer.get(server).is_some()));
    }

    pub fn forget_departed_users(&self) {
        let connected: HashSet<_> = self.services.clients.all().iter().map(|it| it.id).collect();
        for instance in self.all() {
            instance.update_silently(|state| {
                state.stats.forget_departed_users(|id| connected.contains(&id));
            });
        }
    }

    pub fn forget_unused_projects(&self) {
        let mut in_use: HashSet<_> =
            self.services.clients.all().iter().map(|it| it.caller().workspace.clone()).collect();
        in_use.extend(self.all().iter().map(|it| it.state.borrow().entry.project.clone()));
        self.services.settings.forget_projects(|root| in_use.contains(&Some(root.to_owned())));
    }

    /// A warning if more than half as many instances of a server are running as the limit allows.
    pub fn instance_count_warning(&self, server: &str) -> Option<Error> {
        let limit = self.services.settings.current().limits.instances_per_server;
        let mut instances = self.instances.lock().get(server).cloned().unwrap_or_default();
        instances.retain(|instance| is_shared(instance) && instance.state.borrow().is_active());
        let unattended = instances.iter().filter(|instance| self.is_unattended(instance)).count();
        (unattended > limit / 2).then(|| {
            ErrorKind::Config
                .error(format!(
                    "server {server:?} has {} instances, {unattended} of them with no client",
                    instances.len()
                ))
                .hint(format!(
                    "Each project, account or value of a variable gets its own. Past {limit} \
                     (limits.instancesPerServer) the longest unused one stops, and \"idleTimeout\" \
                     stops them sooner. See: swb status"
                ))
        })
    }

    fn is_unattended(&self, instance: &Instance) -> bool {
        let state = instance.state.borrow();
        is_idle(&state)
            && state.session().is_none_or(|session| !session.is_watched())
            && !state.stats.has_user(|id| self.services.clients.get(id).is_some())
    }
}

/// Codex does not say when a thread has ended, so each host keeps the instances of its `limit`
/// latest threads. Sub-agents go first, and one that has a call running stays.
fn evict_threads(instances: &[Arc<Instance>], limit: usize) {
    let mut by_host: HashMap<_, Vec<_>> = HashMap::new();
    let is_counted = |owner: &Owner| owner.thread().is_some_and(|thread| !thread.is_followed);
    for instance in instances.iter().filter(|it| is_counted(&it.owner) && !it.is_retired()) {
        by_host.entry(instance.owner.client()).or_default().push(instance);
    }
    for mut threads in by_host.into_values() {
        let excess = threads.len().saturating_sub(limit);
        // The newest has only just been made, for a call that has yet to lease it.
        threads.pop();
        threads.retain(|instance| is_idle(&instance.state.borrow()));
        threads.sort_by_key(|instance| {
            let is_main = instance.owner.thread().is_some_and(|thread| !thread.is_sub_agent);
            (is_main, instance.state.borrow().last_used)
        });
        threads.iter().take(excess).for_each(|instance| instance.retire(LONGEST_UNUSED));
    }
}

fn is_idle(state: &State) -> bool {
    state.leases == 0 && !state.wanted && !matches!(state.phase, Phase::Starting)
}

/// Only shared instances count. The others end with their client, their call or their session.
fn is_shared(instance: &Arc<Instance>) -> bool {
    matches!(instance.owner, Owner::User | Owner::Workspace(_)) && !instance.is_retired()
}
