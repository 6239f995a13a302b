//! Decides whether a model's call may run. Nothing overrides a deny rule, and silence is a no.

use std::collections::HashSet;

use swb_protocol::{ApprovalParams, AskParams, Decision, ErrorKind, Progress, Result};
use tokio::sync::Mutex;

use super::warning;
use crate::config::{Globs, Settings, Verdict};
use crate::tools::Audience;

pub struct Consent<'a> {
    settings: &'a Settings,
    yes: bool,
    allow: Globs,
    /// The tools that have been warned about. It is held through a question, so that the user sees
    /// one at a time.
    warned: Mutex<HashSet<String>>,
}

impl<'a> Consent<'a> {
    pub fn new(settings: &'a Settings, params: &AskParams) -> Result<Self> {
        let allow = Globs::new(&params.allow)?;
        Ok(Self { settings, yes: params.yes, allow, warned: Mutex::default() })
    }

    /// The error is worded for the model.
    pub async fn obtain(
        &self,
        audience: &dyn Audience,
        request: ApprovalParams,
        read_only: bool,
    ) -> Result<()> {
        let (server, name) =
            (request.server.clone(), format!("{}.{}", request.server, request.tool));
        let rule = self.settings.current().approvals.verdict(&server, &request.tool);
        let granted = self.yes || self.allow.matches(&name);
        let why = match decide(rule, read_only, granted) {
            Some(true) => return Ok(()),
            Some(false) => "the user's rules forbid this tool",
            None => {
                let mut warned = self.warned.lock().await;
                match audience.approve(request).await {
                    Some(Decision::Once) => return Ok(()),
                    Some(_) => "the user declined this call",
                    None => {
                        if warned.insert(name.clone()) {
                            audience.report(nobody_to_ask(&server, &name));
                        }
                        "this tool needs the user's approval, and there is nobody to ask"
                    }
                }
            }
        };
        Err(ErrorKind::NotPermitted.error(format!("Not run: {why}.")).hint("Do not try it again."))
    }
}

/// Whether the call may run, unless the user must be asked.
fn decide(rule: Option<Verdict>, read_only: bool, granted: bool) -> Option<bool> {
    match rule {
        Some(Verdict::Deny) => Some(false),
        Some(Verdict::Allow) => Some(true),
        Some(Verdict::Ask) => granted.then_some(true),
        None => (granted || read_only).then_some(true),
    }
}

fn nobody_to_ask(server: &str, name: &str) -> Progress {
    let glob = globset::escape(name);
    let word = shlex::try_quote(&glob).unwrap_or("SERVER.TOOL".into());
    let problem = warning(
        Some(server),
        format!("{name} was not run: it needs approval, and there is nobody to ask"),
        format!("Add --allow {word} to approve it, or --yes to approve every tool."),
    );
    Progress::Warning { problem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_come_before_flags_and_hints() {
        for (rule, read_only, granted, expected) in [
            (Some(Verdict::Deny), true, true, Some(false)),
            (Some(Verdict::Allow), false, false, Some(true)),
            (Some(Verdict::Ask), true, false, None),
            (Some(Verdict::Ask), false, true, Some(true)),
            (None, true, false, Some(true)),
            (None, false, true, Some(true)),
            (None, false, false, None),
        ] {
            assert_eq!(
                decide(rule, read_only, granted),
                expected,
                "{rule:?} {read_only} {granted}"
            );
        }
    }
}
