//! The connected clients.

mod client;
mod host;
pub mod project;
mod queue;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use swb_protocol::{ClientInfo, Places};

pub use self::client::{Arrival, Client, MOST_SUBSCRIPTIONS, serial};
pub use self::host::{CachedStart, HOST_PREFIX, HostKind, HostOwner, Thread};
pub use self::project::{Project, Roots};
pub use self::queue::Place;

pub struct Clients {
    by_id: Mutex<HashMap<u64, Arc<Client>>>,
    /// Where a server is listed for a client whose own folder is not trusted.
    pub empty_folder: PathBuf,
}

impl Clients {
    pub fn new(places: &Places) -> Arc<Self> {
        Arc::new(Self { by_id: Mutex::default(), empty_folder: places.data.join("empty") })
    }

    pub fn add(&self, arrival: Arrival, project: Project) -> Arc<Client> {
        let client = Arc::new(Client::new(arrival, project, self.empty_folder.clone()));
        self.by_id.lock().insert(client.id, Arc::clone(&client));
        client
    }

    pub fn remove(&self, id: u64) {
        self.by_id.lock().remove(&id);
    }

    pub fn get(&self, id: u64) -> Option<Arc<Client>> {
        self.by_id.lock().get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Client>> {
        self.by_id.lock().values().cloned().collect()
    }

    pub fn status(&self) -> Vec<ClientInfo> {
        let row = |client: &Arc<Client>| ClientInfo {
            id: client.id,
            name: client.origin().name.clone(),
            workspace: client.caller().workspace.clone(),
            uptime_seconds: client.since.elapsed().as_secs(),
        };
        let mut rows: Vec<_> = self.all().iter().map(row).collect();
        rows.sort_by_key(|row| row.id);
        rows
    }
}
