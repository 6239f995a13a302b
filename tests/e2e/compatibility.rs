//! Today's build against each release under `tests/data/released`: what it stored still opens, and the
//! names that it offered are still there. `record.py` in that folder shows what was stored.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::harness::*;

/// Where the release ran when its folder was recorded.
const RECORDED_ROOT: &str = "/tmp/swb-release";

fn releases() -> Vec<PathBuf> {
    let mut folders = entries(&repo("tests/data/released"));
    folders.retain(|path| path.is_dir() && !path.ends_with("__pycache__"));
    assert!(!folders.is_empty(), "tests/data/released has no release");
    folders
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Runs a check on a fresh copy of each release's folders.
fn with_each_release(check: impl Fn(&World)) {
    releases().iter().for_each(|release| check(&opened(release)));
}

fn opened(release: &Path) -> World {
    eprintln!("opening {}", release.display());
    let world = World::new();
    world.command("cp").args(["-R"]).args([release.join("."), world.path("")]).run().ok();
    // Git does not keep a folder's permissions.
    fs::set_permissions(world.path("swb"), fs::Permissions::from_mode(0o700)).unwrap();
    let root = world.path("work").parent().unwrap().display().to_string();
    for file in ["swb/trust.json", "swb/installs.json"] {
        world.write(file, world.read(file).replace(RECORDED_ROOT, &root));
    }
    fs::create_dir(world.path("home/bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_swb"), world.path("home/bin/swb")).unwrap();
    world
}

#[test]
fn released_shared_copies_become_private_and_can_still_be_undone() {
    let world = opened(&repo("tests/data/released/9cc8026"));
    let servers = || {
        serde_json::from_str::<Value>(&world.read("swb/config.json")).unwrap()["mcpServers"].take()
    };
    // A fixed folder was how that release was asked for one instance in all.
    let config = world.read("swb/config.json");
    let (before, after) = config.rsplit_once("${hostFolder}").unwrap();
    world.write("swb/config.json", format!("{before}/{after}"));
    assert_eq!(world.server("shared")["scope"], "host");
    for name in ["pinned-down", "moved", "notes"] {
        assert_eq!(servers()[name]["scope"], Value::Null, "{name}");
    }
    let migrated = world.read("swb/config.json");

    // It runs once, so the user may go back to what they had.
    world.write("swb/config.json", config);
    world.run(&["daemon", "restart"]).ok();
    assert_eq!(world.server("shared")["scope"], "workspace");

    world.write("swb/config.json", migrated);
    world.run(&["install", "claude-code", "--undo", "--yes"]).ok();
    assert_eq!(servers()["shared"], Value::Null);
    assert!(!world.read("home/.claude.json").contains("--server"));
}

#[test]
fn a_released_secret_is_filled_in() {
    let world = opened(&repo("tests/data/released/9cc8026"));
    world.servers(json!({"fx": world.fixture("fx").flags(["--tag", "${secret:KEPT}"]).entry()}));
    assert_eq!(world.call("fx.tag"), "kept-value");
}

#[test]
fn a_released_pin_still_shows_a_change() {
    let world = opened(&repo("tests/data/released/9cc8026"));
    let changed = world.fixture("notes").flags(["--extra-tool", r#"{"name": "added"}"#]);
    world.servers(json!({"notes": changed.set("pin", "block").entry()}));
    assert_eq!(world.call("notes.tag"), "notes");
    world.run(&["call", "notes.added"]).fails(2, &["added is new", "swb review"]);
}

#[test]
fn every_released_command_flag_method_and_config_key_is_still_there() {
    let world = World::new();
    let today = world
        .command(&*pins::PYTHON)
        .args([repo("tests/data/released/surface.py")])
        .args([PathBuf::from(env!("CARGO_BIN_EXE_swb")), repo("docs/config.schema.json")])
        .run()
        .ok();
    let today: BTreeSet<&str> = today.lines().collect();
    // The changelog names a removal in full, as in `swb install --move`.
    let changelog = fs::read_to_string(repo("CHANGELOG.md")).unwrap();
    let is_announced =
        |line: &str| changelog.contains(&format!("`{}`", line.split_once(' ').unwrap().1));
    for release in releases() {
        let released = fs::read_to_string(release.join("surface.txt")).unwrap();
        let one_of_each_kind =
            ["flag swb ask --chat", "param tools/call name", "config limits.callTimeout"];
        assert_mentions(&released, &one_of_each_kind);
        let gone: Vec<_> =
            released.lines().filter(|line| !today.contains(line) && !is_announced(line)).collect();
        assert!(gone.is_empty(), "gone since {}: {gone:#?}", release.display());
    }
}

#[test]
fn a_released_chat_resumes_with_its_model_prompt_and_messages() {
    with_each_release(|world| {
        let model = Model::scripted([Reply::text("It was 42.")]);
        world.write("swb/.env", format!("MODEL_URL={}\n", model.url("/v1")));
        let ask = ["ask", "--chat", "sums", "--server", "project", "What was it?"];
        assert_eq!(world.run(&ask).ok(), "It was 42.");

        let sent = &model.requests()[0].body["messages"];
        let roles = ["system", "user", "assistant", "tool", "assistant", "user"];
        assert_eq!(strings(sent, "role"), roles);
        let texts = [0, 1, 3, 4].map(|at| sent[at]["content"].as_str().unwrap());
        assert_eq!(texts, ["Be brief.", "What is 18 + 24?", "42", "It is 42."]);
        let function = json!({"name": "project_add", "arguments": r#"{"a":18,"b":24}"#});
        assert_eq!(sent[2]["tool_calls"][0]["function"], function);
        let stored = world.client().request("chats/get", json!({"chat": "sums"}));
        assert_eq!(stored["messages"].as_array().unwrap().len(), 6);
    });
}

#[test]
fn a_released_history_is_listed_and_added_to() {
    with_each_release(|world| {
        world.run(&["call", "project.add", "a=1", "b=2"]).ok();
        let calls = wait_for("the new call to be recorded", || {
            let calls = world.run(&["history", "--json"]).json()["calls"].take();
            (calls.as_array().unwrap().len() == 3).then_some(calls)
        });
        assert_eq!(strings(&calls, "server"), ["tracker", "project", "project"]);
        assert_eq!(strings(&calls, "tool"), ["read", "add", "add"]);
        assert_eq!(strings(&calls, "outcome"), ["ok"; 3]);
        assert_mentions(&calls[1]["arguments"], &["18", "24"]);
    });
}

#[test]
fn a_released_catalog_lists_tools_without_starting_their_server() {
    with_each_release(|world| {
        let program = world.write("home/bin/notes-server", "#!/bin/sh\nexit 1\n");
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        let listed = world.run(&["tools", "notes"]).ok();
        assert_mentions(listed, &["notes.add(a: integer, b: integer)", "Adds two integers."]);
        assert_eq!(world.server("notes")["state"], "stopped");
    });
}

#[test]
fn released_trust_holds_for_the_approved_entry_and_no_other() {
    with_each_release(|world| {
        let add = ["call", "project.add", "a=18", "b=24"];
        assert_eq!(world.run(&add).ok(), "42");

        let changed = world.read("work/.mcp.json").replace("\"args\"", "\"cwd\": \"/\", \"args\"");
        world.write("work/.mcp.json", changed);
        world.run(&["reload"]).ok();
        world.run(&add).fails(2, &["swb trust"]);
    });
}

#[test]
fn a_released_install_is_undone_byte_for_byte() {
    with_each_release(|world| {
        let installs: Value = serde_json::from_str(&world.read("swb/installs.json")).unwrap();
        let editor = world.path("home/.cursor/mcp.json");
        let backup = installs["files"][editor.to_str().unwrap()]["exact"]["backup"].as_str();
        let original = fs::read_to_string(backup.unwrap()).unwrap();
        assert_mentions(&original, &["// An undo brings this comment back.", "\"moved\""]);
        assert_mentions(world.read("swb/config.json"), &["\"moved\""]);

        world.run(&["install", "cursor", "--undo", "--yes"]).ok();
        assert_eq!(fs::read_to_string(editor).unwrap(), original);
        assert!(!world.read("swb/config.json").contains("\"moved\""));
    });
}

#[test]
fn a_released_login_is_used_and_renewed() {
    with_each_release(|world| {
        let file = entries(&world.path("swb/logins")).remove(0);
        let stored = fs::read_to_string(&file).unwrap();
        let login: Value = serde_json::from_str(&stored).unwrap();
        let token = login["secrets"]["accessToken"].as_str().unwrap().to_owned();
        let tracker = tracker(token.clone());

        // The server has another port now, and a login's file is named by a hash of its URL.
        let url = tracker.url("/mcp");
        let hash = "import hashlib,sys; print(hashlib.sha256(sys.argv[1].encode()).hexdigest())";
        let name = |url: &str| {
            let hash = world.command(&*pins::PYTHON).args(["-Sc", hash, url]).run().ok();
            format!("swb/logins/{}.json", &hash[..32])
        };
        assert_eq!(world.path(&name(login["server"].as_str().unwrap())), file);
        fs::remove_file(file).unwrap();
        let origin = login["resource"].as_str().unwrap();
        world.write(&name(&url), stored.replace(origin, &tracker.url("")));
        world.write("swb/.env", format!("TRACKER_URL={url}\n"));

        assert_eq!(world.call("tracker.read"), token);
        assert_eq!(world.call("tracker.write"), "renewed");
    });
}

/// An MCP server whose tools answer with the token that they were called with. `write` refuses the
/// stored token, and so forces a renewal.
fn tracker(stored: String) -> Model {
    let reply = |status, body: Value| Reply::http(status, "application/json", body.to_string());
    Model::answering(move |request| {
        if request.target == "POST /token" {
            return reply(200, json!({"access_token": "renewed", "token_type": "Bearer"}));
        }
        let header = request.headers.get("authorization");
        let token = header.and_then(|header| header.strip_prefix("Bearer ")).unwrap_or_default();
        let message = &request.body;
        if token != "renewed" && (token != stored || message["params"]["name"] == "write") {
            return reply(401, Value::Null);
        }
        let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
        let result = match message["method"].as_str() {
            Some("initialize") => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}})
            }
            Some("tools/list") => json!({"tools": [tool("read"), tool("write")]}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": token}]}),
            Some("notifications/initialized") => return reply(202, Value::Null),
            _ => return reply(405, Value::Null),
        };
        reply(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    })
}
