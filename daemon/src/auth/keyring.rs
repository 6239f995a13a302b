//! The system's keyring, as a place for a login's secrets. An item holds them in base64.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;

use crate::config::Env;
use crate::os::keyring;

const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";
/// Long enough to type the password of a locked keyring.
const TIMEOUT: Duration = Duration::from_secs(45);

pub struct Keyring {
    /// With `SWB_HOME`, everything stays in that folder.
    wanted: bool,
    /// The latest session bus that was named. The daemon's own environment may have none.
    bus: Mutex<Option<String>>,
}

impl Keyring {
    pub fn new(env: &Env) -> Self {
        let wanted = env.get("SWB_HOME").is_none_or(String::is_empty);
        Self { wanted, bus: Mutex::new(env.get(BUS).cloned()) }
    }

    /// Takes over the D-Bus session bus of a client that names one.
    pub fn note_session_bus(&self, env: &Env) {
        if let Some(bus) = env.get(BUS) {
            *self.bus.lock() = Some(bus.clone());
        }
    }

    pub async fn get(&self, item: &str) -> Option<Vec<u8>> {
        let text = self.attempt(keyring::get(self.bus().as_deref(), item)).await?;
        BASE64_STANDARD.decode(text.trim_ascii()).ok()
    }

    /// Says whether the keyring now holds `secret`. That of Windows refuses a long one.
    pub async fn set(&self, item: &str, label: &str, secret: &[u8]) -> bool {
        let bus = self.bus();
        let text = BASE64_STANDARD.encode(secret);
        self.attempt(keyring::set(bus.as_deref(), item, label, text.as_bytes())).await.is_some()
    }

    pub async fn delete(&self, item: &str) -> bool {
        self.attempt(keyring::delete(self.bus().as_deref(), item)).await.is_some()
    }

    fn bus(&self) -> Option<String> {
        self.bus.lock().clone()
    }

    async fn attempt<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> Option<T> {
        if !self.wanted {
            return None;
        }
        let outcome = tokio::time::timeout(TIMEOUT, Box::pin(work)).await.ok()?;
        outcome.inspect_err(|error| tracing::debug!("the keyring failed: {error}")).ok()
    }
}
