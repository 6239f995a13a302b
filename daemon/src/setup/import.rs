//! `swb import`: copies other programs' servers into the user's file.

use std::collections::HashMap;

use serde_json::Value;
use swb_protocol::{ImportParams, ImportResult, Imported, Result};

use super::draft::Draft;
use super::edit::demo_removal_warning;
use crate::config::files::editors::Editor;
use crate::config::files::outline;
use crate::config::servers::adjustment;
use crate::config::servers::imports::{Placement, TakenNames, exclude, identity};
use crate::config::{Caller, Settings, workspace_of};

/// Copies servers into the user's file. Follow it with a reload.
pub fn import(settings: &Settings, params: ImportParams, caller: &Caller) -> Result<ImportResult> {
    let mut draft = Draft::open(settings)?;
    let mut taken_names = TakenNames::of(&outline::servers(&draft.document).0, &draft.document);
    let mut result = ImportResult { file: settings.places.config.clone(), ..Default::default() };
    let folder = caller.workspace.as_deref().unwrap_or(draft.document.folder()).to_owned();
    let mut has_changed = false;
    settings.with_loader(|loader| -> Result<()> {
        let problems = &mut result.problems;
        let mut found = Vec::new();
        for source in &params.sources {
            found.extend(loader.importer().read_with_tool_rules(source, &folder, problems)?);
        }
        for editor in Editor::ALL.iter().filter(|_| params.sources.is_empty()) {
            // Most of them are not installed.
            found.extend(
                loader
                    .importer()
                    .read_with_tool_rules(editor.name(), &folder, problems)
                    .unwrap_or_default(),
            );
        }
        let mut entries_in: HashMap<_, HashMap<_, _>> = HashMap::new();
        for server in &found {
            entries_in
                .entry(server.document.path.clone())
                .or_default()
                .insert(server.declared.name.clone(), identity(&server.declared.body));
        }
        for server in found {
            let mut name = server.declared.name.clone();
            // One project's server becomes everyone's only when it is asked for from there.
            let elsewhere = server.project.as_ref().filter(|project| {
                params.sources.is_empty()
                    || caller.workspace != Some(workspace_of(project, caller.home()))
            });
            let mut skipped = server.skipped.clone().or(elsewhere.map(|project| {
                let project = project.display();
                format!("it is for {project} alone; to copy it, run there: swb import claude-code")
            }));
            match skipped
                .is_none()
                .then(|| taken_names.place(&server, &entries_in[&server.document.path]))
            {
                None => {}
                Some(Placement::Same { name, .. }) => {
                    let added = match add_limits(&mut draft, &name, &server.declared.body)? {
                        true => ", which now has its limits on tools too",
                        false => "",
                    };
                    has_changed |= !added.is_empty();
                    skipped = Some(format!("it is already there as {name:?}{added}"));
                }
                Some(Placement::New(free)) => {
                    name = free;
                    problems.extend(server.warnings(&name));

                    let table = server.declared.table(&server.document);
                    // It is read only for its problems.
                    loader.entry(&name, &table, problems);
                    let mut body = server.declared.body.clone();
                    let own = outline::servers(&draft.document).0;
                    for own in own.iter().filter(|own| own.name == name) {
                        adjustment::apply(&own.body, &mut body);
                    }
                    draft.set(&name, &body);
                    has_changed = true;
                }
            }
            result.servers.push(Imported { name, source: server.document.path.clone(), skipped });
        }
        Ok(())
    })?;
    if !params.dry_run && has_changed {
        draft.save()?;
        result.problems.extend(demo_removal_warning(settings));
    }
    Ok(result)
}

/// Makes our entry `name` rule out all that its imported `copy` does. Returns whether that changed it.
fn add_limits(draft: &mut Draft, name: &str, copy: &Value) -> Result<bool> {
    if copy.get("excludeTools").is_none() && copy.get("includeTools").is_none() {
        return Ok(false);
    }
    let declared = outline::servers(&draft.reread()?.document).0;
    let Some(own) = declared.into_iter().find(|own| own.name == name) else { return Ok(false) };
    let mut body = own.body.clone();
    exclude(&mut body, serde_json::from_value(copy["excludeTools"].clone()).unwrap_or_default());
    if let Some(included) = copy.get("includeTools") {
        // A tool must be in both of these lists.
        let free = ["includeTools", "tools"]
            .into_iter()
            .find(|key| body.get(key).is_none_or(|it| it == included));
        let both = || {
            included
                .as_array()
                .into_iter()
                .flatten()
                .filter(|it| own.body["tools"].as_array().is_some_and(|all| all.contains(it)))
                .cloned()
                .collect()
        };
        body[free.unwrap_or("tools")] = if free.is_some() { included.clone() } else { both() };
    }
    for key in ["excludeTools", "includeTools", "tools"]
        .into_iter()
        .filter(|key| body[key] != own.body[key])
    {
        let path: Vec<&str> = own.path.iter().map(String::as_str).chain([key]).collect();
        draft.set_at(&path, &body[key]);
    }
    Ok(body != own.body)
}
