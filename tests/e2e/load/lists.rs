//! A list is whole or it fails, however its server pages it.

use super::*;

#[test]
fn a_list_ends_with_its_pages_and_not_with_a_cursor_that_comes_again() {
    let (world, fixture) = World::with_fixture();
    let whole = world.run(&["tools", "fx"]).both();
    let page =
        |how| world.servers(json!({"fx": fixture.clone().flags(["--on-list", how]).entry()}));
    for how in ["scroll", "repeat"] {
        page(how);
        assert_eq!(world.run(&["tools", "fx"]).both(), whole, "{how}");
    }
    page("forget");
    world.run(&["tools", "fx"]).fails(1, &["no such method"]);
}

#[test]
fn a_list_with_many_faults_names_only_the_first() {
    let world = World::new();
    let twice = (0..200).map(|number| json!({"name": format!("t{}", number % 100)}));
    let tools = world.write("tools.json", Value::from_iter(twice).to_string());
    let server = world.fixture("a").script("rich_server.py");
    world.servers(json!({"a": server.flags(["--tools", tools.to_str().unwrap()]).entry()}));
    let output = world.run(&["tools", "a"]).both();
    assert_eq!(output.matches("is left out").count(), 20);
    assert_mentions(output, &["80 more"]);
}
