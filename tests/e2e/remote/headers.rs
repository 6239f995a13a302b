//! `headersCommand`, and the offer to do without `mcp-remote`.

use super::*;

const TOKENS: [&str; 2] = ["Bearer first-0123456789", "Bearer second-0123456789"];

/// A shell line that counts its runs, and prints the server's token on both of its outputs.
fn helper(world: &World) -> String {
    let (token, ran) = (world.path("token"), world.path("ran"));
    format!(
        r#"echo "${{CLAUDE_CODE_MCP_SERVER_NAME}}" >> {}; T=$(cat {}); echo "got $T" >&2; echo "{{\"Authorization\": \"$T\"}}""#,
        ran.display(),
        token.display()
    )
}

#[test]
fn the_command_runs_once_and_again_on_a_401_and_the_session_stays() {
    let (world, fixture, _running) = hosted(
        |world| json!({"headersCommand": format!("sh {}", world.write("helper", helper(world)).display())}),
    );
    world.write("token", TOKENS[0]);
    let session = world.call("r.work");
    assert_eq!((world.call("r.work"), runs(&world)), (session.clone(), "r\n".into()));

    world.write("token", TOKENS[1]);
    let mut client = world.client();
    let calls = Vec::from_iter((0..20).map(|_| client.start_call("r.work", json!({}))));
    calls.into_iter().for_each(|id| assert_eq!(client.text(id), session));
    assert_eq!((fixture.calls("work"), runs(&world)), (22, "r\nr\n".into()));
    let log = world.run(&["logs", "r"]).ok();
    assert!(log.contains("got Bearer <hidden>") && !log.contains("0123456789"), "{log}");
}

#[test]
fn a_command_that_gives_no_headers_is_named_and_what_it_printed_is_not_shown() {
    for (command, said) in [
        (json!(["sh", "-c", "echo locked >&2; exit 7"]), &["exited (status 7)", "locked"][..]),
        (json!("echo 0123456789"), &["did not print a JSON object"]),
        (json!(["echo", r#"{"A": "0123456789\nB: c"}"#]), &["no header can have"]),
        (json!(["yes", "0123456789"]), &["headersCommand"]),
        (json!("no-such-program"), &["headersCommand cannot start", "not found"]),
        (json!(["echo", r#"{"Authorization": "0123456789"}"#]), &["401", "headersCommand"]),
    ] {
        let (world, fixture, _running) = hosted(|_| json!({"headersCommand": command}));
        world.write("token", "another");
        let failed = world.run(&["call", "r.work"]);
        failed.fails(3, said);
        assert!(!failed.both().contains("0123456789") && fixture.calls("work") == 0, "{failed}");
    }
}

#[test]
fn each_editors_helper_runs_in_a_shell_and_a_projects_only_once_it_is_trusted() {
    for source in ["claude-code", "codex", "project"] {
        let (world, _, _running) = hosted(|_| json!({}));
        world.write("token", TOKENS[0]);
        let config: Value = world.read("swb/config.json").parse().unwrap();
        let (url, line) = (&config["mcpServers"]["r"]["url"], json!(helper(&world)));
        world.servers(json!({}));
        let file =
            json!({"mcpServers": {"r": {"type": "http", "url": url, "headersHelper": line}}});
        world.write("home/.claude.json", file.to_string());
        let toml = format!("[mcp_servers.r]\nurl = {url}\nhttp_headers_helper = {line}\n");
        world.write("home/.codex/config.toml", toml);
        if source == "project" {
            world.write("work/.mcp.json", file.to_string());
            world.run(&["call", "r.work"]).fails(2, &["not trusted"]);
            assert_eq!(runs(&world), "");
            assert_mentions(world.run(&["trust", "--yes"]).both(), &["headersHelper"]);
        } else {
            world.run(&["import", source]).ok();
            assert_mentions(world.read("swb/config.json"), &["headersCommand"]);
        }
        world.call("r.work");
    }
}

#[test]
fn doctor_and_install_offer_a_url_in_place_of_a_proxy() {
    let world = World::new();
    let url = "http://127.0.0.1:9/mcp";
    let entry = world.fixture("fx").flags(["mcp-remote", url]).entry();
    world.servers(json!({"own": entry}));
    world.write("home/.cursor/mcp.json", json!({"mcpServers": {"theirs": entry}}).to_string());
    for command in [&["doctor"][..], &["install", "cursor", "--share", "--dry-run"]] {
        assert_mentions(world.run(command).both(), &["Node process", &format!(r#""url":"{url}""#)]);
    }
}
