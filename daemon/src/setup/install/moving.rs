//! `--move`: an editor's servers become ours. One leaves the editor only if it can run here.

use swb_protocol::{MovedServer, Problem, Result, Severity};

use super::bridge::is_bridge;
use super::file::{EditorFile, hidden, lines};
use super::state::Moved;
use super::{Job, rules};
use crate::config::Entry;
use crate::config::files::document::Document;
use crate::config::files::table::Table;
use crate::config::files::{outline, sources};
use crate::config::load::Loader;
use crate::config::policy::trust;
use crate::config::servers::imports::{self, Catalog, Found, Placement};
use crate::setup::edit::Draft;

/// Our own config file, open for changes.
pub struct Own {
    pub draft: Draft,
    pub diff: Vec<String>,
    before: Option<String>,
}

/// The servers that the config's `imports` bring in.
fn linked(loader: &mut Loader, own: &Document) -> Vec<Found> {
    let sources = Table::root(own).list("imports").ok().flatten().unwrap_or_default();
    let read = |source: &String| imports::read(loader, source, own.folder(), &mut Vec::new()).ok();
    sources.iter().filter_map(read).flatten().collect()
}

impl Job<'_> {
    pub(super) fn move_servers(&mut self, files: &mut [EditorFile]) -> Result<()> {
        let mut own = self.own()?;
        let declared = outline::servers(&own.draft.document).0;
        let mut names: Vec<_> = declared.iter().map(|entry| entry.name.clone()).collect();
        let mut catalog = Catalog::of(&declared, &own.draft.document);
        let is_switched_off = |server: &Found| {
            declared
                .iter()
                .any(|own| own.name == server.declared.name && own.body["disabled"] == true)
        };
        // A server that is linked already keeps its name, which approval rules may depend on.
        let linked = self.settings.inspect(|loader| linked(loader, &own.draft.document));
        for server in linked.iter().filter(|s| s.skipped.is_none() && !is_switched_off(s)) {
            catalog.place(server);
        }
        // A link can give a server a second name, and rules that use it would lapse with the link.
        let (config, has_rules) =
            (self.settings.current(), own.draft.document.value.get("approvals").is_some());
        let mut lapse = None;
        for (server, objection) in self.candidates() {
            let Found { declared: entry, document, .. } = &server;
            let file = files.iter_mut().find(|file| file.path() == document.path);
            let settings = file.as_ref().map(|file| &file.document.value);
            let objection =
                objection.or_else(|| rules::against_moving(self.app, settings?, &entry.name));
            let stays = match (objection, file) {
                (Some(why), _) => Some(why),
                (_, None) => Some(format!("it is in {}; see swb import", document.path.display())),
                _ if is_switched_off(&server) => Some("it is disabled in Switchboard".to_owned()),
                _ if has_rules && config.user.aliases.contains_key(entry.name.as_str()) => Some(
                    "it is a second name for another server, and `approvals` may use it".to_owned(),
                ),
                (None, Some(file)) => {
                    let (Placement::New(name) | Placement::Same { name, .. }) =
                        catalog.place(&server);
                    if !names.contains(&name) {
                        own.draft.set(&name, &entry.body);
                        own.diff.extend(lines('+', &own_path(&name), &hidden(&entry.body)));
                        self.record.added.insert(name.clone(), trust::hash(&name, &entry.body));
                        names.push(name.clone());
                    }
                    self.warn(&server, &name);
                    lapse.get_or_insert_with(|| rules::lapse(self.app, &entry.name, &name));
                    let (path, moved) =
                        (&entry.path, &mut self.record.of(self.app, file.path()).moved);
                    moved.retain(|earlier| earlier.path != *path);
                    moved.extend(file.remove(path).map(|text| Moved {
                        path: path.clone(),
                        text,
                        name,
                    }));
                    None
                }
            };
            self.plan.servers.push(MovedServer { name: entry.name.clone(), stays });
        }
        self.plan.problems.extend(lapse);
        self.save(own)
    }

    pub(super) fn own(&self) -> Result<Own> {
        let limit = self.settings.current().limits.for_own_file().config_bytes;
        let before = sources::read_text(&self.settings.places.config, limit)?;
        Ok(Own { draft: self.settings.draft()?, diff: Vec::new(), before })
    }

    pub(super) fn save(&mut self, Own { draft, diff, before }: Own) -> Result<()> {
        if !diff.is_empty() {
            self.plan.write(&self.settings.places.config, before, Some(draft.text()?), diff);
        }
        Ok(())
    }

    /// The editor's servers, each with the reason why it could not run here.
    fn candidates(&self) -> Vec<(Found, Option<String>)> {
        self.settings.inspect(|loader| {
            let (places, limits, dotenv) = (loader.places, loader.limits, loader.dotenv.clone());
            let sources = &mut *loader.sources;
            let loader = &mut Loader { places, machine: &self.machine, sources, limits, dotenv };
            let found = imports::read(loader, self.app.name(), &self.machine.home, &mut Vec::new());
            // A copy of one project's server would serve every folder.
            let servers = found.unwrap_or_default().into_iter().filter(|s| s.project.is_none());
            let servers = servers
                .filter(|s| s.declared.name != super::BRIDGE && !is_bridge(&s.declared.body));
            let judge = |server: Found| {
                let objection = server.skipped.clone().or_else(|| self.fault(loader, &server));
                (server, objection)
            };
            servers.map(judge).collect()
        })
    }

    fn fault(
        &self,
        loader: &mut Loader,
        Found { declared, document, .. }: &Found,
    ) -> Option<String> {
        let mut problems = Vec::new();
        let mut context = loader.context(document, None, &mut problems);
        let entry = Entry::read(&declared.name, &declared.table(document), true, &mut context);
        let fault = problems.into_iter().find(|p| p.severity == Severity::Error || entry.is_none());
        let unmet = || entry.filter(|entry| !entry.disabled)?.launch(self.caller).err();
        fault.map(|problem| problem.message).or_else(|| unmet().map(|error| error.message))
    }

    fn warn(&mut self, server: &Found, name: &str) {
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

pub fn own_path(name: &str) -> [String; 2] {
    ["mcpServers".to_owned(), name.to_owned()]
}
