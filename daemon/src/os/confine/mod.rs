//! Starting a program inside bubblewrap, with a way out to the daemon's proxy.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::system::{Handover, enter_if_asked};

/// The sandbox's network is its own, so the port is always free.
pub const PROXY_ADDRESS: &str = "127.0.0.1:3128";

/// What is to run in the sandbox.
#[derive(Serialize, Deserialize)]
pub struct Inside {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}
