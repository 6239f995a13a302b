//! Servers that send too much.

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
