//! One bad server, input, client, file or disk never holds up the others.

mod costs;
mod ears;
mod floods;
mod instances;
mod recovery;

use crate::gateway::host::{Era, Host, Route, View};
use crate::harness::World;

/// A legacy host that sees one server.
fn host_of(world: &World, server: &str) -> Host {
    Host::attach(world, (Route::Socket, Era::Legacy), View::only(server))
}
