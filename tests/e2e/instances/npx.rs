//! The real `npx` finds the program, and leaves no process beside it.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// A world with a package in `work`, which `npx` finds there, and an entry that runs it.
fn with_package() -> World {
    let world = World::new();
    let words = stateful(&world).words().join("' '");
    let program =
        world.write("work/node_modules/.bin/serve", format!("#!/bin/sh\nexec '{words}' \"$@\""));
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    world.write("work/package.json", "{}");
    let path = std::env::var("PATH").unwrap();
    let env = json!({"PATH": path, "ODD": "it's\n$(two) \"lines\"", "npm_config_offline": "true"});
    let args = ["-y", "serve", "--tag", "a 'b' $c"];
    world.servers(
        json!({"s": {"command": "npx", "args": args, "env": env, "cwd": world.path("work")}}),
    );
    world
}

#[test]
fn the_program_takes_the_place_of_npx_with_all_that_npx_gave_it() {
    let world = with_package();
    let facts = world.run(&["call", "s.facts"]).json();
    assert_eq!(facts["cwd"], json!(world.path("work")));
    assert_eq!(facts["env"]["ODD"], "it's\n$(two) \"lines\"");
    assert_eq!(facts["env"]["npm_lifecycle_event"], "npx");
    assert_eq!(facts["env"]["npm_config_script_shell"], Value::Null);
    let pid: u32 = world.call("s.pid").parse().unwrap();
    assert_eq!(world.server("s")["pid"], pid);
    assert_mentions(process::command_line(pid), &["a 'b' $c"]);
}

#[test]
fn npx_stays_where_the_user_has_chosen_its_shell() {
    let world = with_package();
    world.write("work/.npmrc", "script-shell=/bin/bash\n");
    let pid: u32 = world.call("s.pid").parse().unwrap();
    assert_ne!(world.server("s")["pid"], pid);
}
