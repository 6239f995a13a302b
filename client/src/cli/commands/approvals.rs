//! `approvals`: the calls of detached turns that wait for the user.

use swb_protocol::{
    ApprovalAnswer, ApprovalList, ApprovalsAnswer, ApprovalsList, Decision, Empty, Result,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, BOLD, DIM, NAME, PLAIN, StyledText};

pub const HELP: &str = "\
Examples:
  swb approvals                          The calls that wait
  swb approvals allow 3fa9c10b2e         Let one run
  swb approvals allow 3fa9c10b2e --chat  Let its tool run for the rest of that chat
  swb approvals deny 3fa9c10b2e";

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the calls that wait, the oldest first
    List,
    /// Let a call run
    Allow {
        id: String,
        /// Also allow its tool for the rest of that chat
        #[arg(long)]
        chat: bool,
        /// Also allow its tool from now on
        #[arg(long, conflicts_with = "chat")]
        always: bool,
    },
    /// Decline a call. The turn goes on without it
    Deny { id: String },
}

pub fn run(action: Option<Action>, format: Format) -> Result<()> {
    let mut client = CliClient::open()?;
    let (id, decision) = match action.unwrap_or(Action::List) {
        Action::List => {
            return format
                .show(&client.request::<ApprovalsList>("Listing approvals", &Empty {})?, list);
        }
        Action::Allow { id, always: true, .. } => (id, Decision::Always),
        Action::Allow { id, chat: true, .. } => (id, Decision::Chat),
        Action::Allow { id, .. } => (id, Decision::Once),
        Action::Deny { id } => (id, Decision::No),
    };
    let done = client.request::<ApprovalsAnswer>("Answering", &ApprovalAnswer { id, decision })?;
    format.done(&done, if decision == Decision::No { "Declined." } else { "Allowed." })
}

/// The arguments are shown whole, since they are what the user approves.
fn list(ApprovalList { approvals }: &ApprovalList) -> Result<()> {
    for call in approvals {
        let folder =
            call.workspace.as_ref().map(|it| format!(" in {}", it.display())).unwrap_or_default();
        let title = StyledText::of(BOLD, &call.id)
            .plain("  ")
            .styled(NAME, format!("{}.{}", call.server, call.tool))
            .styled(
                DIM,
                format!("  from the chat \"{}\"{folder}, until {}", call.chat, call.expires_at),
            );
        let arguments = StyledText::default().block(PLAIN, JsonView::of(&call.arguments).pretty());
        terminal::print([title.exact(), arguments.exact()])?;
    }
    terminal::say(match approvals.is_empty() {
        true => "No call waits for approval.",
        false => "To answer one, run `swb approvals allow ID` or `swb approvals deny ID`.",
    });
    Ok(())
}
