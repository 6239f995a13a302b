//! A server's log messages reach only the clients that may use the instance which sent them.

use super::*;

#[test]
fn a_log_reaches_no_other_account_and_no_profile_that_leaves_its_server_out() {
    let world = World::new();
    let rich = |name| world.fixture(name).script("rich_server.py");
    let servers = json!({
        "s": rich("s").set("env", json!({"TOKEN": "${TOKEN}"})).entry(),
        "other": rich("other").entry(),
    });
    world.config(json!({"mcpServers": servers, "profiles": {"few": ["other"]}}));
    let attach = |env, profile| {
        let mut host = Host::attach(
            &world,
            (Route::Stdio, Era::Legacy),
            View { env, profile, ..View::MERGED },
        );
        host.request("logging/setLevel", json!({"level": "debug"}));
        host.names("tools");
        host
    };
    let mut speaker = attach(&[("TOKEN", "first-account")], None);
    let mut outsiders = [
        attach(&[("TOKEN", "second-account")], None),
        attach(&[("TOKEN", "first-account")], Some("few")),
    ];
    speaker.call("s_say", json!({"late": true}));
    while speaker.incoming("notifications/message")["params"]["data"] != "late" {}
    for outsider in &mut outsiders {
        outsider.request("ping", json!({}));
        assert_eq!(outsider.overheard("notifications/message"), [] as [Value; 0]);
    }
}
