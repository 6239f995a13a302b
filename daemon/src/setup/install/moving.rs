//! `--move`: an editor's servers become ours. One leaves the editor only if it can run here.

use swb_protocol::{MovedServer, Problem, Result, Severity};

use super::bridge::is_bridge;
use super::file::{EditorFile, diff_lines, redacted};
use super::job::{Installer, user_config_path};
use super::rules;
use super::state::MovedEntry;
use crate::config::files::document::Document;
use crate::config::files::outline;
use crate::config::files::table::Table;
use crate::config::load::Loader;
use crate::config::policy::trust;
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::imports::{ImportedServer, Importer, Placement, TakenNames};

/// The servers that the config's `imports` bring in.
fn linked(loader: &mut Loader, own: &Document) -> Vec<ImportedServer> {
    let sources = Table::root(own).list("imports").ok().flatten().unwrap_or_default();
    let read = |source: &String| loader.importer().read(source, own.folder(), &mut Vec::new()).ok();
    sources.iter().filter_map(read).flatten().collect()
}

impl Installer<'_> {
    pub(super) fn move_servers(&mut self, files: &mut [EditorFile]) -> Result<()> {
        let mut own = self.open_user_config()?;
        let declared = outline::servers(&own.draft.document).0;
        let mut names: Vec<_> = declared.iter().map(|entry| entry.name.clone()).collect();
        let mut taken_names = TakenNames::of(&declared, &own.draft.document);
        let is_switched_off = |server: &ImportedServer| {
            declared
                .iter()
                .any(|own| own.name == server.declared.name && own.body["disabled"] == true)
        };
        // A server that is linked already keeps its name, which approval rules may depend on.
        let linked = self.settings.with_loader(|loader| linked(loader, &own.draft.document));
        for server in linked.iter().filter(|s| s.skipped.is_none() && !is_switched_off(s)) {
            taken_names.place(server);
        }
        // A link can give a server a second name, and rules that use it would lapse with the link.
        let config = self.settings.current();
        let has_rules = own.draft.document.value.get("approvals").is_some();
        let mut lost_rules_warning = None;
        for (server, objection) in self.candidates() {
            let ImportedServer { declared: entry, document, .. } = &server;
            let file = files.iter_mut().find(|file| file.path() == document.path);
            let settings = file.as_ref().map(|file| &file.document.value);
            let objection =
                objection.or_else(|| rules::why_not_to_move(self.editor, settings?, &entry.name));
            let stays = match (objection, file) {
                (Some(why), _) => Some(why),
                (_, None) => Some(format!("it is in {}; see swb import", document.path.display())),
                _ if is_switched_off(&server) => Some("it is disabled in Switchboard".to_owned()),
                _ if has_rules && config.user.aliases.contains_key(entry.name.as_str()) => Some(
                    "it is a second name for another server, and `approvals` may use it".to_owned(),
                ),
                (None, Some(file)) => {
                    let (Placement::New(name) | Placement::Same { name, .. }) =
                        taken_names.place(&server);
                    if !names.contains(&name) {
                        own.draft.set(&name, &entry.body);
                        own.diff.extend(diff_lines(
                            '+',
                            &user_config_path(&name),
                            &redacted(&entry.body),
                        ));
                        self.state.added.insert(name.clone(), trust::hash(&name, &entry.body));
                        names.push(name.clone());
                    }
                    self.warn(&server, &name);
                    lost_rules_warning.get_or_insert_with(|| {
                        rules::lost_rules_warning(self.editor, &entry.name, &name)
                    });
                    let path = &entry.path;
                    let moved = &mut self.state.of(self.editor, file.path()).moved;
                    moved.retain(|earlier| earlier.path != *path);
                    if let Some(text) = file.remove(path) {
                        moved.push(MovedEntry { path: path.clone(), text, name });
                    }
                    None
                }
            };
            self.plan.servers.push(MovedServer { name: entry.name.clone(), stays });
        }
        self.plan.problems.extend(lost_rules_warning);
        self.save(own)
    }

    /// The editor's servers, each with the reason why it could not run here.
    fn candidates(&self) -> Vec<(ImportedServer, Option<String>)> {
        self.settings.with_loader(|loader| {
            let mut importer = Importer { folders: &self.folders, ..loader.importer() };
            let found = importer.read(self.editor.name(), &self.folders.home, &mut Vec::new());
            // A copy of one project's server would serve every folder.
            let servers = found.unwrap_or_default().into_iter().filter(|s| s.project.is_none());
            let servers =
                servers.filter(|s| s.declared.name != BRIDGE_NAME && !is_bridge(&s.declared.body));
            let judge = |server: ImportedServer| {
                let objection =
                    server.skipped.clone().or_else(|| self.why_it_cannot_run(loader, &server));
                (server, objection)
            };
            servers.map(judge).collect()
        })
    }

    /// Why the server could not run under Switchboard, for this caller.
    fn why_it_cannot_run(
        &self,
        loader: &mut Loader,
        ImportedServer { declared, document, .. }: &ImportedServer,
    ) -> Option<String> {
        let mut problems = Vec::new();
        let entry = loader.entry(&declared.name, &declared.table(document), &mut problems);
        let fault = problems.into_iter().find(|p| p.severity == Severity::Error || entry.is_none());
        let unmet = || entry.filter(|entry| !entry.disabled)?.launch(self.caller).err();
        fault.map(|problem| problem.message).or_else(|| unmet().map(|error| error.message))
    }

    fn warn(&mut self, server: &ImportedServer, name: &str) {
        let theirs = &server.declared.name;
        self.plan.problems.extend(server.warnings(theirs));
        if name != theirs {
            let error = (server.declared.table(&server.document))
                .error("", format_args!("in Switchboard it is {name:?}"))
                .hint("Use that name in commands and in `approvals`.");
            self.plan.problems.push(Problem::new(Severity::Warning, Some(name), error));
        }
    }
}
