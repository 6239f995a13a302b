//! `swb import`: copies other programs' servers into the user's file.

use swb_protocol::{ImportParams, ImportResult, Imported, Result};

use super::draft::Draft;
use super::edit::demo_removal_warning;
use crate::config::files::editors::Editor;
use crate::config::files::outline;
use crate::config::servers::imports::{Placement, TakenNames};
use crate::config::{Caller, Settings, workspace_of};

/// Copies servers into the user's file. Follow it with a reload.
pub fn import(settings: &Settings, params: ImportParams, caller: &Caller) -> Result<ImportResult> {
    let mut draft = Draft::open(settings)?;
    let mut taken_names = TakenNames::of(&outline::servers(&draft.document).0, &draft.document);
    let mut result = ImportResult { file: settings.places.config.clone(), ..Default::default() };
    let folder = caller.workspace.as_deref().unwrap_or(draft.document.folder()).to_owned();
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
            match skipped.is_none().then(|| taken_names.place(&server)) {
                None => {}
                Some(Placement::Same { name, .. }) => {
                    skipped = Some(format!("it is already there as {name:?}"));
                }
                Some(Placement::New(free)) => {
                    name = free;
                    problems.extend(server.warnings(&name));

                    let table = server.declared.table(&server.document);
                    // It is read only for its problems.
                    loader.entry(&name, &table, problems);
                    draft.set(&name, &server.declared.body);
                }
            }
            result.servers.push(Imported { name, source: server.document.path.clone(), skipped });
        }
        Ok(())
    })?;
    if !params.dry_run && result.servers.iter().any(|server| server.skipped.is_none()) {
        draft.save()?;
        result.problems.extend(demo_removal_warning(settings));
    }
    Ok(result)
}
