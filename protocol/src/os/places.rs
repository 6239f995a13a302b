//! Where Switchboard keeps things.
//!
//! The socket and the lock depend on `SWB_HOME` or the home folder alone: some editors strip
//! `XDG_*` from their children, which would otherwise get a second daemon.
//!
//! A network drive is shared by several machines. There each has a folder of its own for its socket,
//! its lock, its database and its logs, none of which can be shared.

use std::io;
use std::path::{Path, PathBuf};

use directories::{BaseDirs, ProjectDirs};
use serde::{Deserialize, Serialize};

use super::system as os;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Places {
    pub config: PathBuf,
    pub env_file: PathBuf,
    /// The folder of the trust record and the logins. On a local disk it has the database and the logs too.
    pub data: PathBuf,
    pub database: PathBuf,
    pub logs: PathBuf,
    pub socket: PathBuf,
    pub lock: PathBuf,
}

impl Places {
    /// The places that this process's environment points to.
    pub fn from_env() -> io::Result<Self> {
        if let Some(home) = std::env::var_os("SWB_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self::within(&std::path::absolute(home)?));
        }
        let (base, project) = BaseDirs::new()
            .zip(ProjectDirs::from("", "", "swb"))
            .ok_or_else(|| io::Error::other("there is no home folder; set HOME or SWB_HOME"))?;
        let run = base.home_dir().join(".swb");
        Ok(Self::new(project.config_dir(), project.data_local_dir(), &run))
    }

    /// Everything in one folder, as with `SWB_HOME`.
    pub fn within(home: &Path) -> Self {
        let home: PathBuf = home.components().collect();
        Self::new(&home, &home, &home)
    }

    /// Creates the folders, open to their owner alone.
    pub fn create(&self) -> io::Result<()> {
        let files =
            [&*self.config, &self.database, &self.lock].into_iter().chain(self.socket_file());
        files.filter_map(Path::parent).chain([&*self.logs]).try_for_each(|folder| {
            os::create_private_folder(folder).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot use {}: {error}", folder.display()))
            })
        })
    }

    /// The part of `data` that no other machine uses.
    #[doc(hidden)]
    pub fn machine_data(&self) -> &Path {
        self.database.parent().unwrap_or(&self.data)
    }

    /// Whether other machines use `data` too.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        self.machine_data() != self.data
    }

    /// The socket, where that is a file. On Windows it is a named pipe.
    pub fn socket_file(&self) -> Option<&Path> {
        cfg!(unix).then_some(&self.socket)
    }

    fn new(config: &Path, data: &Path, run: &Path) -> Self {
        let own = |folder: &Path| match os::machine_name_if_shared(folder) {
            Some(name) => folder.join("machines").join(name),
            None => folder.to_owned(),
        };
        let own_data = own(data);
        let run = if run == data { own_data.clone() } else { own(run) };
        Self {
            config: config.join("config.json"),
            env_file: config.join(".env"),
            data: data.to_owned(),
            database: own_data.join("swb.db"),
            logs: own_data.join("logs"),
            socket: os::socket_for(&run),
            lock: run.join("swb.lock"),
        }
    }
}

/// FNV-1a, because every release must find the same socket and std's hasher may change.
pub(super) fn fnv(bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}
