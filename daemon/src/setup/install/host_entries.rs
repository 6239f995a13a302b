//! Which of our servers a host has already from its own config files, so that an extension which
//! offers it the rest offers none twice.

use std::path::PathBuf;

use swb_protocol::ServerStatus;

use super::file::EditorFile;
use crate::config::Settings;
use crate::config::files::outline::Declaration;
use crate::config::servers::bridge_command::BridgeCommand;
use crate::config::servers::imports::entries_of;
use crate::editors::VSCODE;

pub struct HostEntries(Vec<Declaration>);

impl HostEntries {
    /// A file that cannot be read gives the host nothing either, and the host says why.
    pub fn read(settings: &Settings, paths: &[PathBuf]) -> Self {
        let limits = settings.current().limits.for_files();
        let files = paths.iter().filter_map(|path| EditorFile::open(path, limits).ok());
        Self(files.flat_map(|file| entries_of(&VSCODE, &file.document)).collect())
    }

    /// The name of the entry that bridges to `server`, or that is a server of the same name.
    pub fn giving(&self, server: &ServerStatus) -> Option<String> {
        let gives = |entry: &&Declaration| {
            let offers = |command: BridgeCommand| {
                command.offers(&server.name) && (command.is_swb || !command.servers.is_empty())
            };
            entry.name == server.name || BridgeCommand::of(&entry.body).is_some_and(offers)
        };
        self.0.iter().find(gives).map(|entry| entry.name.clone())
    }
}
