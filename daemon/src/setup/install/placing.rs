//! The servers that Switchboard has, and the name that an editor's server gets among them.

use std::path::PathBuf;

use serde_json::Value;

use super::job::Installer;
use crate::config::files::outline;
use crate::config::files::table::Table;
use crate::config::load::Loader;
use crate::config::servers::entry::is_own_bridge;
use crate::config::servers::imports::{Placement, TakenNames, free_name, identities, identity};
use crate::setup::draft::Draft;

#[derive(Default)]
pub struct KnownServers(pub Vec<KnownServer>);

pub struct KnownServer {
    pub name: String,
    pub body: Value,
    /// The keys that lead to it in our own file. One that is only linked has none.
    pub path: Option<Vec<String>>,
    /// The entries that `imports` links to it, by file and name.
    pub links: Vec<(PathBuf, String)>,
    /// Its name in the editor, if this install is sharing it.
    pub shared_as: Option<String>,
}

impl Installer<'_> {
    /// A config that cannot be read has no servers, which stops only an install that must edit it.
    pub(super) fn known_servers(&self) -> KnownServers {
        let Ok(draft) = self.own_draft() else { return KnownServers::default() };
        self.settings.with_loader(|loader| KnownServers::read(loader, &draft))
    }
}

impl KnownServer {
    pub fn new(name: String, body: Value) -> Self {
        Self { name, body, path: None, links: Vec::new(), shared_as: None }
    }

    pub fn is_disabled(&self) -> bool {
        self.body["disabled"] == true || self.body["enabled"] == false
    }
}

impl KnownServers {
    pub fn get(&self, name: &str) -> Option<&KnownServer> {
        self.0.iter().find(|known| known.name == name)
    }

    /// A server that is linked already keeps its name, which approval rules may depend on.
    pub fn linked_to(&self, link: &(PathBuf, String)) -> Option<usize> {
        self.0.iter().position(|known| known.links.contains(link))
    }

    /// The first server that `fits`, with a preference for the one called `name`.
    pub fn find(&self, name: &str, fits: impl Fn(&KnownServer) -> bool) -> Option<usize> {
        let namesake = self.0.iter().position(|known| known.name == name && fits(known));
        namesake.or_else(|| self.0.iter().position(fits))
    }

    /// The server that an editor would reach through the bridge as well, if it kept this one.
    pub fn twin_of(&self, link: &(PathBuf, String), body: &Value) -> Option<&KnownServer> {
        let is_same = |known: &KnownServer| identity(&known.body) == identity(body);
        let same = || self.find(&link.1, is_same);
        self.linked_to(link).or_else(same).map(|index| &self.0[index])
    }

    pub fn free_name(&self, wanted: &str, editor: &str) -> String {
        let is_taken = |name: &str| {
            let is_linked_as = |known: &KnownServer| known.links.iter().any(|link| link.1 == name);
            self.0.iter().any(|known| known.name == name || is_linked_as(known))
        };
        free_name(wanted, editor, is_taken)
    }

    fn read(loader: &mut Loader, draft: &Draft) -> Self {
        let own = &draft.document;
        let declared = outline::servers(own).0;
        let mut taken_names = TakenNames::of(&declared, own);
        let mut known = Self::default();
        for entry in declared {
            if !is_own_bridge(&entry.table(own), Some(own.folder())) {
                let path = Some(entry.path);
                known.0.push(KnownServer { path, ..KnownServer::new(entry.name, entry.body) });
            }
        }
        for source in Table::root(own).list("imports").ok().flatten().unwrap_or_default() {
            let found = loader.importer().read(&source, own.folder(), &mut Vec::new());
            let found = found.unwrap_or_default().servers;
            let beside = identities(&found);
            for server in found {
                let theirs = &server.declared.name;
                if server.skipped.is_some() || server.project.is_some() || known.turns_off(theirs) {
                    continue;
                }
                let (Placement::New(name) | Placement::Same { name, .. }) =
                    taken_names.place(&server, &beside);
                let link = (server.document.path.clone(), theirs.clone());
                match known.0.iter_mut().find(|known| known.name == name) {
                    Some(known) => known.links.push(link),
                    None => known.0.push(KnownServer {
                        links: vec![link],
                        ..KnownServer::new(name, server.declared.body)
                    }),
                }
            }
        }
        known
    }

    /// Whether our own file has a disabled entry of this name.
    pub fn turns_off(&self, name: &str) -> bool {
        self.get(name).is_some_and(|known| known.path.is_some() && known.is_disabled())
    }
}
