//! The instances as `swb status` shows them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{ServerState, ServerStatus};

use super::instance::{Instance, Phase, State};
use super::owner::Owner;
use super::{Client, Registry};
use crate::config::{Caller, Entry, Launch, Remote, RemoteTransport, Scope, Target};
use crate::{blocking, os};

impl Registry {
    /// The servers that `caller` sees, in the config's order, then the instances of any others.
    pub async fn status(&self, caller: &Caller) -> Vec<ServerStatus> {
        let memory = memory_by_tree().await;
        let config = self.services.settings.current();
        let mut others: HashMap<_, _> =
            self.all().into_iter().map(|i| (Arc::as_ptr(&i), i)).collect();
        let mut table = Vec::new();
        for entry in config.servers(caller.workspace.as_deref()) {
            let mut instances = self.of_entry(entry);
            instances.sort_by_key(|instance| matches!(instance.owner, Owner::Session(_)));
            if instances.first().is_none_or(|first| matches!(first.owner, Owner::Session(_))) {
                table.push(not_running(entry, caller));
            }
            let instances =
                instances.iter().filter_map(|instance| others.remove(&Arc::as_ptr(instance)));
            table.extend(instances.map(|instance| row(&instance, &memory)));
        }
        let mut others: Vec<_> = others.values().map(|instance| row(instance, &memory)).collect();
        others.sort_by(|a, b| (&a.name, &a.owner).cmp(&(&b.name, &b.owner)));
        table.extend(others);
        table
    }

    /// One row for each of `entries`: that of the instance which takes the client's calls.
    pub async fn status_for(&self, client: &Client, entries: &[Arc<Entry>]) -> Vec<ServerStatus> {
        let memory = memory_by_tree().await;
        let mut rows = Vec::new();
        for entry in entries {
            self.check_folder(entry, client).await;
            rows.push(match self.instance_for(entry, client) {
                Some(instance) => row(&instance, &memory),
                None => not_running(entry, &client.caller()),
            });
        }
        rows
    }

    pub async fn sessions(&self) -> Vec<ServerStatus> {
        let mut instances = self.all();
        instances.retain(|instance| {
            let state = instance.state.borrow();
            let is_held = matches!(instance.owner, Owner::Session(_)) || state.is_active();
            instance.owner.session_name().is_some() && is_held && state.retired.is_none()
        });
        instances.sort_by_key(|instance| (instance.owner.to_string(), instance.name.clone()));
        rows(&instances).await
    }
}

/// Empty if the system is slow to tell, as it is while a process is stuck on a mount.
async fn memory_by_tree() -> HashMap<u32, u64> {
    let read =
        blocking::run_within(Duration::from_secs(1), "the list of processes", os::memory_by_tree);
    read.await.unwrap_or_default()
}

pub(super) async fn rows(instances: &[Arc<Instance>]) -> Vec<ServerStatus> {
    let memory = memory_by_tree().await;
    instances.iter().map(|instance| row(instance, &memory)).collect()
}

fn row(instance: &Instance, memory: &HashMap<u32, u64>) -> ServerStatus {
    let state = instance.state.borrow();
    let project = instance.own_project(&state);
    let owner = project.map_or_else(|| instance.owner.to_string(), |it| it.display().to_string());
    let scope = match instance.owner {
        _ if project.is_some() => Scope::Workspace.as_str(),
        Owner::Session(_) => "session",
        _ => state.entry.scope.as_str(),
    };
    ServerStatus {
        name: instance.name.to_string(),
        state: shown(&state),
        transport: Some(
            state.session().map_or(transport(&instance.launch), |s| s.transport()).to_owned(),
        ),
        scope: scope.to_owned(),
        owner: Some(owner).filter(|owner| !owner.is_empty()),
        agent: instance.owner.thread().map(|thread| thread.label.clone()),
        source: state.entry.source.clone(),
        protocol: state.session().map(|session| session.revision().to_owned()),
        pid: state.pid,
        uptime_seconds: state.session().map(|_| state.since.elapsed().as_secs()),
        memory_bytes: state.pid.and_then(|pid| memory.get(&pid).copied()),
        clients: state.stats.clients(),
        in_flight: state.leases,
        calls: state.stats.calls,
        restarts: state.stats.restarts,
        sandboxed: matches!(&instance.launch.target, Target::Program(it) if it.sandbox.is_some()),
        last_error: state.stats.last_error.clone(),
    }
}

pub(super) fn shown(state: &State) -> ServerState {
    match &state.phase {
        Phase::Gone => ServerState::Stopped,
        _ if state.retired.is_some() => ServerState::Draining,
        Phase::Ready(session) if session.is_closed() => ServerState::BackingOff,
        _ if state.stats.needs_login && !state.wanted => ServerState::NeedsLogin,
        Phase::Ready(_) if state.stats.unreachable => ServerState::Failed,
        Phase::Ready(_) => ServerState::Ready,
        Phase::Starting => ServerState::Starting,
        Phase::Down { restarting: true, .. } => ServerState::BackingOff,
        _ if state.wanted => ServerState::Starting,
        Phase::Down { .. } => ServerState::Failed,
        Phase::Stopped => ServerState::Stopped,
    }
}

fn not_running(entry: &Entry, caller: &Caller) -> ServerStatus {
    let launch = entry.launch(caller);
    let state = match &launch {
        Ok(_) => ServerState::Stopped,
        Err(_) if entry.disabled => ServerState::Disabled,
        Err(_) if !entry.trusted => ServerState::Untrusted,
        Err(_) => ServerState::Invalid,
    };
    ServerStatus {
        name: entry.name.to_string(),
        state,
        transport: launch.as_deref().ok().map(|launch| transport(launch).to_owned()),
        scope: entry.scope.as_str().to_owned(),
        source: entry.source.clone(),
        sandboxed: entry.sandboxed,
        last_error: launch.err().filter(|_| !entry.disabled).map(|error| error.message),
        ..ServerStatus::default()
    }
}

fn transport(launch: &Launch) -> &'static str {
    match launch.target {
        Target::Remote(Remote { transport: Some(RemoteTransport::Sse), .. }) => "sse",
        Target::Remote(_) => "http",
        _ => "stdio",
    }
}
