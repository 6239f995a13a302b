//! `swb import`: copies other programs' servers into the user's file, with the rules on them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use swb_protocol::{ImportParams, ImportResult, Imported, Result, swb_command};

use super::draft::Draft;
use crate::config::load::Loader;
use crate::config::policy::trust::{self, TrustStore};
use crate::config::projects::{self, ProjectFolders};
use crate::config::servers::adjustment::{self, RULE_KEYS};
use crate::config::servers::imports::{
    EditorRules, Finding, ImportedServer, Placement, ProjectRules, Source, TakenNames, exclude,
    identity, why_rules_cannot_be_kept,
};
use crate::config::{Caller, Settings, invalid, warning};
use crate::editors;
use crate::editors::rules::Effect;

/// One import, while it is being made.
struct Import<'a, 'b> {
    loader: &'a mut Loader<'b>,
    caller: &'a Caller,
    /// Whether the user has named what to import.
    is_named: bool,
    draft: Draft,
    /// The names of the user's own servers, and of those that are kept for each project.
    taken_names: HashMap<Option<String>, TakenNames>,
    /// The projects whose files have been imported by their paths.
    trusted: Vec<PathBuf>,
    result: ImportResult,
}

/// Copies servers into the user's file. Follow it with a reload.
pub fn import(settings: &Settings, params: ImportParams, caller: &Caller) -> Result<ImportResult> {
    let draft = Draft::open(settings)?;
    let before = draft.text()?;
    let folder = caller.workspace.as_deref().unwrap_or(draft.document.folder()).to_owned();
    let is_named = !params.sources.is_empty();
    let (mut draft, trusted, result) = settings.with_loader(|loader| -> Result<_> {
        let result = ImportResult { file: settings.places.config.clone(), ..Default::default() };
        let (taken_names, trusted) = Default::default();
        let mut import = Import { loader, caller, is_named, draft, taken_names, trusted, result };
        let all = editors::ALL.map(|editor| editor.name.to_owned());
        for name in if is_named { &params.sources[..] } else { &all } {
            match import.loader.importer().read_for_others(
                name,
                &folder,
                &mut import.result.problems,
            ) {
                Ok(source) => import.copy_all(source)?,
                // Most programs are not installed.
                Err(_) if !is_named => {}
                Err(error) => return Err(error),
            }
        }
        Ok((import.draft, import.trusted, import.result))
    })?;
    if params.dry_run {
        return Ok(result);
    }
    if draft.text()? != before {
        draft.save()?;
    }
    if !trusted.is_empty() {
        let path = trust::path(&settings.places);
        let mut store = TrustStore::read(&path)?;
        trusted.iter().for_each(|folder| store.set_folder_trusted(folder, true));
        store.write(&path)?;
    }
    Ok(result)
}

impl Import<'_, '_> {
    fn copy_all(&mut self, Source { servers, rules }: Source) -> Result<()> {
        let mut entries_in: HashMap<_, HashMap<_, _>> = HashMap::new();
        for ImportedServer { declared, document, .. } in &servers {
            let entries = entries_in.entry(document.path.clone()).or_default();
            entries.insert(declared.name.clone(), identity(&declared.body));
        }
        let projects =
            rules.iter().flat_map(|it| self.projects_of(it, &servers)).collect::<Vec<_>>();
        for mut server in servers {
            let subject = server.subject();
            let mut limits_elsewhere = Vec::new();
            if let Some(rules) = &rules {
                restrict(&mut server.declared.body, &rules.everywhere(&subject));
                for (project, of_project) in &projects {
                    let findings = rules.in_project(of_project, &subject);
                    let unkept =
                        why_rules_cannot_be_kept(&findings, of_project.unreadable.as_deref());
                    let mut limits =
                        if unkept.is_some() { json!({"disabled": true}) } else { json!({}) };
                    match &server.project {
                        Some(own)
                            if own == project
                                || server
                                    .declared
                                    .path
                                    .get(1)
                                    .is_some_and(|key| project == key) =>
                        {
                            restrict(&mut server.declared.body, &findings);
                            server.skipped = server.skipped.or(unkept);
                        }
                        Some(_) => {}
                        None => restrict(&mut limits, &findings),
                    }
                    if server.project.is_none() && limits != json!({}) {
                        limits_elsewhere.push((project, limits));
                    }
                }
            }
            let mut report = Imported {
                name: server.declared.name.clone(),
                source: server.document.path.clone(),
                project: server.project.clone(),
                skipped: server.skipped.clone().or_else(|| self.is_for_elsewhere(&server)),
            };
            if report.skipped.is_none() {
                self.copy(&server, &entries_in[&server.document.path], &mut report)?;
                for (project, limits) in limits_elsewhere {
                    self.enter(Some(project))?;
                    add_limits(&mut self.draft, &report.name, &limits);
                }
            }
            self.result.servers.push(report);
        }
        Ok(())
    }

    /// The editor's rules in each project that it remembers, in the caller's, and in the servers' own.
    fn projects_of(
        &mut self,
        rules: &EditorRules,
        servers: &[ImportedServer],
    ) -> Vec<(PathBuf, ProjectRules)> {
        let mut folders = rules.remembered_projects();
        folders.extend(
            servers.iter().filter_map(|it| it.project.clone()).chain(self.caller.workspace.clone()),
        );
        folders.retain(|folder| folder.is_dir());
        folders.sort();
        folders.dedup();
        let read = |folder: PathBuf| {
            let project = ProjectFolders::of(&folder, &self.loader.folders.home);
            (
                folder,
                self.loader.importer().project_rules(rules, &project, &mut self.result.problems),
            )
        };
        folders.into_iter().map(read).collect()
    }

    /// A server that a program keeps in its record of a project is copied when it is asked for there.
    fn is_for_elsewhere(&self, server: &ImportedServer) -> Option<String> {
        let project = server.project.as_ref().filter(|_| !server.subject().is_in_project_file)?;
        let is_asked_for = self.is_named
            && self.caller.workspace.as_ref().is_some_and(|it| {
                ProjectFolders::of(it, &self.loader.folders.home).is_covered_by(project)
            });
        let (project, editor) = (project.display(), &server.origin);
        (!is_asked_for).then(|| {
            format!("it is for {project} alone; to copy it, run there: swb import {editor}")
        })
    }

    fn copy(
        &mut self,
        server: &ImportedServer,
        beside: &HashMap<String, Value>,
        report: &mut Imported,
    ) -> Result<()> {
        let key = self.enter(server.project.as_deref())?;
        if server.subject().is_in_project_file {
            self.trusted.extend(server.project.clone());
        }
        let own = self.draft.servers();
        let taken_names = self.taken_names.entry(key).or_insert_with_key(|key| match key {
            Some(_) => TakenNames::in_project(&own, &self.draft.document),
            None => TakenNames::of(&own, &self.draft.document),
        });
        match taken_names.place(server, beside) {
            Placement::Same { name, .. } => {
                let mut limits = server.declared.body.clone();
                limits
                    .as_object_mut()
                    .into_iter()
                    .for_each(|keys| keys.retain(|key, _| key != "disabled"));
                let added = match add_limits(&mut self.draft, &name, &limits) {
                    true => ", which now has its limits on tools too",
                    false => "",
                };
                let is_on = own.iter().any(|it| it.name == name && it.body["disabled"] != true);
                if is_on && server.declared.body["disabled"] == true {
                    let error =
                        invalid(format!("it is switched off in {}, and not here", server.origin));
                    let hint =
                        format!("To switch it off here: {}", swb_command("disable", &[&name]));
                    self.result.problems.push(warning(Some(&name), error.hint(hint)));
                }
                report.skipped = Some(format!("it is already there as {name:?}{added}"));
                report.name = name;
            }
            Placement::New(name) => {
                let problems = &mut self.result.problems;
                problems.extend(server.warnings(&name));
                let mut body = server.declared.body.clone();
                // It is read only for its problems.
                self.loader.entry_for(
                    server.project.as_deref(),
                    &name,
                    &server.declared.table(&server.document),
                    problems,
                );
                for own in own.iter().filter(|own| own.name == name) {
                    adjustment::apply(&own.body, &mut body);
                    restrict_as(&mut body, &own.body);
                }
                self.draft.set(&name, &body);
                report.name = name;
            }
        }
        Ok(())
    }

    /// Turns the draft to the servers of a project, or to the user's own. Returns the project's key.
    fn enter(&mut self, project: Option<&Path>) -> Result<Option<String>> {
        let key = project
            .map(|it| projects::key_for(it, &self.draft.document, &self.loader.folders.home));
        self.draft = self.draft.reread()?.within(key.clone());
        Ok(key)
    }
}

/// Makes our entry `name` rule out all that `limits` does, or adds an adjustment that does. Returns
/// whether anything changed.
fn add_limits(draft: &mut Draft, name: &str, limits: &Value) -> bool {
    let Some(own) = draft.servers().into_iter().find(|own| own.name == name) else {
        draft.set(name, limits);
        return true;
    };
    let mut body = own.body.clone();
    restrict_as(&mut body, limits);
    for key in RULE_KEYS.into_iter().chain(["disabled"]).filter(|key| body[key] != own.body[key]) {
        let path: Vec<&str> = own.path.iter().map(String::as_str).chain([key]).collect();
        draft.set_at(&path, &body[key]);
    }
    body != own.body
}

fn restrict(body: &mut Value, findings: &[Finding]) {
    for finding in findings {
        match &finding.effect {
            Effect::Off => restrict_as(body, &json!({"disabled": true})),
            Effect::Limits { only, denied } => {
                restrict_as(body, &json!({"includeTools": only, "excludeTools": denied}));
            }
            _ => {}
        }
    }
}

/// Makes an entry rule out all that the entry `other` does.
fn restrict_as(body: &mut Value, other: &Value) {
    if other["disabled"] == true {
        body["disabled"] = true.into();
    }
    exclude(body, serde_json::from_value(other["excludeTools"].clone()).unwrap_or_default());
    // A tool must be in both of these lists.
    const LISTS: [&str; 2] = ["includeTools", "tools"];
    for included in LISTS.iter().map(|key| &other[key]).filter(|it| it.is_array()) {
        match LISTS.into_iter().find(|key| body.get(key).is_none_or(|it| it == included)) {
            Some(free) => body[free] = included.clone(),
            None => {
                let is_in_both =
                    |it: &Value| included.as_array().is_some_and(|all| all.contains(it));
                body["tools"].as_array_mut().into_iter().for_each(|list| list.retain(is_in_both));
            }
        }
    }
}
