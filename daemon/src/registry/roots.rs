//! Binds instances to roots as their servers ask, and follows a host whose roots change.

use std::path::Path;
use std::sync::Arc;

use swb_protocol::{Json, Problem, Severity};

use super::instance::{Instance, State};
use super::owner::Owner;
use super::{Client, Registry};
use crate::clients::project::{Binding, Project, Roots};
use crate::config::Scope;
use crate::upstream::AskedOf;

impl Registry {
    /// Answers a server's request for roots. The first answer binds the instance.
    pub(super) fn bind(
        &self,
        instance: &Instance,
        asked_of: AskedOf,
        has_own_folder: bool,
    ) -> Json {
        // A host's agents have its id, and may have other projects.
        let of_client = |id| {
            let state = instance.state.borrow();
            match &state.first_call {
                Some((_, project)) => Some(project.clone()),
                None if state.started_by == Some(id) => None,
                None => self.services.clients.get(id).map(|client| client.project()),
            }
        };
        let project = match asked_of {
            AskedOf::Client(id) => of_client(id),
            AskedOf::Nobody => None,
            AskedOf::Several => Some(Project::Outside(None)),
        };
        let mut answer = Json::default();
        instance.state.send_modify(|state| {
            let project = project.as_ref().unwrap_or(&state.project);
            let first = instance.binding_for(project, has_own_folder);
            answer = state.binding.get_or_insert(first).roots.to_json();
        });
        answer
    }

    /// Moves a client to the project that its roots name now. The servers that are its alone are
    /// told; those that it shares stay with the others. Returns whether any server was told.
    pub fn move_client(self: &Arc<Self>, client: &Client, project: Project) -> bool {
        let before = client.project();
        if before == project {
            return false;
        }
        client.set_project(project.clone());

        let mut told = false;
        for instance in self.all().iter().filter(|instance| !instance.is_retired()) {
            let state = instance.state.borrow();
            let is_own = instance.owner.client() == Some(client.id);
            let is_an_agents =
                state.caller.host_folder.as_ref().is_some_and(|it| Some(it) != client.cwd.as_ref());
            if is_an_agents || !is_own && state.started_by != Some(client.id) {
                continue;
            }
            let is_unused = state.stats.calls == 0 && state.leases == 0;
            let stays = before.workspace() == project.workspace();
            let binding = state.binding.as_ref();
            let wanted = binding.map(|old| instance.binding_for(&project, old.has_own_folder));
            let is_taken = |other: &Arc<Instance>| {
                !Arc::ptr_eq(other, instance)
                    && other.state.borrow().roots() == wanted.as_ref().map(|it| &it.roots)
            };
            let is_split = instance.splits_by_roots(&state) && wanted.is_some();
            let is_shared = state.stats.has_user(|id| id != client.id) || !is_unused && !stays;
            let is_left = !stays && matches!(instance.owner, Owner::Workspace(_))
                || is_split && (is_shared || self.siblings(instance).iter().any(is_taken));
            drop(state);
            if !is_left {
                told |= instance.rebind(project.clone(), wanted);
            } else if is_unused {
                instance.retire("was stopped, since the host that started it has another project");
            }
        }
        told
    }

    /// The live instances that differ from this one in their roots at most, itself among them.
    fn siblings(&self, instance: &Instance) -> Vec<Arc<Instance>> {
        let mut all = self.instances.lock().get(&instance.name).cloned().unwrap_or_default();
        all.retain(|other| other.runs(&instance.launch, &instance.owner));
        all
    }
}

impl Instance {
    /// Whether callers with other roots get an instance of their own.
    pub fn splits_by_roots(&self, state: &State) -> bool {
        match self.owner {
            Owner::User => state.entry.written_scope != Some(Scope::User),
            Owner::Workspace(_) => true,
            Owner::Host(_) | Owner::Client(_) | Owner::Call(_) | Owner::Session(_) => false,
        }
    }

    /// The project that it is kept apart for by its roots, if any.
    pub fn own_project<'a>(&self, state: &'a State) -> Option<&'a Path> {
        state.roots()?.first_folder().filter(|_| self.splits_by_roots(state))
    }

    /// Whether its server would have been given the same roots for this project.
    pub fn serves(&self, project: &Project) -> bool {
        let state = self.state.borrow();
        !self.splits_by_roots(&state) || self.other_roots(&state, project).is_none()
    }

    pub fn binding_for(&self, project: &Project, has_own_folder: bool) -> Binding {
        project.binding(has_own_folder, self.owner != Owner::User)
    }

    /// The warning for a caller that shares this instance with another project.
    pub fn foreign_roots_warning(&self, project: &Project) -> Option<Problem> {
        let state = self.state.borrow();
        let own = self.other_roots(&state, project).filter(|_| self.owner == Owner::User)?;
        let own = own.first_folder()?.display();
        let given = state.roots()?.first_folder();
        let given = given.map_or("no project".into(), |folder| folder.display().to_string());
        Some(Problem {
            severity: Severity::Warning,
            server: Some(self.name.to_string()),
            message: format!(
                "server {:?} is shared by all, and works in {given}, not in {own}",
                self.name
            ),
            hint: Some(
                "Remove \"scope\": \"user\" from its entry, to get one for each project.".into(),
            ),
        })
    }

    /// This project's roots, if the instance is bound to others.
    fn other_roots(&self, state: &State, project: &Project) -> Option<Roots> {
        let bound = state.binding.as_ref()?;
        Some(self.binding_for(project, bound.has_own_folder).roots)
            .filter(|own| *own != bound.roots)
    }

    /// Returns whether the server was told that its roots have changed.
    fn rebind(&self, project: Project, binding: Option<Binding>) -> bool {
        self.state.send_if_modified(|state| {
            let changed = state.roots() != binding.as_ref().map(|new| &new.roots);
            state.project = project;
            state.binding = binding;
            changed && state.session().inspect(|session| session.announce_roots()).is_some()
        })
    }
}
