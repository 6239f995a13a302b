//! The OS keyring, through the system's own program: `secret-tool`, or `security` on macOS.
//!
//! A linked D-Bus client would cost every daemon memory for something that is done once an hour.
//! Secrets travel on pipes, never as arguments.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::blocking;
use crate::config::Env;

const MACOS: bool = cfg!(target_os = "macos");
const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";
/// Long enough to type the password of a locked keyring.
const TIMEOUT: Duration = Duration::from_secs(45);

pub struct Keyring {
    /// With `SWB_HOME`, everything stays in that folder.
    wanted: bool,
    /// The latest environment that names a session bus. The daemon's own may not.
    env: Mutex<Arc<Env>>,
}

impl Keyring {
    pub fn new(env: &Arc<Env>) -> Self {
        let wanted = env.get("SWB_HOME").is_none_or(String::is_empty);
        Self { wanted, env: Mutex::new(Arc::clone(env)) }
    }

    /// Takes over a client's environment if it names another D-Bus session bus.
    pub fn note_session_bus(&self, env: &Env) {
        let mut known = self.env.lock();
        if env.contains_key(BUS) && env.get(BUS) != known.get(BUS) {
            *known = Arc::new(env.clone());
        }
    }

    pub async fn get(&self, item: &str) -> Option<Vec<u8>> {
        let args: &[&str] = match MACOS {
            true => &["find-generic-password", "-s", "swb", "-a", item, "-w"],
            false => &["lookup", "service", "swb", "account", item],
        };
        BASE64_STANDARD.decode(self.run(args, "").await?.trim_ascii()).ok()
    }

    /// Says whether the keyring now holds `secret`. Both programs cut a long one short.
    pub async fn set(&self, item: &str, label: &str, secret: &[u8]) -> bool {
        let text = BASE64_STANDARD.encode(secret);
        let stored = if MACOS {
            self.run(&["-i"], &format!("add-generic-password -U -s swb -a {item} -w {text}\n"))
                .await
        } else {
            self.run(&["store", "--label", label, "service", "swb", "account", item], &text).await
        };
        stored.is_some() && self.get(item).await.as_deref() == Some(secret)
    }

    pub async fn delete(&self, item: &str) -> bool {
        let args: &[&str] = match MACOS {
            true => &["delete-generic-password", "-s", "swb", "-a", item],
            false => &["clear", "service", "swb", "account", item],
        };
        self.run(args, "").await.is_some()
    }

    async fn run(&self, args: &[&str], input: &str) -> Option<Vec<u8>> {
        let env = Arc::clone(&self.env.lock());
        if !self.wanted || !MACOS && !env.contains_key(BUS) {
            return None;
        }
        let mut command = Command::new(if MACOS { "/usr/bin/security" } else { "secret-tool" });
        command.args(args).env_clear().envs(env.iter()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        #[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
        let spawn = move || command.spawn();
        let mut child = blocking::run("the keyring's program", spawn).await.ok()?.ok()?;
        let output = async {
            child.stdin.take()?.write_all(input.as_bytes()).await.ok()?;
            child.wait_with_output().await.ok()
        };
        let output = tokio::time::timeout(TIMEOUT, output).await.ok()??;
        output.status.success().then_some(output.stdout)
    }
}
