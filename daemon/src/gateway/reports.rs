//! What a host's hook says of each call before the host makes it: which agent is calling, and from
//! which folder. The hook calls a tool that no list has, on the connection that the call will take.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use swb_protocol::{Json, Object};

use super::Host;
use crate::blocking;
use crate::clients::Thread;
use crate::config::Checkout;

/// Where Claude Code puts a call's id.
const CALL_ID: &str = "claudecode/toolUseId";
/// For each host. A report whose call is declined or never made is not claimed.
const MOST_KEPT: usize = 1024;
const LONGEST_REPORT: usize = 8192;

#[derive(Default)]
pub struct Reports(Mutex<VecDeque<Report>>);

struct Report {
    call: String,
    thread: Option<Thread>,
    /// It is kept even then, since a call that needs input comes again under the same id.
    is_claimed: bool,
}

/// The arguments that the hook gives.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Said {
    call: String,
    /// Empty for the main agent.
    agent: String,
    agent_type: String,
    folder: PathBuf,
}

impl Host {
    /// It never fails, so that the hook has no effect on its call.
    pub(super) async fn take_report(&self, params: &Object) -> Json {
        let arguments = params.get("arguments").filter(|it| it.text().len() <= LONGEST_REPORT);
        let said: Said = arguments.and_then(|it| it.parse().ok()).unwrap_or_default();
        let Said { call, agent, agent_type, folder } = said;
        let folder = self.other_worktree(folder).await;
        let thread = match (agent.is_empty(), &folder) {
            (true, None) => None,
            (true, Some(folder)) => {
                let name = folder.file_name().unwrap_or_default().display();
                Some((folder.display().to_string(), format!("main agent in {name}"), false))
            }
            (false, _) => {
                let kind = Some(&*agent_type).filter(|it| !it.is_empty()).unwrap_or("sub-agent");
                Some((agent.clone(), format!("{kind:.40} {agent:.40}"), true))
            }
        };
        let thread = thread.map(|(id, label, is_sub_agent)| Thread {
            id,
            label,
            is_sub_agent,
            is_followed: true,
            folder,
        });
        self.reports.keep(Report { call, thread, is_claimed: false });
        Json::of(&json!({"content": []}))
    }

    async fn other_worktree(&self, folder: PathBuf) -> Option<PathBuf> {
        let host = &self.guard.client;
        let own = host.cwd.clone().filter(|own| *own != folder && folder.is_absolute())?;
        let caller = host.caller();
        let subject = format!("the folder {}", folder.display());
        blocking::run(subject, move || counterpart(&own, &folder, caller.home())).await.ok()?
    }
}

impl Reports {
    /// The agent that was reported to make this call.
    pub fn claim(&self, meta: &Object) -> Option<Thread> {
        let mut reports = self.0.lock();
        reports.front()?;
        let call: String = meta.read(CALL_ID)?;
        let report = reports.iter_mut().rfind(|report| report.call == call)?;
        report.is_claimed = true;
        report.thread.clone()
    }

    fn keep(&self, report: Report) {
        let mut reports = self.0.lock();
        if reports.len() >= MOST_KEPT {
            let oldest = reports.iter().position(|it| it.is_claimed);
            reports.remove(oldest.unwrap_or(0));
        }
        reports.push_back(report);
    }
}

/// If `folder` is in another worktree of the host's repository, what stands there for the host's own
/// folder. That is the worktree itself, unless the host was started below the top of its own.
#[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
fn counterpart(of_host: &Path, folder: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let [of_host, folder] = [of_host, folder].map(|it| dunce::canonicalize(it).ok());
    let (of_host, folder) = (of_host?, folder?);
    let own = Checkout::around(&of_host, home)?;
    // The agent may have gone into a submodule of its worktree.
    let mut around = folder.ancestors().filter_map(|it| Checkout::around(it, home));
    let other = around.find(|it| it.is_beside(&own)).filter(|it| it.worktree != own.worktree)?;
    let same_place = other.worktree.join(of_host.strip_prefix(&own.worktree).ok()?);
    let same_place = dunce::canonicalize(same_place).ok();
    Some(same_place.filter(|it| it.starts_with(&other.worktree)).unwrap_or(other.worktree))
}
