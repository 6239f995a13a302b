//! List changes and resource updates, from servers and from edits to the config.

use super::*;
use crate::harness::process::{self, Signal};

const UPDATED: &str = "notifications/resources/updated";

fn everyone(world: &World) -> Vec<Host> {
    ways().map(|way| Host::attach(world, way, View::MERGED)).collect()
}

#[test]
fn a_servers_new_items_are_announced_to_every_host() {
    for era in ERAS {
        let (world, server) = world_with_rich(era);
        let mut hosts = everyone(&world);
        hosts.iter_mut().for_each(|host| drop(host.follow(None)));
        hosts[0].names("tools");
        if era == Era::Modern {
            server.wait_for_event("listen");
        }
        for (kind, name) in [("tools", "a_new"), ("prompts", "a_new"), ("resources", "new")] {
            hosts[0].call("a_grow", json!({"kind": kind}));
            for host in &mut hosts {
                host.incoming(&format!("notifications/{kind}/list_changed"));
                assert_eq!(host.names(kind).last().unwrap(), name);
            }
        }
    }
}

#[test]
fn a_config_edit_reaches_every_host_live() {
    let (world, a) = world_with_rich(Era::Legacy);
    let b = rich(&world, "b", Era::Modern);
    let mut hosts = everyone(&world);
    for host in &mut hosts {
        host.follow(None);
        assert_eq!(host.names("tools").len(), 6);
    }
    let mut denying = config(json!({"a": a.entry(), "b": b.entry()}));
    denying["approvals"] = json!({"deny": ["*.hang"]});
    for (edit, tools) in [
        (config(json!({"a": a.entry(), "b": b.entry()})), 12),
        (denying, 10),
        (config(json!({"a": a.clone().set("includeTools", ["say"]).entry(), "b": b.entry()})), 7),
        (config(json!({"a": a.clone().set("disabled", true).entry(), "b": b.entry()})), 6),
        (config(json!({})), 0),
    ] {
        eprintln!("expecting {tools} tools");
        world.config(edit);
        for host in &mut hosts {
            // Listing only when told to, as an editor does.
            wait_until("the new list", || {
                host.incoming("notifications/tools/list_changed");
                host.names("tools").len() == tools
            });
        }
    }
}

#[test]
fn many_hosts_share_one_subscription_which_survives_a_restart() {
    for era in ERAS {
        let (world, server) = world_with_rich(era);
        let mut hosts = everyone(&world);
        let following: Vec<_> = hosts.iter_mut().map(|host| host.follow(Some("a://own"))).collect();
        assert_eq!(server.events("subscribe").len(), 1);
        let touch = || world.run(&["call", "a.touch", "uri=a://own"]).ok();
        let all_hear = |hosts: &mut [Host]| {
            hosts
                .iter_mut()
                .for_each(|h| assert_eq!(h.incoming(UPDATED)["params"]["uri"], "a://own"));
        };
        touch();
        all_hear(&mut hosts);

        // The resource may have changed while the server was down, so that is an update too.
        process::signal(*server.starts().last().unwrap(), Signal::KILL);
        all_hear(&mut hosts);
        assert_eq!(server.events("subscribe").len(), 2);
        world.run(&["restart", "a"]).ok();
        all_hear(&mut hosts);
        assert_eq!(server.events("subscribe").len(), 3);

        let ended = || {
            let current = *server.starts().last().unwrap();
            server.events("unsubscribe").iter().filter(|event| event["pid"] == current).count()
        };
        hosts.iter_mut().zip(following).skip(1).for_each(|(host, wish)| host.unfollow(wish));
        touch();
        all_hear(&mut hosts[..1]);
        assert_eq!(ended(), 0);
        hosts.remove(0);
        wait_until("the subscription to end", || ended() == 1);
    }
}

#[test]
fn an_update_names_a_shared_uri_as_the_host_did() {
    let world = World::new();
    let (a, b) = (rich(&world, "a", Era::Legacy), rich(&world, "b", Era::Modern));
    world.config(config(json!({"a": a.entry(), "b": b.entry()})));
    for mut host in everyone(&world) {
        host.follow(Some("swb://b/both://readme"));
        host.call("b_touch", json!({"uri": "both://readme"}));
        assert_eq!(host.incoming(UPDATED)["params"]["uri"], "swb://b/both://readme");
    }
    assert_eq!(a.events("subscribe").len(), 0);
}

#[test]
fn updates_to_different_parts_of_a_resource_all_arrive() {
    let (world, _) = world_with_rich(Era::Legacy);
    let mut host = Host::attach(&world, (Route::Socket, Era::Legacy), View::MERGED);
    host.follow(Some("a://own"));
    let parts = ["/1", "/2", "/3"];
    host.call("a_touch", json!({"uri": "a://own", "parts": parts}));
    for part in parts {
        assert_eq!(host.incoming(UPDATED)["params"]["uri"], format!("a://own{part}"));
    }
}

#[test]
fn an_unannounced_tool_is_found_when_called_and_listed_once_the_list_has_expired() {
    for era in ERAS {
        let (world, _server) = world_with_rich(era);
        let mut host = Host::attach(&world, (Route::Socket, Era::Legacy), View::MERGED);
        host.names("tools");
        host.call("a_grow", json!({"kind": "tools", "quietly": true}));
        // Only the modern server gives its lists a `ttlMs`.
        assert_eq!(host.names("tools").contains(&"a_new".to_owned()), era == Era::Modern);
        assert_eq!(host.call("a_new", json!({})), "a ran new");
    }
}

#[test]
fn a_listen_that_is_declined_is_left_out_and_one_that_is_ended_is_opened_again() {
    let (world, server) = world_with_rich(Era::Modern);
    let mut host = Host::attach(&world, (Route::Socket, Era::Modern), View::only("a"));
    let wanted = json!({"resourceSubscriptions": ["both://item/private", "a://own"]});
    host.send("subscriptions/listen", json!({"notifications": wanted}));
    let honoured = host.incoming("notifications/subscriptions/acknowledged")["params"].take();
    assert_eq!(honoured["notifications"]["resourceSubscriptions"], json!(["a://own"]));
    let mut legacy = Host::attach(&world, (Route::Socket, Era::Legacy), View::only("a"));
    let refusal = legacy.refusal("resources/subscribe", json!({"uri": "both://item/private"}));
    assert_mentions(&refusal["message"], &["declined a subscription"]);

    host.call("end_listens", json!({}));
    assert_eq!(host.incoming("notifications/resources/updated")["params"]["uri"], "a://own");
    wait_until("a second subscription", || server.events("subscribe").len() == 2);
}
