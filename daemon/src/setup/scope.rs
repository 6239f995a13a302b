//! `swb scope`: who shares an instance of a server.

use serde_json::json;
use swb_protocol::{Edited, ErrorKind, Result, ScopeParams, TrustParams};

use super::edit::open_for;
use super::switch::no_such_server;
use crate::config::policy::trust::hash;
use crate::config::{Caller, Layer, Scope, Settings};

/// Writes the scope in the server's entry, or for an imported server, in an entry of the user's own
/// that adjusts it. Follow it with a reload.
pub fn set_scope(settings: &Settings, params: ScopeParams, caller: &Caller) -> Result<Edited> {
    let ScopeParams { server, scope } = params;
    if Scope::CHOICES.iter().all(|(name, _)| *name != scope) {
        let names = Scope::CHOICES.map(|(name, _)| name).join(", ");
        return Err(ErrorKind::InvalidParams
            .error(format!("{scope:?} is not a scope"))
            .hint(format!("The scopes are: {names}")));
    }
    let config = settings.current();
    let workspace = caller.workspace.as_deref();
    let entry = config
        .server(&server, workspace)
        .ok_or_else(|| no_such_server(&config, &server, workspace))?;
    let mut draft = open_for(settings, entry)?;
    let own = draft.servers().into_iter().find(|it| *it.name == *entry.name);
    let Some(mut own) = own else {
        draft.set(&entry.name, &json!({"scope": scope}));
        draft.save()?;
        return Ok(Edited { file: draft.document.path, problems: Vec::new() });
    };
    let is_approved = |layer: &Layer| {
        layer.for_review.iter().any(|it| it.trusted && it.hash == hash(&own.name, &own.body))
    };
    let was_trusted =
        entry.project.as_ref().and_then(|it| config.projects.get(it)).is_some_and(is_approved);
    let path: Vec<&str> = own.path.iter().map(String::as_str).chain(["scope"]).collect();
    draft.set_at(&path, &scope.as_str().into());
    draft.save()?;
    // The user has just made this change, so it needs no second approval.
    if was_trusted {
        own.body["scope"] = scope.into();
        let approve = vec![hash(&own.name, &own.body)];
        super::trust(settings, TrustParams { approve, ..TrustParams::default() }, caller)?;
    }
    Ok(Edited { file: draft.document.path, problems: Vec::new() })
}
