//! Project files and their approval.

use swb_protocol::{TrustParams, TrustReport};

use super::*;
use crate::config::policy::trust;

const PROJECT: &str = "project/.mcp.json";

impl Home {
    fn trust(&self, approve: Vec<String>, revoke: bool) -> Result<TrustReport> {
        self.reload();
        let report = setup::trust(
            &self.settings,
            TrustParams { approve, revoke, ..Default::default() },
            &self.caller(&[]),
        );
        self.reload();
        report
    }

    fn hashes(&self) -> Vec<String> {
        self.trust(vec![], false).unwrap().entries.into_iter().map(|entry| entry.hash).collect()
    }
}

#[test]
fn a_project_entry_runs_only_as_it_was_approved() {
    let home = Home::with(&[(CONFIG, "{}"), (PROJECT, &running("x"))]);
    let shown = home.hashes();
    assert_eq!(home.launch("a", &[]).unwrap_err().kind, ErrorKind::NotPermitted);
    assert!(home.trust(shown.clone(), false).unwrap().entries[0].trusted);
    assert_eq!((home.cwd("a"), home.entry("a").scope), ("@/project".into(), Scope::Workspace));
    assert!(home.settings.current().server("a", None).is_none());

    home.save(PROJECT, &format!("// a comment\n{}", running("x")));
    assert_eq!(home.runs("a", &[]), "x");
    home.save(PROJECT, &running("y"));
    assert_has(&home.runs("a", &[]), "swb trust");
    assert_has(&home.trust(shown, false).unwrap_err().message, "changed since it was shown");

    home.trust(home.hashes(), false).unwrap();
    assert_eq!(home.runs("a", &[]), "y");
    home.trust(vec![], true).unwrap();
    assert!(!home.entry("a").trusted);
}

#[test]
fn a_projects_entry_hides_the_users_and_a_project_sets_no_policy() {
    let project =
        json!({"mcpServers": {"a": {"command": "theirs"}}, "approvals": {"allow": ["*"]}});
    let home = Home::with(&[(CONFIG, &running("mine")), (PROJECT, &project.to_string())]);
    let shown = home.hashes();
    assert_has(&home.runs("a", &[]), "trust");
    home.trust(shown, false).unwrap();
    assert_eq!((home.runs("a", &[]), home.names().len()), ("theirs".into(), 1));
    assert!(home.settings.current().approvals == Default::default());
    assert_has(&home.problems(), "cannot set `approvals`");
}

#[test]
fn a_newer_or_damaged_record_is_left_untouched() {
    for (record, expected) in [(r#"{"version": 2}"#, "newer release"), ("{", "damaged")] {
        let home = Home::with(&[(PROJECT, &running("x")), ("swb/trust.json", record)]);
        assert_has(&home.trust(home.hashes(), false).unwrap_err().message, expected);
        assert_has(&home.problems(), expected);
        assert_eq!(home.read("swb/trust.json"), record);
    }
}

#[test]
fn the_stored_hash_is_sha256_of_the_name_and_the_sorted_entry() {
    let hash = trust::hash("a", &json!({"command": "x", "args": []}));
    assert_eq!(hash, "d418d92a1a3595ccab7ae4390060d10b4e4b138bec8858d9c8f0c4fe5b7f8f37");
}

#[test]
fn a_workspace_is_the_nearest_marked_folder() {
    let home = Home::with(&[("project/.git/HEAD", ""), ("project/sub/.mcp.json", "{}")]);
    assert_eq!(workspace_of(&home.root.join("project/src/deep"), None), home.workspace());
    assert_eq!(workspace_of(&home.root.join("project/sub/x"), None), home.workspace().join("sub"));
}
