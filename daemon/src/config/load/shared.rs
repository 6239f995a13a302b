//! An editor's rules on the servers that `swb install --share` took from it. They go on holding for
//! those who reach such a server in other ways, and follow the user's edits in the editor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use swb_protocol::{Problem, Result, Severity};

use super::Loader;
use crate::config::files::document::{Document, Format};
use crate::config::files::sources::Sources;
use crate::config::files::table::Table;
use crate::config::servers::bridge_command::is_bridge_to;
use crate::config::servers::imports::{EditorRules, Importer, Subject};
use crate::config::servers::restriction::{Followed, FollowedServer, Limit};
use crate::config::servers::tool_rules::ToolRules;
use crate::config::{Entry, INSTALLS_FILE};
use crate::editors::Editor;

/// The parts of `installs.json` that say who shares what.
#[derive(Default, Deserialize)]
struct Installs {
    files: BTreeMap<PathBuf, InstalledFile>,
}

#[derive(Deserialize)]
struct InstalledFile {
    editor: String,
    moved: Vec<Moved>,
}

#[derive(Deserialize)]
struct Moved {
    path: Vec<String>,
    /// `None` for a server of ours that the editor was given.
    text: Option<String>,
    name: String,
}

impl Loader<'_> {
    /// `linked` are the editors of `imports`, whose rules hold for every client.
    pub(super) fn shared_servers(
        &mut self,
        linked: &[Followed],
        problems: &mut Vec<Problem>,
    ) -> Vec<Followed> {
        let limits = self.limits.for_files();
        let record =
            self.sources.read(&self.places.data.join(INSTALLS_FILE), Format::Servers, &limits);
        let installs = record.document.and_then(|it| Installs::deserialize(&it.value).ok());
        let mut all = Vec::new();
        for (path, InstalledFile { editor, mut moved }) in installs.unwrap_or_default().files {
            moved.retain(|it| it.text.is_some());
            let Some(editor) = Editor::named(&editor) else { continue };
            let (document, rules) = match self.read_editor(editor, &path, problems) {
                Ok(Some(read)) => read,
                Ok(None) => continue,
                Err(late) => {
                    problems.push(Problem::new(Severity::Error, None, late));
                    (None, EditorRules::unknown(editor, &path))
                }
            };
            let servers = match document {
                Some(document) => {
                    let editor = editor.reading(&path);
                    moved.iter().filter_map(|it| followed(editor, &document, it)).collect()
                }
                None => moved.iter().map(|it| it.under(vec![Limit::unreadable(&path)])).collect(),
            };
            let spares_sharing_hosts = linked.iter().all(|it| it.rules.editor != editor);
            all.push(Followed { rules, servers, spares_sharing_hosts, are_shared: true });
        }
        all
    }

    /// An editor's file, if that can be read, and the editor's rules. `None` if the file has gone.
    fn read_editor(
        &mut self,
        editor: &'static Editor,
        path: &Path,
        problems: &mut Vec<Problem>,
    ) -> Result<Option<(Option<Arc<Document>>, EditorRules)>> {
        let (places, folders) = (self.places.clone(), self.folders.clone());
        let (file, limits) = (path.to_owned(), self.limits.for_files());
        let read = move |sources: &mut Sources| {
            let reading = sources.read(&file, Format::Servers, &limits);
            if reading.document.is_none() && reading.error.is_none() {
                return None;
            }
            // The install may have been run with other variables than the daemon has.
            let usual = editor.files(&folders);
            let files = if usual.contains(&file) { usual } else { vec![file] };
            let mut importer = Importer { places: &places, folders: &folders, sources, limits };
            Some((reading.document, importer.editor_rules(editor, &files, &mut Vec::new())))
        };
        self.sources.read_apart(&format!("the editor's file {}", path.display()), problems, read)
    }
}

/// `None` if the editor no longer has an entry for the server.
fn followed(editor: &Editor, document: &Document, moved: &Moved) -> Option<FollowedServer> {
    let entry = moved.path.iter().try_fold(&document.value, |value, key| value.get(key));
    let entry = entry.filter(|entry| is_bridge_to(&moved.name, entry))?;
    let body = Value::from(editor.translate(entry).ok()?.body);
    let table = Table::at(document, moved.path.clone(), &body);
    let tools = ToolRules::read(&table, Entry::KEYS).ok().filter(|rules| !rules.is_empty());
    let mut entry_limits = Vec::from_iter(tools.map(|rules| Limit::Tools(Arc::new(rules))));
    if body["disabled"] == true {
        entry_limits.push(Limit::Off(format!("its entry in {}", document.path.display())));
    }
    Some(moved.under(entry_limits))
}

impl Moved {
    fn under(&self, entry_limits: Vec<Limit>) -> FollowedServer {
        let project = match self.path.as_slice() {
            [_, project, _, _] => Some(Path::new(project).to_owned()),
            _ => None,
        };
        let name = self.path.last().cloned().unwrap_or_default();
        let subject = Subject { name, entry: Value::Null, is_in_project_file: false };
        FollowedServer { name: self.name.as_str().into(), subject, project, entry_limits }
    }
}
