//! Decides whether a model's call may run. Nothing overrides a deny rule, and silence is a no.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use swb_protocol::{ApprovalParams, AskParams, Decision, ErrorKind, Progress, Result};
use tokio::sync::Mutex;

use super::warning::warning;
use crate::config::{Globs, Settings, Verdict};
use crate::setup;
use crate::tools::Observer;

/// Asks the client that started a turn whether a tool may run. `None` means that it cannot say.
pub type Approver<'a> = &'a (dyn Fn(ApprovalParams) -> BoxFuture<'static, Option<Decision>> + Sync);

pub struct ApprovalGate<'a> {
    approver: Approver<'a>,
    settings: &'a Arc<Settings>,
    yes: bool,
    allow: Globs,
    /// The tools that the user has approved for this chat.
    approved: parking_lot::Mutex<Vec<String>>,
    /// The tools that have been warned about. It is held through a question, so that the user sees
    /// one at a time, and an answer for the chat covers the calls that were waiting.
    warned: Mutex<HashSet<String>>,
}

impl<'a> ApprovalGate<'a> {
    pub fn new(
        settings: &'a Arc<Settings>,
        approver: Approver<'a>,
        params: &AskParams,
        approved: &[String],
    ) -> Result<Self> {
        let allow = Globs::new(&params.allow)?;
        let approved = approved.to_vec().into();
        Ok(Self { approver, settings, yes: params.yes, allow, approved, warned: Mutex::default() })
    }

    pub fn approved_for_chat(&self) -> Vec<String> {
        self.approved.lock().clone()
    }

    /// The error is worded for the model.
    pub async fn obtain(
        &self,
        observer: &dyn Observer,
        request: ApprovalParams,
        read_only: bool,
    ) -> Result<()> {
        let server = request.server.clone();
        let tool = request.tool.clone();
        let name = format!("{server}.{tool}");
        let refuse = |why: &str| {
            Err(ErrorKind::NotPermitted
                .error(format!("Not run: {why}."))
                .hint("Do not try it again."))
        };
        let rule = || self.settings.current().approvals.verdict(&server, &tool);
        let ruling = || {
            let granted =
                self.yes || self.allow.matches(&name) || self.approved.lock().contains(&name);
            let allowed = decide(rule(), read_only, granted)?;
            Some(if allowed { Ok(()) } else { refuse("the user's rules forbid this tool") })
        };
        if let Some(ruling) = ruling() {
            return ruling;
        }
        let mut warned = self.warned.lock().await;
        if let Some(ruling) = ruling() {
            return ruling;
        }
        match (self.approver)(request).await {
            Some(Decision::Once) => {}
            Some(decision @ (Decision::Chat | Decision::Always)) => {
                self.approved.lock().push(name.clone());
                if decision == Decision::Always
                    && let Err(why) = self.remember(&name, rule()).await
                {
                    let message = format!("{name} is approved for this chat only: {}", why.message);
                    let problem = warning(
                        Some(&server),
                        message,
                        "See approvals in the config file: swb paths".into(),
                    );
                    observer.report(Progress::Warning { problem });
                }
            }
            Some(_) => return refuse("the user declined this call"),
            None => {
                if warned.insert(name.clone()) {
                    observer.report(nobody_to_ask(&server, &name));
                }
                return refuse("this tool needs the user's approval, and there is nobody to ask");
            }
        }
        Ok(())
    }

    async fn remember(&self, name: &str, rule: Option<Verdict>) -> Result<()> {
        match rule {
            Some(Verdict::Ask) => Err(ErrorKind::Config.error("a rule in approvals.ask covers it")),
            _ => {
                let glob = globset::escape(name);
                setup::edit(self.settings, move |settings| setup::allow(settings, &glob)).await
            }
        }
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
