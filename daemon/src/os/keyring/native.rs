//! The login keychain of macOS, or the Credential Manager of Windows. Neither has a bus or labels.

use std::time::Duration;

use anyhow::Result;
#[cfg(target_os = "macos")]
use apple_native_keyring_store::keychain::Store;
use keyring_core::Entry;
use keyring_core::api::CredentialStoreApi;
#[cfg(windows)]
use windows_native_keyring_store::Store;

use crate::blocking;

/// The keychain may ask for its password.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn get(_bus: Option<&str>, item: &str) -> Result<Vec<u8>> {
    with_entry(item, Entry::get_secret).await
}

pub async fn set(_bus: Option<&str>, item: &str, _label: &str, secret: &[u8]) -> Result<()> {
    let secret = secret.to_vec();
    with_entry(item, move |entry| entry.set_secret(&secret)).await
}

pub async fn delete(_bus: Option<&str>, item: &str) -> Result<()> {
    with_entry(item, Entry::delete_credential).await
}

async fn with_entry<T: Send + 'static>(
    item: &str,
    work: impl FnOnce(&Entry) -> keyring_core::Result<T> + Send + 'static,
) -> Result<T> {
    let item = item.to_owned();
    let job = move || work(&Store::new()?.build("swb", &item, None)?);
    Ok(blocking::run_within(PATIENCE, "the keyring", job).await??)
}
