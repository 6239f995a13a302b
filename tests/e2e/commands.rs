//! What the command line takes, prints and exits with.

use crate::harness::process::Signal;
use crate::harness::*;

#[test]
fn values_are_typed_by_the_tools_schema() {
    let (world, _) = World::with_fixture();
    let args = ["call", "fx.typed", "id=007", "count=7", "flag=true", r#"items=[1,"a"]"#];
    let expected = json!({"id": "007", "count": 7, "flag": true, "items": [1, "a"]});
    assert_eq!(world.run(&args).json(), expected);
}

#[test]
fn arguments_come_from_a_file_or_from_stdin() {
    let (world, _) = World::with_fixture();
    world.write("work/note.txt", "a=b; $(c) 你好");
    assert_eq!(world.run(&["call", "fx.echo", "value=@note.txt"]).ok(), "a=b; $(c) 你好");
    assert_eq!(
        world.swb(&["call", "fx.add", "--args", "-"]).feed("{\"a\": 1,\n\"b\": 2}\n").ok(),
        "3"
    );
    world.run(&["call", "fx.echo", "value=@absent.txt"]).fails(2, &["absent.txt"]);
}

#[test]
fn a_pipe_gets_the_result_and_nothing_else() {
    let (world, _) = World::with_fixture();
    let output = world.run(&["call", "fx.progress", "steps=2", "interval=0.2"]);
    assert_eq!(output.stdout, "done\n");
    assert!(!output.stderr.contains('\x1b'), "{output}");
}

#[test]
fn a_terminal_gets_colour_and_progress() {
    let (world, _) = World::with_fixture();
    assert_mentions(world.terminal(&["tools", "fx"]).run().ok(), &["\x1b[", "add"]);
    let mut call = world.terminal(&["call", "fx.progress", "steps=1000", "interval=0.1"]).spawn();
    call.wait_for("step ");
    call.write("\x03");
    assert_eq!(call.finish().code, Some(130));
}

#[test]
fn tools_shows_signatures_and_one_tool_in_full() {
    let (world, _) = World::with_fixture();
    assert_mentions(world.run(&["tools", "fx"]).ok(), &["add(a: integer, b: integer)"]);
    let full = world.run(&["tools", "fx.add"]).ok();
    assert_mentions(&full, &["Adds two integers."]);
    assert!(!full.contains("counter"), "{full}");
}

#[test]
fn dots_and_any_script_may_be_in_either_half_of_a_name() {
    let world = World::new();
    let tool = r#"{"name": "天气.today", "inputSchema": {"type": "object"}}"#;
    let fixture = world.fixture("fx").flags(["--extra-tool", tool]);
    world.servers(json!({"example.数学": fixture.entry()}));
    world.call("example.数学.天气.today");
    assert_eq!(fixture.calls("天气.today"), 1);
}

#[test]
fn images_and_binary_resources_are_saved_not_printed() {
    let (world, _) = World::with_fixture();
    for args in [&["call", "fx.image"][..], &["read", "fx", "note://logo.png"]] {
        let output = world.run(args);
        assert!(!output.ok().contains("iVBOR"), "{output}");
        let printed = output.both();
        let file =
            printed.split_whitespace().find(|word| word.ends_with(".png") && !word.contains("://"));
        let bytes = std::fs::read(world.path("work").join(file.expect(&printed))).unwrap();
        assert!(bytes.starts_with(b"\x89PNG") && bytes.len() == 70, "{bytes:?}");
    }
}

#[test]
fn the_exit_code_says_whether_a_retry_is_safe() {
    let (world, fixture) = World::with_fixture();
    world.servers(json!({"fx": fixture.entry(), "gone": {"command": "no-such-program"}}));

    let failed = world.run(&["call", "fx.fail"]);
    failed.fails(1, &[]);
    assert_mentions(failed.both(), &["the disk is full"]);
    world.run(&["call", "fx.refuse"]).fails(1, &["refused on request"]);
    world.run(&["call"]).fails(2, &["Usage"]);
    world.run(&["call", "gone.add"]).fails(3, &["no-such-program"]);
    world.run(&["call", "fx.crash"]).fails(4, &["fx"]);
}

#[test]
fn ctrl_c_cancels_upstream_and_exits_130() {
    let (world, fixture) = World::with_fixture();
    let call = world.swb(&["call", "fx.hang"]).spawn();
    fixture.wait_for_calls("hang", 1);
    call.signal(Signal::INT);
    call.finish().fails(130, &[]);
    fixture.wait_for_event("cancelled");
    assert_eq!(fixture.starts(), [world.call("fx.pid").parse::<u32>().unwrap()]);
}

#[test]
fn add_and_remove_keep_comments_and_take_effect_at_once() {
    let world = World::new();
    let kept = world.fixture("kept").entry();
    let before = format!(
        "// mine\n{{\n  \"mcpServers\": {{\n    /* keep */\n    \"kept\": {kept}\n  }} // end\n}}\n"
    );
    world.write("swb/config.json", &before);
    assert_eq!(world.call("kept.counter"), "1");

    world.swb(&["add", "new", "--"]).args(world.fixture("new").words()).run().ok();
    assert_eq!(world.call("new.tag"), "new");
    assert_mentions(world.read("swb/config.json"), &["// mine", "/* keep */", "// end"]);
    world.run(&["add", "new", "--", "other"]).fails(2, &["new", "already"]);

    world.run(&["remove", "new"]).ok();
    world.run(&["call", "new.tag"]).fails(2, &["new"]);
    assert_eq!(world.read("swb/config.json"), before);
    assert_eq!(world.call("kept.counter"), "2");
}

#[test]
fn a_search_lists_the_best_tools_and_says_when_there_are_none() {
    let (world, _) = World::with_fixture();
    let found = world.run(&["tools", "--search", "gate", "tag", "--limit", "1", "--json"]).json();
    assert_eq!(strings(&found["tools"], "name"), ["gate"]);
    assert_mentions(world.run(&["tools", "--search", "zebra"]).stderr, &["No tool matches"]);
}

#[test]
fn status_shows_the_http_listener_and_where_its_token_is() {
    let world = World::new();
    world.config(json!({"mcpServers": {}, "http": {"listen": "127.0.0.1:0"}}));
    let http = wait_for("the listener", || world.status()["daemon"].get("http").cloned());
    let [url, file] = ["url", "tokenFile"].map(|key| http[key].as_str().unwrap());
    let shown = world.run(&["status"]).ok();
    assert_mentions(&shown, &[url, file]);
    assert!(!shown.contains(std::fs::read_to_string(file).unwrap().trim()));
}
