//! Whoever a turn is for: a connected client, or for a detached turn, the queue of approvals.

use futures::future::BoxFuture;
use swb_protocol::{ApprovalParams, ClientToolCall, Decision};

use crate::tools::Observer;
use crate::wire::Outcome;

pub trait Asker: Sync {
    /// Asks whether a call may run, and tells `observer` while it waits.
    fn approve<'a>(
        &'a self,
        call: ApprovalParams,
        observer: &'a dyn Observer,
    ) -> BoxFuture<'a, Approval>;

    /// Runs one of the client's own tools. `None` means that the client has stopped answering.
    fn run_tool(&self, call: ClientToolCall) -> BoxFuture<'_, Option<Outcome>>;

    /// The turn has passed its checks, and in a stored chat its question is on disk.
    fn began(&self) {}
}

pub enum Approval {
    Decided(Decision),
    NobodyToAsk,
    NotAnsweredInTime,
}
