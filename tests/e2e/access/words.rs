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

#[test]
fn a_log_file_shows_each_account_its_own_lines() {
    let world = World::new();
    let script = "echo \"for $(echo $ACCOUNT$AWS_PROFILE | cut -c1-3)\" >&2; exit 1";
    let entry = json!({"command": "sh", "args": ["-c", script], "env": {"ACCOUNT": "${WHO:-}"}});
    world.config(json!({"mcpServers": {"s": entry}}));
    let callers =
        [("WHO", "anna"), ("WHO", "bert"), ("AWS_PROFILE", "prod"), ("AWS_PROFILE", "test")];
    for (name, value) in callers {
        world.swb(&["tools", "s"]).env(name, value).run();
    }
    let all = world.run(&["logs", "s", "--all"]).ok();
    for (name, value) in callers {
        let own = world.swb(&["logs", "s"]).env(name, value).run();
        let line = format!("[stderr] for {}", &value[..3]);
        assert!(own.ok().lines().all(|it| it.ends_with(&line) || it.contains("[swb]")), "{own}");
        assert!(own.ok().contains(&line) && own.stderr.contains("--all") && all.contains(&line));
    }
    assert_eq!(world.swb(&["logs", "s"]).run().ok(), "");
    assert!(!world.run(&["logs"]).ok().contains("for ann"));
}
