//! The first half of `--share`: an editor's servers are copied into our config. One is taken only
//! if it can run here as it did there, under the same rules.

use std::path::Path;

use serde_json::Value;
use swb_protocol::{Problem, Result, Severity, sharing_in_words, swb_command};

use super::bridge;
use super::check::Place;
use super::file::EditorFile;
use super::job::{Installer, UserConfigEdit, user_config_path};
use super::launch;
use super::placing::{KnownServer, KnownServers};
use super::rules::Rules;
use super::state::MovedEntry;
use crate::config::files::document::Document;
use crate::config::files::table::Table;
use crate::config::policy::trust;
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::bridge_command::is_bridge;
use crate::config::servers::imports::{ImportedServer, may_have_login};
use crate::config::servers::{command, mcp_remote};
use crate::config::{Caller, Entry, Scope};

/// What an editor's server is to be here.
struct Arrival {
    name: String,
    body: Value,
    entry: Entry,
    /// Its place among the known servers, if it is one of them.
    twin: Option<usize>,
}

impl Installer<'_> {
    /// Copies the servers into our config and records them.
    pub(super) fn take_servers(
        &mut self,
        files: &[EditorFile],
        known: &mut KnownServers,
        rules: &Rules,
    ) -> Result<()> {
        let mut own = self.open_user_config()?;
        let servers = self.servers_in(self.editor.name);
        self.plan.problems.extend(servers.iter().filter_map(needless_proxy));
        let (of_user, of_projects): (Vec<_>, Vec<_>) =
            servers.into_iter().partition(|it| it.project.is_none());
        for server in of_user {
            let theirs = &server.declared.name;
            let source = &server.document.path;
            let outcome = match files.iter().find(|file| file.path() == source) {
                Some(file) if self.state.shares(file, &server.declared.path) => continue,
                Some(file) => self
                    .judge(&server, file, known, rules, &own.draft.document)
                    .map(|arrival| (arrival, file)),
                None => Err(format!("it is in {}; see swb import", source.display())),
            };
            let mut report = self.report_on(theirs, None);
            match outcome {
                Ok((arrival, file)) => {
                    let name = arrival.name.clone();
                    report.runs = Some(describe_sharing(&arrival));
                    self.plan.problems.extend(renaming_warning(&server, &name));
                    if !arrival.entry.disabled {
                        self.plan.to_check.push((place_of(&server), arrival.entry.clone()));
                    }
                    let index = self.declare(arrival, known, &mut own);
                    let path = server.declared.path.clone();
                    let text = file.original(&path);
                    known.0[index].shared_as = Some(theirs.clone());
                    let moved = &mut self.state.of(self.editor, file.path()).moved;
                    moved.retain(|earlier| earlier.path != path);
                    moved.push(MovedEntry { path, text, name, shared: true, kept: None });
                }
                Err(why) => report.stays = Some(why),
            }
            self.plan.servers.push(report);
        }
        self.take_projects(of_projects, &files[0], rules, &mut own)?;
        self.save(own)
    }

    /// The servers of a program or a file, apart from our bridges.
    pub(super) fn servers_in(&self, source: &str) -> Vec<ImportedServer> {
        let source = self.with_importer(|it| it.read(source, &self.folders.home, &mut Vec::new()));
        let mut servers = source.unwrap_or_default().servers;
        servers.retain(|s| s.declared.name != BRIDGE_NAME && !is_bridge(&s.declared.body));
        servers
    }

    /// The error is why a server cannot leave the editor, wherever it would go.
    pub(super) fn may_leave(&self, server: &ImportedServer, rules: &Rules) -> Result<(), String> {
        let body = &server.declared.body;
        let obstacles = [
            (server.is_layered, "several of the editor's files set parts of it; see swb import"),
            (
                body.get("sandbox").is_some(),
                "the editor runs it in a sandbox; to run it in ours, use swb import",
            ),
            (body["disabled"] == true, "it is switched off in the editor, so it cannot be checked"),
        ];
        let why = rules
            .why_not_to_share(&server.subject())
            .or_else(|| server.skipped.clone())
            .or_else(|| obstacles.into_iter().find(|it| it.0).map(|it| it.1.to_owned()))
            .or_else(|| self.failures.get(&place_of(server)).cloned());
        why.map_or(Ok(()), Err)
    }

    /// The error is why the server stays in the editor.
    fn judge(
        &self,
        server: &ImportedServer,
        file: &EditorFile,
        known: &KnownServers,
        rules: &Rules,
        own: &Document,
    ) -> Result<Arrival, String> {
        let theirs = &server.declared.name;
        self.may_leave(server, rules)?;
        if known.turns_off(theirs) {
            return Err("it is disabled in Switchboard".to_owned());
        }
        // A link can give a server a second name, and rules that use it would lapse with the link.
        if own.value.get("approvals").is_some()
            && self.settings.current().user.aliases.contains_key(theirs.as_str())
        {
            return Err("it is a second name for another server, and `approvals` may use it".into());
        }
        let wanted = launch::settle(self.editor.reading(file.path()), &server.declared.body);
        let (name, body, twin) = self.place(server, wanted, known);
        if self.state.is_taken_for_a_project(&name, self.editor) {
            return Err(
                "another editor shares a project's server of that name, which would hide it".into(),
            );
        }
        if let Some(other) = bridge::lasting_route_to(&name, self.editor, file, rules) {
            return Err(other);
        }
        let entry = self.runnable(None, &name, &body, own)?;
        Ok(Arrival { name, body, entry, twin })
    }

    /// The name and the entry that the server gets, and which known server that is.
    fn place(
        &self,
        server: &ImportedServer,
        wanted: Value,
        known: &KnownServers,
    ) -> (String, Value, Option<usize>) {
        let theirs = &server.declared.name;
        let bare = launch::without_editor_limits(&wanted);
        let fits = |ours: &KnownServer| {
            // Two entries of one editor were two servers, each with its own state.
            let is_free = ours.shared_as.as_ref().is_none_or(|other| other == theirs);
            let is_same_account = ours.name == *theirs || !may_have_login(&wanted);
            launch::is_same_server(&ours.body, &wanted)
                && is_same_account
                && is_free
                && !launch::runs_elsewhere(&ours.body, &wanted)
        };
        // The editor gave each of its sessions a server of its own, and so do we.
        let private = |mut body: Value| {
            if body.get("scope").is_none() {
                body["scope"] = Scope::Host.as_str().into();
            }
            body
        };
        let link = (server.document.path.clone(), theirs.clone());
        let linked = known.linked_to(&link).filter(|index| fits(&known.0[*index]));
        let Some(index) = linked.or_else(|| known.find(theirs, fits)) else {
            // Its own link ends when it leaves the editor, so that name is free.
            let own_link =
                known.0.iter().position(|k| k.path.is_none() && k.links == [link.clone()]);
            let (name, body, twin) = match (own_link, self.outdated_copy(server, known)) {
                (Some(index), _) => (known.0[index].name.clone(), wanted, Some(index)),
                (None, Some(index)) => (known.0[index].name.clone(), bare, Some(index)),
                (None, None) => (known.free_name(theirs, self.editor.name), bare, None),
            };
            return (name, private(body), twin);
        };
        let twin = &known.0[index];
        let mut body = twin.body.clone();
        for (key, value) in launch::missing_keys(&twin.body, &wanted) {
            body[key] = value;
        }
        if twin.path.is_none()
            && let Some(cwd) = wanted.get("cwd")
        {
            body["cwd"] = cwd.clone();
        }
        // An entry that the user wrote here is shared because they asked for that.
        (twin.name.clone(), if twin.path.is_none() { private(body) } else { body }, Some(index))
    }

    /// Our copy of what the editor had at this place before, if nobody else has used or edited it.
    fn outdated_copy(&self, server: &ImportedServer, known: &KnownServers) -> Option<usize> {
        let moved = &self.state.files.get(&server.document.path)?.moved;
        let name = &moved.iter().find(|it| it.shared && it.path == server.declared.path)?.name;
        let index = known.0.iter().position(|ours| ours.name == *name)?;
        let is_as_added =
            self.state.added.get(name) == Some(&trust::hash(name, &known.0[index].body));
        (is_as_added && self.state.users_of(name).count() == 1).then_some(index)
    }

    /// The error is why the entry could not run from our file, for this caller.
    pub(super) fn runnable(
        &self,
        project: Option<&Path>,
        name: &str,
        body: &Value,
        own: &Document,
    ) -> Result<Entry, String> {
        let table = Table::at(own, Vec::new(), body).about("server", name);
        let mut problems = Vec::new();
        let entry = self
            .settings
            .with_loader(|loader| loader.entry_for(project, name, &table, &mut problems));
        let fault = problems.into_iter().find(|p| p.severity == Severity::Error || entry.is_none());
        let entry = match (fault, entry) {
            (None, Some(entry)) => entry,
            (fault, _) => return Err(fault.map(|problem| problem.message).unwrap_or_default()),
        };
        if !entry.disabled {
            let workspace = project.map(Path::to_owned).or(self.caller.workspace.clone());
            entry
                .launch(&Caller { workspace, ..self.caller.clone() })
                .map_err(|error| error.message)?;
        }
        Ok(entry)
    }

    /// Puts the server in our file, and returns its place among the known ones.
    fn declare(
        &mut self,
        Arrival { name, body, twin, .. }: Arrival,
        known: &mut KnownServers,
        own: &mut UserConfigEdit,
    ) -> usize {
        let index = twin.unwrap_or_else(|| {
            known.0.push(KnownServer::new(name.clone(), Value::Null));
            known.0.len() - 1
        });
        let ours = &mut known.0[index];
        let is_as_added = self.state.added.get(&name) == Some(&trust::hash(&name, &ours.body));
        if is_as_added || ours.path.is_none() {
            self.state.added.insert(name.clone(), trust::hash(&name, &body));
        }
        match ours.path.as_ref().filter(|_| launch::is_same_server(&ours.body, &body)) {
            Some(path) => {
                for (key, value) in launch::missing_keys(&ours.body, &body) {
                    own.set_key(path, &key, &value);
                    if !is_as_added {
                        self.state.amended.entry(name.clone()).or_default().insert(key, value);
                    }
                }
            }
            None => {
                own.add(&name, &body);
                ours.path = Some(user_config_path(&name).into());
            }
        }
        ours.body = body;
        index
    }
}

pub fn place_of(server: &ImportedServer) -> Place {
    (server.document.path.clone(), server.declared.path.clone())
}

fn needless_proxy(ImportedServer { declared, document, .. }: &ImportedServer) -> Option<Problem> {
    let words = command::words(&declared.table(document));
    let offer = mcp_remote::native_entry(&declared.name, words.iter().map(String::as_str))?;
    Some(Problem::new(Severity::Warning, Some(&declared.name), offer))
}

fn renaming_warning(server: &ImportedServer, name: &str) -> Option<Problem> {
    let table = server.declared.table(&server.document);
    let error = table.error("", format_args!("in Switchboard it is {name:?}"));
    let error = error.hint("Use that name in commands and in `approvals`.");
    (name != server.declared.name).then(|| Problem::new(Severity::Warning, Some(name), error))
}

fn describe_sharing(Arrival { entry, name, .. }: &Arrival) -> String {
    let (other, why) = match entry.scope {
        Scope::Host => (Scope::User, "to share one"),
        _ => (Scope::Host, "Switchboard has it already; for one each"),
    };
    let words = sharing_in_words(entry.scope.as_str());
    let command = swb_command("scope", &[name, other.as_str()]);
    format!("{words} ({why}: {command})")
}
