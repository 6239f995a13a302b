//! The Secret Service on a D-Bus session bus, as GNOME Keyring and KWallet offer it.
//!
//! The keyring crate's store is a layer over the same library. It cannot be used, since it knows
//! only the daemon's own bus and would not find the items of earlier releases by their attributes.

use std::collections::HashMap;

use anyhow::{Context, Result};
use secret_service::{EncryptionType, Item, SecretService};

pub async fn get(bus: Option<&str>, item: &str) -> Result<Vec<u8>> {
    let service = connect(bus).await?;
    let found = find(&service, item).await?;
    Ok(found.first().context("there is no such item")?.get_secret().await?)
}

pub async fn set(bus: Option<&str>, item: &str, label: &str, secret: &[u8]) -> Result<()> {
    let service = connect(bus).await?;
    let collection = service.get_default_collection().await?;
    collection.unlock().await?;
    collection.create_item(label, attributes(item), secret, true, "text/plain").await?;
    Ok(())
}

pub async fn delete(bus: Option<&str>, item: &str) -> Result<()> {
    let service = connect(bus).await?;
    for item in find(&service, item).await? {
        item.delete().await?;
    }
    Ok(())
}

async fn connect(bus: Option<&str>) -> Result<SecretService<'static>> {
    let bus = zbus::connection::Builder::address(bus.context("there is no session bus")?)?;
    Ok(SecretService::connect_with_existing(EncryptionType::Dh, bus.build().await?).await?)
}

/// It may ask the user for the password of a locked keyring.
async fn find<'a>(service: &'a SecretService<'_>, item: &str) -> Result<Vec<Item<'a>>> {
    let found = service.search_items(attributes(item)).await?;
    for item in &found.locked {
        item.unlock().await?;
    }
    Ok(found.unlocked.into_iter().chain(found.locked).collect())
}

fn attributes(item: &str) -> HashMap<&str, &str> {
    HashMap::from([("service", "swb"), ("account", item)])
}
