//! Asks the user about a model's call, if its verdict says to. Silence is a no.

use std::collections::HashSet;
use std::sync::Arc;

use swb_protocol::{ApprovalParams, AskParams, Decision, ErrorKind, Progress, Result, quoted};
use tokio::sync::Mutex;

use super::asker::{Approval, Asker};
use super::warning::warning;
use crate::access::Verdict;
use crate::config::{Entry, Globs, Settings};
use crate::setup;
use crate::tools::Observer;

pub struct ApprovalGate<'a> {
    asker: &'a dyn Asker,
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
        asker: &'a dyn Asker,
        params: &AskParams,
        approved: &[String],
    ) -> Result<Self> {
        let allow = Globs::new(&params.allow)?;
        let approved = approved.to_vec().into();
        Ok(Self { asker, settings, yes: params.yes, allow, approved, warned: Mutex::default() })
    }

    pub fn approved_for_chat(&self) -> Vec<String> {
        self.approved.lock().clone()
    }

    /// The error is worded for the model.
    pub async fn obtain(
        &self,
        observer: &dyn Observer,
        request: ApprovalParams,
        entry: &Arc<Entry>,
        verdict: &Verdict,
    ) -> Result<()> {
        let server = request.server.clone();
        let tool = request.tool.clone();
        let name = format!("{server}.{tool}");
        let refuse = |why: &str| {
            Err(ErrorKind::NotPermitted
                .error(format!("Not run: {why}."))
                .hint("Do not try it again."))
        };
        let is_by_rule = match verdict {
            Verdict::Allow => return Ok(()),
            Verdict::Ask { is_by_rule } => *is_by_rule,
            Verdict::Refuse(_) => return refuse("the user's rules forbid this tool"),
        };
        // A chat may be continued in another project, whose server of this name is another.
        let in_chat = match &entry.project {
            Some(project) => format!("{name} in {}", project.display()),
            None => name.clone(),
        };
        let is_granted =
            || self.yes || self.allow.matches(&name) || self.approved.lock().contains(&in_chat);
        if is_granted() {
            return Ok(());
        }
        let mut warned = self.warned.lock().await;
        if is_granted() {
            return Ok(());
        }
        match self.asker.approve(request, observer).await {
            Approval::Decided(Decision::Once) => {}
            Approval::Decided(decision @ (Decision::Chat | Decision::Always)) => {
                self.approved.lock().push(in_chat.clone());
                if decision == Decision::Always
                    && let Err(why) = self.remember(entry, tool, is_by_rule).await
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
            Approval::Decided(_) => return refuse("the user declined this call"),
            Approval::NotAnsweredInTime => {
                return refuse("this call was declined, since the user did not approve it in time");
            }
            Approval::NobodyToAsk => {
                if warned.insert(name.clone()) {
                    observer.report(nobody_to_ask(&server, &name));
                }
                return refuse("this tool needs the user's approval, and there is nobody to ask");
            }
        }
        Ok(())
    }

    async fn remember(&self, entry: &Arc<Entry>, tool: String, is_by_rule: bool) -> Result<()> {
        if is_by_rule {
            return Err(ErrorKind::Config.error("a rule in approvals.ask covers it"));
        }
        if entry.is_attached() {
            return Err(
                ErrorKind::Config.error("its server is the editor's, and is not in the config")
            );
        }
        let entry = Arc::clone(entry);
        setup::edit(self.settings, move |settings| setup::allow(settings, &entry, &tool)).await
    }
}

fn nobody_to_ask(server: &str, name: &str) -> Progress {
    let glob = Globs::literal(name);
    let word = quoted(&glob);
    let problem = warning(
        Some(server),
        format!("{name} was not run: it needs approval, and there is nobody to ask"),
        format!("Add --allow {word} to approve it, or --yes to approve every tool."),
    );
    Progress::Warning { problem }
}
