//! The values of `${secret:NAME}`.
//!
//! `secrets.json` names every secret, and holds those that no keyring took. Filling in a template
//! cannot wait for a keyring, so `auth` fetches the others ahead and leaves them here.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use swb_protocol::{Places, Result, swb_command};

use super::stored;
use crate::config::invalid;
use crate::secret::Secret;

const VERSION: u64 = 1;

#[derive(Default)]
pub struct Vault(Mutex<BTreeMap<String, Slot>>);

struct Slot {
    revision: u64,
    value: Option<Secret>,
    /// Whether a template names it.
    is_used: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SecretsFile {
    version: u64,
    pub secrets: BTreeMap<String, StoredSecret>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredSecret {
    /// Changes with the value, which is how a reload knows.
    pub revision: u64,
    /// `None` if it is in the keyring.
    pub value: Option<String>,
}

impl SecretsFile {
    pub fn path(places: &Places) -> PathBuf {
        places.data.join("secrets.json")
    }

    /// A file that cannot be read is an error, so that it is never overwritten.
    pub fn read(path: &Path) -> Result<Self> {
        let remedy = "Restore it, or delete it and set each secret again.";
        let read = stored::read(path, VERSION).map_err(|fault| fault.explain(path, remedy))?;
        Ok(read.unwrap_or(Self { version: VERSION, secrets: BTreeMap::new() }))
    }
}

impl Vault {
    /// Takes on what the file says. A value from the keyring is kept until its secret changes.
    pub fn sync(&self, file: SecretsFile) {
        let mut slots = self.0.lock();
        slots.retain(|name, slot| {
            file.secrets.get(name).is_some_and(|it| it.revision == slot.revision)
        });
        for (name, StoredSecret { revision, value }) in file.secrets {
            let slot = slots.entry(name).or_insert(Slot { revision, value: None, is_used: false });
            slot.value = value.map(Secret::from).or(slot.value.take());
        }
    }

    pub fn remember(&self, name: &str, revision: u64, value: Secret) {
        self.0.lock().insert(name.to_owned(), Slot { revision, value: Some(value), is_used: true });
    }

    /// Notes that a template names the secret, and returns its revision.
    pub fn mention(&self, name: &str) -> Option<u64> {
        let mut slots = self.0.lock();
        let slot = slots.get_mut(name)?;
        slot.is_used = true;
        Some(slot.revision)
    }

    /// The name and revision of each secret that is needed from the keyring.
    pub fn lacking(&self) -> Vec<(String, u64)> {
        let slots = self.0.lock();
        let lacking = slots.iter().filter(|(_, slot)| slot.is_used && slot.value.is_none());
        lacking.map(|(name, slot)| (name.clone(), slot.revision)).collect()
    }

    pub fn get(&self, name: &str) -> Result<Secret> {
        match self.0.lock().get(name).map(|slot| slot.value.clone()) {
            Some(Some(value)) => Ok(value),
            Some(None) => Err(invalid(format!(
                "the secret {name} is in the keyring, which is locked or out of reach"
            ))
            .hint("Unlock it, and try again from your desktop session.")),
            None => Err(invalid(format!("the secret {name} is not set"))
                .hint(format!("Run: {}", swb_command("secret set", &[name])))),
        }
    }
}

/// A daemon has one vault, so it plays no part when templates are compared.
impl PartialEq for Vault {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Vault")
    }
}

pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    match (1..=128).contains(&name.len()) && name.chars().all(is_plain) {
        true => Ok(()),
        false => Err(invalid("a secret's name is made of letters, digits, `_`, `-` and `.`")),
    }
}
