//! A host's calls are recorded under the name that the host gives itself.

use super::*;

#[test]
fn a_host_is_recorded_by_its_own_name_on_every_route() {
    let world = World::new();
    world.config(config(json!({"fx": world.fixture("fx").entry()})));
    for way in ways() {
        let mut host = Host::attach(&world, way, View::MERGED);
        host.meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "test", "version": "1"});
        host.call("fx_tag", json!({}));
    }
    let history = world.run(&["history", "fx.tag", "--outcome", "ok", "--json"]).json();
    assert_eq!(strings(&history["calls"], "client"), vec!["test"; ways().count()]);
}
