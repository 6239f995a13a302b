//! A conversation: its full messages, and what the model is shown of them.
//!
//! A message is on disk before anyone hears of it. An assistant's calls are written together with a
//! result for each that says "not run". That becomes "outcome unknown" before the call is sent, and
//! then the real result. So whenever a
//! turn ends, by a cancel or by `kill -9`, every call has its result.

use std::borrow::Cow;
use std::sync::Arc;

use swb_protocol::{ChatMessage, ErrorKind, Json, Result, Role, ToolCall};

use super::{paging, tool_messages};
use crate::blocking;
use crate::model::{Ending, ModelMessage};
use crate::store::{ChatState, Row, Store};

const NOT_STARTED: &str = "Not run: the turn was interrupted before this call was made.";
const INTERRUPTED: &str = "Outcome unknown: the turn was interrupted before this call's result was \
    recorded. It may have run. Check before repeating it.";

#[derive(Default)]
pub struct Transcript {
    pub state: ChatState,
    /// The messages that the summary does not cover.
    rows: Vec<Row>,
    /// The system prompt and the summary, then one entry for each row.
    view: Arc<Vec<ModelMessage>>,
    /// The capped results that were compacted away, if there is no store to read them from.
    compacted_results: Vec<ChatMessage>,
    /// `None` for a turn that is not stored.
    home: Option<(Store, String)>,
}

impl Transcript {
    pub async fn resume(store: &Store, name: &str) -> Result<Self> {
        let (state, rows) = store.resume_chat(name).await?.unwrap_or_default();
        let size = rows.iter().map(|row| size_of::<Row>() + row.message.content.len()).sum();
        let show_all = move || (Arc::new(rows.iter().map(shown).collect()), rows);
        let (view, rows) = blocking::compute(size, show_all).await;
        let home = Some((store.clone(), name.to_owned()));
        Ok(Self { state, rows, view, compacted_results: Vec::new(), home })
    }

    /// Takes in a history that the client keeps. The model sees `cap` bytes of each result.
    pub async fn restore(&mut self, messages: &[ChatMessage], cap: usize) -> Result<()> {
        for message in messages.iter().cloned() {
            match message.role {
                Role::System => {}
                Role::Tool => self.settle(message, cap).await?,
                Role::User | Role::Assistant => self.append(vec![message.into()]).await?,
            }
        }
        Ok(())
    }

    /// Completes the `messages` of a turn that was cut short, so that they can be sent as a history.
    pub fn add_missing_results(&self, messages: &mut Vec<ChatMessage>) {
        let last_round = self.rows.iter().rposition(|row| row.message.role != Role::Tool);
        let results = &self.rows[last_round.map_or(0, |at| at + 1)..];
        let has_calls = messages
            .iter()
            .rposition(|it| it.role != Role::Tool)
            .filter(|at| !messages[*at].tool_calls.is_empty());
        if let Some(reply) = has_calls.filter(|at| messages[*at].tool_calls.len() == results.len())
        {
            messages.splice(reply + 1.., results.iter().map(|row| row.message.clone()));
        }
    }

    /// Makes ready to answer the last question again. The old answer is overwritten only once there
    /// is a new one, and the calls that led to it stay, so that none is repeated unseen.
    pub fn reopen(&mut self) -> Result<()> {
        let is_answer = |row: &mut Row| {
            row.message.role == Role::Assistant && row.message.tool_calls.is_empty()
        };
        if self.rows.is_empty() {
            return Err(ErrorKind::InvalidParams.error("this chat has no question to answer again"));
        }
        if self.rows.pop_if(is_answer).is_some() {
            Arc::make_mut(&mut self.view).pop();
        }
        Ok(())
    }

    /// Keeps each refused turn from the model, which would refuse every later one for it.
    pub fn hide_refused_turns(&mut self) {
        let start = self.preamble_length();
        let role = |at: usize| self.rows[at].message.role;
        let opens_turn =
            |at: &usize| *at == 0 || role(*at) == Role::User && role(at - 1) != Role::User;
        let mut bounds: Vec<usize> = (0..self.rows.len()).filter(opens_turn).collect();
        bounds.push(self.rows.len());
        for turn in bounds.windows(2).map(|bounds| bounds[0]..bounds[1]) {
            let last_reply =
                self.rows[turn.clone()].iter().rfind(|row| row.message.role == Role::Assistant);
            if last_reply.is_some_and(|row| Ending::of(&row.message) == Ending::Refused) {
                // A turn that was compacted while it ran has its question in the summary.
                if self.rows[turn.start].message.role != Role::User
                    && let Some(summary) = &mut self.state.summary
                {
                    summary.truncate(
                        summary.find(super::compaction::QUESTION).unwrap_or(summary.len()),
                    );
                }
                // Nothing is sent for a blank system message.
                Arc::make_mut(&mut self.view)[start..][turn]
                    .fill(ChatMessage::new(Role::System, "").into());
            }
        }
    }

    /// The conversation as the model is to see it.
    pub fn view(&self) -> &Arc<Vec<ModelMessage>> {
        &self.view
    }

    /// The part of the view that compaction may take.
    pub fn recent(&self) -> &[ModelMessage] {
        &self.view[self.preamble_length()..]
    }

    /// The part of [`Transcript::recent`] that came after the last compaction.
    pub fn since_compaction(&self) -> &[ModelMessage] {
        let older = self.state.compacted_at.saturating_sub(self.state.summary_ends);
        self.recent().get(older as usize..).unwrap_or_default()
    }

    /// Whether the model can see a result that it may want more of.
    pub fn has_capped_results(&self) -> bool {
        let is_page = |row: &Row| row.message.name.as_deref() == Some(paging::NAME);
        self.rows.iter().any(|row| row.shown.is_some() || is_page(row))
    }

    /// The whole of a capped result. Reading a long one pushes it out of view, so it may be anywhere.
    async fn full_result(&self, call_id: &str) -> Result<Option<Cow<'_, str>>> {
        let in_view = self.rows.iter().filter(|row| row.shown.is_some()).map(|row| &row.message);
        let mut held = self.compacted_results.iter().chain(in_view);
        match (held.rfind(|it| it.tool_call_id.as_deref() == Some(call_id)), &self.home) {
            (None, Some((store, name))) => {
                Ok(store.capped_result(name, call_id).await?.map(Cow::from))
            }
            (found, _) => Ok(found.map(|message| Cow::from(&message.content))),
        }
    }

    /// Answers a call to the paging tool.
    pub async fn read_more(&self, arguments: &str, size: usize) -> Result<String> {
        let arguments = tool_messages::arguments(arguments)?.members();
        let wrong = |what: &str| ErrorKind::InvalidArguments.error(what);
        let call_id: String =
            arguments.read("call_id").ok_or_else(|| wrong("call_id must be a string"))?;
        let offset =
            arguments.read("offset").ok_or_else(|| wrong("offset must be a whole number"))?;
        let text = self.full_result(&call_id).await?;
        let text = text.ok_or_else(|| wrong("no result that was cut short has that call_id"))?;
        Ok(paging::page(&text, &call_id, offset, size))
    }

    pub fn set_preamble(&mut self, system: Option<&str>) {
        let system = system.map(|text| ChatMessage::new(Role::System, text));
        let summary = self.state.summary.as_ref().map(|summary| {
            ChatMessage::new(
                Role::User,
                format!("[A summary of the conversation so far]\n\n{summary}"),
            )
        });
        let earlier = ..self.preamble_length();
        Arc::make_mut(&mut self.view)
            .splice(earlier, system.into_iter().chain(summary).map(ModelMessage::from));
    }

    /// Adds messages, each call in them with its provisional result.
    pub async fn append(&mut self, entries: Vec<ModelMessage>) -> Result<()> {
        let first = self.rows.len();
        for ModelMessage { message, native } in entries {
            let open: Vec<_> = message
                .tool_calls
                .iter()
                .map(|call| tool_messages::unanswered(call, NOT_STARTED))
                .collect();
            self.push(message, native.as_ref().map(Json::of));
            for result in open {
                self.push(result, None);
            }
        }
        self.save(first..self.rows.len()).await
    }

    pub async fn note_start(&mut self, call: &ToolCall) -> Result<()> {
        self.settle(tool_messages::unanswered(call, INTERRUPTED), usize::MAX).await
    }

    /// Puts a call's real result in place of its provisional one. The model sees `cap` bytes of it.
    pub async fn settle(&mut self, result: ChatMessage, cap: usize) -> Result<()> {
        let Some(at) =
            self.rows.iter().rposition(|row| row.message.tool_call_id == result.tool_call_id)
        else {
            return Ok(());
        };
        let capped = result.content.len() > cap && result.name.as_deref() != Some(paging::NAME);
        self.rows[at].message = result;
        self.show(at, capped.then_some(cap));
        self.save(at..at + 1).await
    }

    /// Caps the results in view anew, to share `bytes` among them. Returns whether any got shorter.
    pub async fn tighten(&mut self, bytes: usize) -> Result<bool> {
        let results =
            self.rows.iter().enumerate().filter(|(_, row)| row.message.role == Role::Tool);
        let cap = paging::share(bytes, results.clone().count());
        let length = |row: &Row| row.shown.map_or(row.message.content.len(), |cap| cap as usize);
        let long: Vec<_> = results.filter(|(_, row)| length(row) > cap).map(|(at, _)| at).collect();
        for &at in &long {
            self.show(at, Some(cap));
            self.save(at..at + 1).await?;
        }
        Ok(!long.is_empty())
    }

    /// Shows the model `summary` in place of the first `count` recent messages.
    pub async fn compact(&mut self, count: usize, summary: String) -> Result<()> {
        let start = self.preamble_length();
        self.state.compacted_at = self.next_position();
        self.state.summary_ends += count as u32;
        self.state.summary = Some(summary);
        let unstored = |row: &Row| row.shown.is_some() && self.home.is_none();
        self.compacted_results
            .extend(self.rows.drain(..count).filter(unstored).map(|row| row.message));
        Arc::make_mut(&mut self.view).drain(start..start + count);
        let system = self.view.first().filter(|entry| entry.message.role == Role::System);
        self.set_preamble(system.map(|entry| entry.message.content.clone()).as_deref());
        self.save(0..0).await
    }

    fn push(&mut self, message: ChatMessage, native: Option<Json>) {
        let row = Row { position: self.next_position(), message, native, shown: None };
        Arc::make_mut(&mut self.view).push(shown(&row));
        self.rows.push(row);
    }

    fn show(&mut self, at: usize, cap: Option<usize>) {
        self.rows[at].shown = cap.map(|cap| u32::try_from(cap).unwrap_or(u32::MAX));
        let in_view = self.preamble_length() + at;
        if self.view[in_view].message.role != Role::System {
            Arc::make_mut(&mut self.view)[in_view] = shown(&self.rows[at]);
        }
    }

    fn next_position(&self) -> u32 {
        self.state.summary_ends + self.rows.len() as u32
    }

    fn preamble_length(&self) -> usize {
        self.view.len() - self.rows.len()
    }

    async fn save(&self, rows: std::ops::Range<usize>) -> Result<()> {
        let Some((store, name)) = &self.home else { return Ok(()) };
        store.save_chat(name, self.state.clone(), self.rows[rows].to_vec()).await
    }
}

/// While a turn runs, the provisional results at its end are not outcomes yet.
pub fn hide_running_calls(messages: &mut Vec<ChatMessage>) {
    let last_round = messages.iter().rposition(|message| message.role != Role::Tool).unwrap_or(0);
    messages
        .extract_if(last_round.., |message| [NOT_STARTED, INTERRUPTED].contains(&&*message.content))
        .for_each(drop);
}

fn shown(Row { message, native, shown, .. }: &Row) -> ModelMessage {
    let mut message = message.clone();
    if let Some(cap) = shown {
        message.content = paging::page(
            &message.content,
            message.tool_call_id.as_deref().unwrap_or_default(),
            0,
            *cap as usize,
        );
    }
    ModelMessage { message, native: native.as_ref().and_then(|native| native.parse().ok()) }
}
