//! What an edit changes, and how it is noticed.

use std::os::unix::fs::symlink;
use std::time::Duration;

use super::*;

impl Home {
    /// Reloads on each change that the watcher reports, until `is_done`.
    async fn until(&self, is_done: impl Fn() -> bool) {
        let follow = async {
            while !is_done() {
                self.settings.changed().await;
                self.reload();
            }
        };
        tokio::time::timeout(Duration::from_secs(20), follow).await.expect("the edit went unseen");
    }

    async fn until_running(&self, command: &str) {
        self.until(|| self.names() == ["a"] && self.runs("a", &[]) == command).await;
    }
}

#[test]
fn a_reload_reports_what_runs_differently() {
    let servers = |servers: Value| json!({"mcpServers": servers}).to_string();
    let plain = json!({"command": "x"});
    let with_variable = json!({"command": "${V}"});
    let before = json!({"policy": plain, "edited": plain, "gone": plain, "env": with_variable});
    let home = Home::with(&[(CONFIG, &servers(before)), ("swb/.env", "V=1")]);
    let old = home.entry("env");
    home.write("swb/.env", "V=2\nOTHER=1");
    let after = json!({
        "policy": {"command": "x", "excludeTools": ["t"], "callTimeout": "1s"},
        "edited": {"command": "y"}, "new": plain, "env": with_variable,
    });
    let ReloadReport { added, changed, removed, kept, .. } = home.save(CONFIG, &servers(after));
    assert_eq!([added, removed, kept].concat(), ["new", "gone", "policy"]);
    assert_eq!(changed, ["edited", "env"]);
    assert!(!home.offers("policy", "t"));
    let launch = old.launch(&home.caller(&[])).unwrap();
    assert!(matches!(&launch.target, Target::Program(program) if program.command == "1"));
}

#[test]
fn a_vetoed_entry_keeps_running_under_the_new_filters() {
    let home = Home::with(&[(CONFIG, &running("old"))]);
    let veto = || {
        home.read_files();
        home.settings.publish(|_, _| Some(invalid("not found")))
    };
    home.write(CONFIG, r#"{"mcpServers": {"a": {"command": "new", "excludeTools": ["t"]}}}"#);
    assert_eq!(veto().kept, ["a"]);
    assert_eq!(home.runs("a", &[]), "old");
    assert!(!home.offers("a", "t"));
    assert_has(&home.problems(), "not found; the previous entry stays");
    home.write(CONFIG, r#"{"mcpServers": {"a": {"command": "new", "disabled": true}}}"#);
    assert_eq!(veto().changed, ["a"]);
}

#[test]
fn every_kind_of_file_outlives_being_broken_emptied_or_deleted() {
    let files = [
        (
            CONFIG,
            r#"{"imports": ["cursor"], "mcpServers": {"b": {"command": "${V}", "envFile": "e"}}}"#,
        ),
        ("swb/.env", "V=1"),
        ("swb/e", "E=1"),
        (".cursor/mcp.json", &running("x")),
        ("project/.mcp.json", r#"{"mcpServers": {"c": {"command": "y"}}}"#),
    ];
    let home = Home::with(&files);
    home.reload();
    for (path, good) in files {
        for (damage, expected) in
            [(Some("\n{\"half"), ":2:"), (Some(""), " is empty"), (None, " is missing")]
        {
            match damage {
                Some(text) => home.write(path, text),
                None => fs::remove_file(home.root.join(path)).unwrap(),
            }
            home.settings.reader.read_user(Reread::IfStale).unwrap();
            home.settings.reader.read_project(&home.workspace(), Reread::IfStale);
            assert!(!home.settings.is_published());
            assert_eq!(home.reload().kept, ["b", "a", "c"]);
            assert_eq!(home.settings.reader.read_user(Reread::IfStale), Ok(false));
            assert_has(&home.problems(), &format!("{path}{expected}"));
        }
        assert_eq!(home.save(path, good).kept.len(), 3);
        assert!(!home.problems().contains("last good"));
    }
}

#[tokio::test]
async fn an_edit_is_noticed_however_the_file_is_saved_or_linked() {
    let home = Home::with(&[]);
    let path = |name: &str| home.root.join(name);
    let link = |target: &str, name: &str| {
        symlink(path(target), path("link")).unwrap();
        fs::rename(path("link"), path(name)).unwrap();
    };
    for command in ["created", "rewritten"] {
        home.write(CONFIG, &running(command));
        home.until_running(command).await;
    }
    write_atomically(&path(CONFIG), running("renamed").as_bytes()).unwrap();
    home.until_running("renamed").await;

    for folder in ["one", "two"] {
        home.write(&format!("{folder}/config.json"), &running(folder));
        link(&format!("{folder}/config.json"), CONFIG);
        home.until_running(folder).await;
    }
    home.write("two/config.json", &running("target"));
    home.until_running("target").await;

    fs::remove_dir_all(path("swb")).unwrap();
    home.until(|| home.problems().contains("is missing")).await;
    for command in ["recreated", "again"] {
        home.write(CONFIG, &running(command));
        home.until_running(command).await;
    }

    fs::remove_dir_all(path("swb")).unwrap();
    link("one", "swb");
    home.until_running("one").await;
    link("two", "swb");
    home.until_running("target").await;
}

#[tokio::test]
async fn files_that_the_config_names_are_watched_even_before_they_exist() {
    let home = Home::of(json!({"imports": ["~/deep/down/other.json"]}));
    home.write("deep/down/other.json", r#"{"a": {"command": "${V:-x}", "envFile": "e"}}"#);
    home.until(|| home.problems().contains("e does not exist")).await;
    home.write("deep/down/e", "E=1");
    home.until_running("E=1|x").await;
    home.write("swb/.env", "V=y");
    home.until_running("E=1|y").await;
}

#[tokio::test]
async fn a_followed_workspace_gains_its_project_file_and_is_later_forgotten() {
    let home = Home::with(&[(CONFIG, "{}"), ("project/README", "")]);
    let guard = home.settings.follow(&home.workspace());
    home.settings.enter(&home.workspace()).await.unwrap();
    home.write("project/.mcp.json", &running("x"));
    home.until(|| home.names() == ["a"]).await;
    home.settings.forget_projects(|_| false);
    assert_eq!(home.names(), ["a"]);
    drop(guard);
    home.settings.forget_projects(|_| false);
    assert!(home.names().is_empty());
}
