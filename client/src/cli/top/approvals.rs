//! The calls of detached turns that wait for the user.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::widgets::{Paragraph, Row, Table, Wrap};
use swb_protocol::WaitingApproval;

use super::state::TopState;
use super::text::*;
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, StyledText};

const MOST_ROWS: usize = 4;

/// The pane takes no room while nothing waits.
pub fn height(state: &TopState) -> u16 {
    if state.approvals.is_empty() { 0 } else { state.approvals.len().min(MOST_ROWS) as u16 + 2 }
}

pub fn queue(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let rows = state.approvals.iter().take(MOST_ROWS).map(|call| {
        let tool = left(CAUTION, format!("{}.{}", call.server, call.tool));
        let arguments = format!("{:.200}", call.arguments.text());
        Row::new([left(DIM, &call.id), tool, left(PLAIN, &call.chat), left(DIM, arguments)])
    });
    let block =
        pane("Approvals", &format!("{} waiting; a reviews the oldest", state.approvals.len()));
    frame.render_widget(
        Table::new(rows, [Length(10), Fill(2), Fill(1), Fill(3)]).block(block),
        area,
    );
}

pub fn review(frame: &mut Frame<'_>, area: Rect, call: &WaitingApproval, first_line: u16) {
    let arguments =
        StyledText::default().block(terminal::PLAIN, JsonView::of(&call.arguments).pretty());
    let lines: Vec<_> =
        arguments.exact().to_plain().lines().map(|line| left(PLAIN, line)).collect();
    let block =
        pane(&format!("{}.{}", call.server, call.tool), &format!("from the chat {}", call.chat));
    let text = Paragraph::new(lines).wrap(Wrap { trim: false }).scroll((first_line, 0));
    frame.render_widget(text.block(block), area);
}
