//! Which of an editor's rules an install would lift. In doubt, an entry stays as it is.

use std::path::{Path, PathBuf};

use serde_json::Value;
use swb_protocol::{Problem, Severity};

use crate::config::invalid;
use crate::config::projects::ProjectFolders;
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::imports::{EditorRules, Finding, Importer, ProjectRules, Subject};
use crate::editors::Editor;
use crate::editors::rules::Effect;

pub struct Rules {
    /// The caller's project, and those that the editor remembers.
    pub projects: Vec<PathBuf>,
    of_user: EditorRules,
    of_projects: Vec<ProjectRules>,
}

impl Rules {
    /// Reads the user's and the system's settings, and those of `workspace` and of each project
    /// that the editor remembers.
    pub fn read(
        importer: &mut Importer,
        editor: &'static Editor,
        workspace: Option<&Path>,
    ) -> Self {
        let of_user =
            importer.editor_rules(editor, &editor.files(importer.folders), &mut Vec::new());
        let mut projects = of_user.remembered_projects();
        projects.extend(workspace.map(Path::to_owned));
        projects.sort();
        projects.dedup();
        let mut of_projects = vec![importer.agent_rules(editor, &projects)];
        for project in &projects {
            let project = ProjectFolders::of(project, &importer.folders.home);
            of_projects.push(importer.project_rules(&of_user, &project, &mut Vec::new()));
        }
        Self { projects, of_user, of_projects }
    }

    /// A shared server keeps its name and so its rules, but for those on what its entry runs.
    pub fn why_not_to_share(&self, server: &Subject) -> Option<String> {
        let blocked = self.blocking(server).map(|rule| format!("{rule} keeps it from starting"));
        let by_launch = self.all(server).find(|rule| rule.effect == Effect::NamesLaunch);
        blocked.or_else(|| Some(format!("{} depends on what its entry runs", by_launch?)))
    }

    pub fn in_project(&self, importer: &mut Importer, project: &ProjectFolders) -> ProjectRules {
        importer.project_rules(&self.of_user, project, &mut Vec::new())
    }

    /// Why the editor does not run a server of one project there.
    pub fn why_not_in_project(&self, rules: &ProjectRules, server: &Subject) -> Option<String> {
        let findings = self.of_user.in_project(rules, server);
        let blocked = findings.iter().find(|rule| rule.effect == Effect::Off);
        let approves =
            |(_, settings): (_, &Value)| (self.of_user.editor.approves)(settings, &server.name);
        let is_approved = !server.is_in_project_file || self.of_user.settings(rules).any(approves);
        let unknown = rules.unreadable.as_ref().or(self.of_user.unreadable.as_ref());
        (blocked.map(|rule| format!("{rule} keeps it from starting")))
            .or(unknown.map(|file| format!("the rules in {} cannot be read", file.display())))
            .or((!is_approved).then(|| "it has not been approved in the editor".to_owned()))
    }

    /// A rule on the merged bridge's tools, which would lapse if that entry were replaced.
    pub fn on_bridge(&self) -> Option<Finding> {
        self.all(&named(BRIDGE_NAME)).find(|rule| !matches!(rule.effect, Effect::Limits { .. }))
    }

    /// A rule that names the tools of the editor's server `name` and that no rule of ours stands
    /// for, such as a hook. It would miss those tools behind the merged bridge.
    pub fn lost_behind_bridge(&self, name: &str, is_followed: bool) -> Option<Finding> {
        let findings = Vec::from_iter(self.all(&named(name)));
        let is_kept = |rule: &Finding| {
            let denies = |it: &&Finding| matches!(it.effect, Effect::Limits { .. });
            is_followed
                && findings
                    .iter()
                    .filter(denies)
                    .any(|it| it.file == rule.file && rule.key.starts_with(it.key))
        };
        findings.iter().find(|rule| rule.effect == Effect::NamesTools && !is_kept(rule)).cloned()
    }

    pub fn blocked_bridge_warning(&self) -> Option<Problem> {
        let rule = self.blocking(&named(BRIDGE_NAME))?;
        let error = invalid(format!("{rule} keeps {BRIDGE_NAME:?} from starting"));
        Some(Problem::new(Severity::Warning, None, error.hint("Edit that list.")))
    }

    fn blocking(&self, server: &Subject) -> Option<Finding> {
        self.of_user.everywhere(server).into_iter().find(|rule| rule.effect == Effect::Off)
    }

    fn all(&self, server: &Subject) -> impl Iterator<Item = Finding> + use<> {
        let mut findings = self.of_user.everywhere(server);
        findings.extend(self.of_projects.iter().flat_map(|it| self.of_user.in_project(it, server)));
        findings.into_iter()
    }
}

fn named(name: &str) -> Subject {
    Subject { name: name.to_owned(), entry: Value::Null, is_in_project_file: false }
}
