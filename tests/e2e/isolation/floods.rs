//! Servers that send too much, and clients that read too little.

use crate::harness::*;

#[test]
fn a_list_that_only_claims_to_change_is_not_announced() {
    let (world, fixture) = World::with_custom_fixture(|it| it.flags(["--on-list", "announce"]));
    let mut host = super::host_of(&world, "fx");
    while fixture.events("list").len() < 20 {
        host.names("tools");
    }
    // The very first list has nothing to be compared with.
    assert!(host.overheard("notifications/tools/list_changed").len() <= 1);
    host.call("grow", json!({"name": "new"}));
    host.incoming("notifications/tools/list_changed");
}

#[test]
fn stalled_readers_share_one_budget_and_cost_a_modest_reader_nothing() {
    let world = World::new();
    let servers = json!({"fx": world.fixture("fx").entry()});
    world.config(json!({"mcpServers": servers, "limits": {"unsentBytes": 64 << 20}}));
    let mut modest = world.client();
    let kept = modest.start_call("fx.huge", json!({"size": 4 << 20}));
    let mut stalled: Vec<_> = (0..6).map(|_| world.client()).collect();
    for client in &mut stalled {
        client.start_call("fx.huge", json!({"size": 30 << 20}));
    }
    wait_until("all but two to be disconnected", || {
        world.run(&["logs"]).ok().matches("stopped reading").count() >= 4
    });
    assert_eq!(modest.text(kept).len(), 4 << 20);
}
