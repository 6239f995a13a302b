//! The shared servers as one MCP server, for hosts of either era, on the socket and over HTTP.
//!
//! A [`Host`] is one connected MCP client. Its requests take the same path through `tools` as any
//! other, and all but their names and envelopes passes through as text.

mod apps;
mod changes;
mod channel;
mod elicitation;
mod era;
mod extensions;
mod handshake;
mod host;
pub mod http;
mod inputs;
mod lists;
mod lost_state;
mod names;
mod observer;
mod parking;
mod project;
mod reports;
mod requests;
mod resources;
mod search_mode;
mod skills;
mod socket;
mod tasks;
mod threads;
mod uris;

use std::sync::Arc;

pub use self::host::Host;
use self::parking::Parking;
pub use self::socket::SocketHost;
use self::tasks::Tasks;
use crate::clients::Clients;
use crate::config::Settings;
use crate::registry::Registry;
use crate::store::Store;
use crate::tools::Tools;

pub struct Gateway {
    tools: Arc<Tools>,
    registry: Arc<Registry>,
    settings: Arc<Settings>,
    store: Store,
    parking: Parking,
    tasks: Tasks,
}

impl Gateway {
    pub fn new(
        tools: Arc<Tools>,
        registry: Arc<Registry>,
        settings: Arc<Settings>,
        store: Store,
        clients: Arc<Clients>,
    ) -> Arc<Self> {
        Arc::new(Self {
            tools,
            registry,
            settings,
            parking: Parking::default(),
            tasks: Tasks::new(store.clone(), clients),
            store,
        })
    }
}
