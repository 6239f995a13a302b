//! Puts a call to the user for approval. Anything but a choice that allows it is a no.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome,
    RequestPermissionRequest,
};
use swb_protocol::{ApprovalParams, Decision};

use super::editor::SessionView;

const TICK: Duration = Duration::from_millis(50);
const CHOICES: [(&str, &str, Kind, Decision); 4] = [
    ("once", "Allow once", Kind::AllowOnce, Decision::Once),
    ("chat", "Allow in this chat", Kind::AllowAlways, Decision::Chat),
    ("always", "Always allow", Kind::AllowAlways, Decision::Always),
    ("no", "Reject", Kind::RejectOnce, Decision::No),
];

/// Waits for the answer while `still_open` holds, and then withdraws the question. `None` means
/// that the editor has cancelled the turn.
pub fn ask(
    view: &SessionView,
    call: &ApprovalParams,
    mut still_open: impl FnMut() -> bool,
) -> Option<Decision> {
    let options = CHOICES.map(|(id, name, kind, _)| PermissionOption::new(id, name, kind));
    let call = view.transcript.proposal(call);
    let request = RequestPermissionRequest::new(view.id.clone(), call, options.into());
    let question = view.editor.send_request(request);
    let withdrawal = question.cancellation_handle();
    let (sender, answer) = mpsc::sync_channel(1);
    // If the editor has gone the sender is dropped, which the loop takes for a no.
    let _ = question.on_receiving_result(async move |response| {
        let _ = sender.try_send(response);
        Ok(())
    });
    loop {
        match answer.recv_timeout(TICK) {
            Ok(Ok(response)) => return decision(&response.outcome),
            Err(RecvTimeoutError::Timeout) if still_open() => {}
            _ => {
                let _ = withdrawal.cancel();
                return Some(Decision::No);
            }
        }
    }
}

fn decision(outcome: &RequestPermissionOutcome) -> Option<Decision> {
    let RequestPermissionOutcome::Selected(selected) = outcome else { return None };
    let choice = CHOICES.into_iter().find(|(id, ..)| *id == &*selected.option_id.0);
    Some(choice.map_or(Decision::No, |(.., decision)| decision))
}
