//! Entries that a client brings for its own connection, as an editor does over ACP.

use std::sync::Arc;

use swb_protocol::{Json, Problem, Result, Severity};

use super::caller::Caller;
use super::files::document::{Document, Format};
use super::files::outline::{self, CONTAINERS};
use super::problem::invalid;
use super::servers::entry::Entry;
use super::servers::launch::Target;
use super::servers::scope::Scope;
use super::settings::Settings;
use crate::editors::variables::escape;

/// `None` if the entry adds nothing: it is our own bridge, or the config runs the same server
/// under that name, and that one is shared.
pub fn attach(
    settings: &Settings,
    name: &str,
    body: &Json,
    caller: &Caller,
) -> Result<Option<Arc<Entry>>> {
    let config = settings.current();
    let text = format!(r#"{{"mcpServers": {{{}: {}}}}}"#, Json::of(name), escape(body.text()));
    let folder = caller.workspace.as_deref().unwrap_or(&settings.places.data);
    let document = Document::parse(
        &folder.join("(client)"),
        &text,
        Format::UserConfig,
        &config.limits.for_files(),
    )?;
    let declared = outline::members(&document, CONTAINERS[0]).pop();
    let declared =
        declared.ok_or_else(|| invalid(format!("the entry for {name:?} is not an object")))?;

    let mut problems: Vec<Problem> = Vec::new();
    let entry = settings
        .with_loader(|loader| loader.entry(name, &declared.table(&document), &mut problems));
    if let Some(fault) = problems.into_iter().find(|problem| problem.severity == Severity::Error) {
        return Err(invalid(fault.message));
    }
    let Some(mut entry) = entry else { return Ok(None) };
    entry.scope = Scope::Client;
    entry.attachment = Some(fastrand::u64(..));
    entry.pin = super::Pin::Off;
    entry.source = None;
    let launch = entry.launch(caller)?;
    let namesake =
        config.server(name, caller.workspace.as_deref()).and_then(|e| e.launch(caller).ok());
    let is_shared = namesake.is_some_and(|shared| match (&shared.target, &launch.target) {
        (Target::Program(a), Target::Program(b)) => {
            (&a.command, &a.args, &a.env) == (&b.command, &b.args, &b.env)
                && (b.sandbox.is_none() || a.sandbox == b.sandbox)
        }
        _ => shared.fingerprint == launch.fingerprint,
    });
    let has_rules = entry.tool_rules.iter().flatten().any(|rules| !rules.is_empty());
    Ok((!is_shared || has_rules).then(|| Arc::new(entry)))
}
