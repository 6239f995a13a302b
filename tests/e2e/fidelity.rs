//! Arguments and results pass through whole: no field, key order or digit is lost.

use crate::harness::*;

/// Members that a typed model or a `Value` round trip would change or reject.
fn awkward_members() -> [String; 5] {
    [
        r#""big":123456789012345678901234567890,"exact":1.10,"tiny":1E-400,"zero":-0"#.into(),
        r#""z":1,"a":{"y":2,"b":3},"m":null"#.into(),
        r#""x-vendor":{"unknown":[true]},"escaped":"\u00e9\/é""#.into(),
        r#""cut":"half an emoji \ud83d""#.into(),
        format!(r#""deep":{}{}"#, "[".repeat(200), "]".repeat(200)),
    ]
}

/// Runs the check against a server named `fx` on each transport and era.
fn on_every_transport(check: impl Fn(&World)) {
    for era in ["legacy", "modern"] {
        eprintln!("{era} on stdio");
        check(&World::with_custom_fixture(|fixture| fixture.flags(["--era", era])).0);
        for replies in ["json", "sse"] {
            eprintln!("{era} on HTTP with {replies} replies");
            let world = World::new();
            let (_server, url) = world.fixture("fx").flags(["--era", era]).serve(replies);
            world.servers(json!({"fx": {"url": url}}));
            check(&world);
        }
    }
}

#[test]
fn results_arrive_byte_for_byte() {
    on_every_transport(|world| {
        let mut client = world.client();
        for members in awkward_members() {
            let result = format!(r#"{{{members},"content":[{{"type":"hologram",{members}}}]}}"#);
            let arguments = json!({"members": format!(r#""result":{result}"#)});
            let id = client.start_call("fx.raw", arguments.clone());
            assert_eq!(client.raw_result(id), result);
            let args = ["call", "fx.raw", "--json", "--args", &arguments.to_string()];
            assert_eq!(world.run(&args).ok(), result);
        }
    });
}

#[test]
fn arguments_arrive_byte_for_byte() {
    on_every_transport(|world| {
        // Arguments are checked against the schema, so unlike results they are under the limit.
        let mut config: Value = serde_json::from_str(&world.read("swb/config.json")).unwrap();
        config["limits"] = json!({"jsonDepth": 256});
        world.config(config);
        let mut client = world.client();
        for members in awkward_members() {
            let arguments = format!("{{{members}}}");
            let params = format!(r#"{{"server":"fx","name":"wire","arguments":{arguments}}}"#);
            let id = client.send("tools/call", params);
            assert_mentions(client.text(id), &[&arguments]);
            assert_mentions(
                world.run(&["call", "fx.wire", "--args", &arguments]).ok(),
                &[&arguments],
            );
        }
    });
}

#[test]
fn a_reply_of_17_mib_arrives_whole() {
    on_every_transport(|world| {
        let size = 17 << 20;
        assert_eq!(world.client().call("fx.huge", json!({"size": size})).len(), size);
    });
}

#[test]
fn every_page_of_each_list_is_read() {
    let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(["--page", "2"]));
    let (unpaged, _) = World::with_fixture();
    for (command, key) in [
        ("tools", "tools"),
        ("resources", "resources"),
        ("resources", "resourceTemplates"),
        ("prompts", "prompts"),
    ] {
        let list = |world: &World| world.run(&[command, "fx", "--json"]).json()[key].take();
        assert!(strings(&list(&world), "name").len() >= 5);
        assert_eq!(list(&world), list(&unpaged));
    }
}

#[test]
fn a_listed_tool_keeps_its_unknown_fields_and_their_order() {
    let members = r#""inputSchema":{"type":"object","properties":{"z":{},"a":{}}},"execution":{"taskSupport":"optional"}"#;
    let tool = format!(r#"{{"name":"odd",{members}}}"#);
    let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(["--extra-tool", &tool]));
    assert_mentions(world.client().request("tools/list", json!({"server": "fx"})), &[members]);
}
