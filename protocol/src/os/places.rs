//! Where Switchboard keeps things.
//!
//! The socket and the lock depend on `SWB_HOME` or the home folder alone: some editors strip
//! `XDG_*` from their children, which would otherwise get a second daemon.

use std::io;
use std::path::{Path, PathBuf};

use directories::{BaseDirs, ProjectDirs};
use serde::{Deserialize, Serialize};

use super::unix as os;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Places {
    pub config: PathBuf,
    pub env_file: PathBuf,
    /// The folder of the database, the trust record and the logs.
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
        Ok(Self::new(project.config_dir(), project.data_dir(), &base.home_dir().join(".swb")))
    }

    /// Everything in one folder, as with `SWB_HOME`.
    pub fn within(home: &Path) -> Self {
        let home: PathBuf = home.components().collect();
        Self::new(&home, &home, &home)
    }

    /// Creates the folders, open to their owner alone.
    pub fn create(&self) -> io::Result<()> {
        let parents = [&self.config, &self.database, &self.lock, &self.socket].map(|p| p.parent());
        parents.into_iter().flatten().chain([&*self.logs]).try_for_each(|folder| {
            os::create_private_folder(folder).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot use {}: {error}", folder.display()))
            })
        })
    }

    fn new(config: &Path, data: &Path, run: &Path) -> Self {
        let mut socket = run.join("swb.sock");
        if socket.as_os_str().len() > os::MAX_SOCKET_PATH {
            socket = os::short_socket_folder().join(format!("{:016x}.sock", fnv(run)));
        }
        Self {
            config: config.join("config.json"),
            env_file: config.join(".env"),
            data: data.to_owned(),
            database: data.join("swb.db"),
            logs: data.join("logs"),
            socket,
            lock: run.join("swb.lock"),
        }
    }
}

/// FNV-1a, because every release must find the same socket and std's hasher may change.
fn fnv(path: &Path) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    path.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_home_gets_a_short_socket_of_its_own() {
        let socket = |name: &str| Places::within(&Path::new("/").join(name.repeat(120))).socket;
        assert!(socket("a").as_os_str().len() <= os::MAX_SOCKET_PATH);
        assert_ne!(socket("a"), socket("b"));
        assert_eq!(Places::within(Path::new("/a/")).socket, Path::new("/a/swb.sock"));
    }
}
