//! Decides which images and PDFs a refused request goes without. Only as many go as must.

use serde_json::Value;
use swb_protocol::{Image, Role};

use super::PDF;
use super::complaint::Complaint;
use super::conversation::{Conversation, attachment_id};

const ABOUT_IMAGES: [&str; 3] = ["image", "vision", "multimodal"];
/// Past this many, finding the refused one by trial would take too many requests.
const MOST_SUSPECTS: usize = 4;

/// The search for what a provider will not take, over the retries of one request.
#[derive(Default)]
pub struct Search {
    /// The ids of those that are left out.
    pub left_out: Vec<String>,
    /// One that is left out on trial, and those that have been tried and were not the cause.
    suspect: Option<String>,
    cleared: Vec<String>,
}

impl Search {
    /// Leaves out what the complaint names or may mean, and returns that in words.
    pub fn narrow(
        &mut self,
        complaint: &Complaint,
        sent: &Conversation,
        body: &[u8],
    ) -> Option<&'static str> {
        let all = carried(sent, 0);
        if let Some(named) = named_by_place(complaint, body, &all) {
            return self.leave_out(&[named], "one image or PDF");
        }
        if complaint.is_too_large() {
            return self
                .leave_out(&all[..all.len().div_ceil(2)], "that much, so the oldest images go");
        }
        if !complaint.is_about(&ABOUT_IMAGES) || all.is_empty() {
            return None;
        }
        // The provider has taken all that came before its last reply.
        let last_reply = sent.turns.iter().rposition(|turn| turn.message.role == Role::Assistant);
        let new = carried(sent, last_reply.unwrap_or(0));
        let mut ids: Vec<_> = new.iter().map(|it| attachment_id(it)).collect();
        if let Some(suspect) = self.suspect.take() {
            self.left_out.retain(|id| *id != suspect);
            ids.push(suspect.clone());
            self.cleared.push(suspect);
        }
        match ids
            .iter()
            .find(|id| !self.cleared.contains(id))
            .filter(|_| (2..=MOST_SUSPECTS).contains(&ids.len()))
        {
            Some(id) => self.left_out.push(self.suspect.insert(id.clone()).clone()),
            None if ids.is_empty() => return self.leave_out(&all, "the images"),
            None => self.left_out.extend(ids),
        }
        Some("an image")
    }

    /// Servers that take no PDF seldom say so, so this is the last thing to try.
    pub fn drop_documents(&mut self, sent: &Conversation) -> Option<&'static str> {
        let mut documents = carried(sent, 0);
        documents.retain(|it| it.mime_type == PDF);
        self.leave_out(&documents, "the PDFs")
    }

    fn leave_out(&mut self, attachments: &[&Image], words: &'static str) -> Option<&'static str> {
        self.left_out.extend(attachments.iter().map(|it| attachment_id(it)));
        (!attachments.is_empty()).then_some(words)
    }
}

/// The attachments from the message at `start` on, the oldest first.
fn carried<'a>(sent: &'a Conversation, start: usize) -> Vec<&'a Image> {
    sent.turns[start..].iter().flat_map(|turn| &turn.message.images).collect()
}

/// Follows a path such as `messages.2.content.0.tool_result.content.1` through the request. Some of
/// its steps name a type, and lead nowhere.
fn named_by_place<'a>(complaint: &Complaint, body: &[u8], all: &[&'a Image]) -> Option<&'a Image> {
    let path = complaint.place().filter(|_| !all.is_empty())?;
    let body: Value = serde_json::from_slice(body).ok()?;
    let part = path.split(['.', '[', ']']).fold(&body, |part, step| {
        step.parse::<usize>().map_or_else(|_| part.get(step), |at| part.get(at)).unwrap_or(part)
    });
    let part = part.to_string();
    let mut inside = all.iter().filter(|it| part.contains(&format!("{}\"", it.data)));
    inside.next().filter(|_| inside.next().is_none()).copied()
}
