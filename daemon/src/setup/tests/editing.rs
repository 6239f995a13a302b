//! `add` and `remove`.

use std::os::unix::fs::{PermissionsExt, symlink};

use swb_protocol::{AddParams, Edited, Json};

use super::*;

impl Home {
    fn add(&self, name: &str, entry: Value, replace: bool) -> Result<Edited> {
        let params = AddParams {
            server: name.into(),
            entry: Some(Json::of(&entry)),
            replace,
            ..AddParams::default()
        };
        let edited = setup::add(&self.settings, params, &self.caller(&[]));
        self.reload();
        edited
    }

    fn mode(&self, path: &str) -> u32 {
        fs::metadata(self.root.join(path)).unwrap().permissions().mode() & 0o777
    }
}

#[test]
fn adding_and_removing_leave_a_file_as_it_was() {
    for name in ["notepad.json", "langchain-dict.json", "vscode.json", "hand-typed.json"] {
        let home = Home::with(&[(CONFIG, &sample(name))]);
        home.add("new", json!({"command": "x", "args": ["a\\b\n\"c\""]}), false).unwrap();
        assert_eq!(home.runs("new", &[]), "x|a\\b\n\"c\"");
        setup::remove(&home.settings, "new", &Default::default()).unwrap();
        assert_eq!(home.read(CONFIG), sample(name));
    }
}

#[test]
fn a_new_file_is_private_and_its_last_server_can_go() {
    let home = Home::with(&[]);
    home.add("a", json!({"command": "x"}), false).unwrap();
    assert_eq!(home.mode(CONFIG), 0o600);
    assert_has(&home.add("a", json!({"command": "y"}), false).unwrap_err().message, "already");
    let edited = home.add("a", json!({"command": "${NO}"}), true).unwrap();
    assert_has(&edited.problems[0].message, "NO is not set");
    setup::remove(&home.settings, "a", &Default::default()).unwrap();
    assert_eq!(home.reload().removed, ["a"]);
    assert_eq!((home.names().len(), home.problems()), (0, String::new()));
}

#[test]
fn an_edit_goes_through_a_link_and_keeps_permissions() {
    let home = Home::with(&[("dotfiles/swb.json", "{}")]);
    let target = home.root.join("dotfiles/swb.json");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("../dotfiles/swb.json", home.root.join(CONFIG)).unwrap();
    home.add("a", json!({"command": "x"}), false).unwrap();
    assert_has(&home.read("dotfiles/swb.json"), "\"a\"");
    assert_eq!(home.mode("dotfiles/swb.json"), 0o640);
}

#[test]
fn a_broken_file_or_entry_changes_nothing() {
    for (text, entry) in [
        ("{ oops", json!({"command": "x"})),
        ("{}", json!({"url": "nowhere"})),
        ("{}", json!({"command": "swb", "args": ["mcp"]})),
    ] {
        let home = Home::with(&[(CONFIG, text)]);
        assert_has(&home.add("a", entry, false).unwrap_err().message, "nothing was changed");
        assert_eq!(home.read(CONFIG), text);
    }
}
