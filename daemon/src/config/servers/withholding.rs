//! Codex and Gemini CLI keep variables from the programs that they start, our bridge included,
//! unless the program's entry forwards them. This module finds the entry that lacks one.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use swb_protocol::Error;

use super::bridge_command::BridgeCommand;
use super::imports::entries_of;
use crate::blocking;
use crate::config::files::disk::read_text;
use crate::config::files::document::{Document, Format};
use crate::config::{Caller, Limits, invalid};
use crate::editors::{self, Editor, UserFolders};

/// A host that withholds variables.
pub struct Withholding {
    editor: &'static Editor,
    /// Read once, as hosts read their files once too. Until then, none is known.
    bridges: OnceLock<Vec<BridgeEntry>>,
}

/// An entry of the host's that runs `swb mcp`.
#[derive(Clone)]
pub struct BridgeEntry {
    name: String,
    file: PathBuf,
    /// With none, it offers all.
    servers: Vec<String>,
    forwarded: Vec<String>,
}

impl Withholding {
    /// By the name that a host gives in `clientInfo`.
    pub fn of_host(name: &str) -> Option<Arc<Self>> {
        let has_that_name =
            |it: &&Editor| it.withholding.as_ref().is_some_and(|it| it.client_name == name);
        let editor = editors::ALL.into_iter().find(has_that_name)?;
        Some(Arc::new(Self { editor, bridges: OnceLock::new() }))
    }

    pub fn through(editor: &'static Editor, bridge: BridgeEntry) -> Arc<Self> {
        Arc::new(Self { editor, bridges: OnceLock::from(vec![bridge]) })
    }

    /// Reads the host's bridge entries, if that has not been done.
    pub async fn load(self: &Arc<Self>, caller: &Arc<Caller>) {
        if self.bridges.get().is_none() {
            let bridges = BridgeEntry::load(self.editor, Arc::clone(caller)).await;
            self.bridges.get_or_init(|| bridges);
        }
    }

    /// The error to give, if the host would keep `variable` from the bridge that offers `server`.
    /// One that is forwarded and still absent is really unset.
    pub fn fault(&self, variable: &str, server: &str) -> Option<Error> {
        let manner = self.editor.withholding.as_ref().filter(|it| (it.withholds)(variable))?;
        let bridges = self.bridges.get().map(Vec::as_slice).unwrap_or_default();
        let mut offering = bridges.iter().filter(|bridge| bridge.offers(server));
        if offering.clone().any(|bridge| bridge.forwarded.iter().any(|name| name == variable)) {
            return None;
        }
        let entry = match offering.next() {
            Some(BridgeEntry { name, file, .. }) => {
                format!("the entry {name:?} of {}", file.display())
            }
            None => "the entry that runs `swb mcp`".to_owned(),
        };
        let change = (manner.remedy)(variable);
        let editor = self.editor.name;
        let message =
            format!("server {server:?} needs the variable {variable}, which {editor} withholds");
        Some(invalid(message).hint(format!(
            "In {entry}, {change}, and restart {editor}. Or add {variable}=... to the .env beside \
             Switchboard's config, with no value if it is not needed."
        )))
    }
}

impl BridgeEntry {
    /// Those in the user's file and in the caller's project. A file that cannot be read has none.
    pub async fn load(editor: &'static Editor, caller: Arc<Caller>) -> Vec<Self> {
        let subject = format!("the config of {} for {:?}", editor.name, caller.workspace);
        blocking::run(subject, move || Self::all(editor, &caller)).await.unwrap_or_default()
    }

    fn all(editor: &'static Editor, caller: &Caller) -> Vec<Self> {
        let limits = Limits::default().for_files();
        let mut files = editor.files(&UserFolders::new(Arc::clone(&caller.env)));
        for workspace in caller.workspace.iter() {
            files.extend(editor.project_files.iter().map(|file| workspace.join(file)));
        }
        files.dedup();
        let mut bridges = Vec::new();
        for file in files {
            let Ok(Some(text)) = read_text(&file, limits.config_bytes) else { continue };
            let Ok(document) = Document::parse(&file, &text, Format::Servers, &limits) else {
                continue;
            };
            let entries = entries_of(editor, &document).into_iter();
            bridges.extend(entries.filter_map(|entry| Self::read(entry.name, &entry.body, &file)));
        }
        bridges
    }

    pub fn offers(&self, server: &str) -> bool {
        self.servers.is_empty() || self.servers.iter().any(|name| name == server)
    }

    fn read(name: String, body: &Value, file: &Path) -> Option<Self> {
        let command = BridgeCommand::of(body).filter(|it| it.is_swb && body["enabled"] != false)?;
        let servers = command.servers.into_iter().map(str::to_owned).collect();
        let by_name = body["env_vars"].as_array().into_iter().flatten();
        let by_name = by_name.filter_map(|item| item.as_str().or(item["name"].as_str()));
        let with_value = body["env"].as_object().into_iter().flat_map(|env| env.keys().cloned());
        let forwarded = by_name.map(str::to_owned).chain(with_value).collect();
        Some(Self { name, file: file.to_owned(), servers, forwarded })
    }
}
