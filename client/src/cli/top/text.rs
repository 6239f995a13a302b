//! The pieces that the panes are made of. All foreign text passes through [`span`].

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};

use crate::cli::ui::terminal;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const NAME: Style = Style::new().fg(Color::Cyan);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const CAUTION: Style = Style::new().fg(Color::Yellow);
pub const BAD: Style = Style::new().fg(Color::Red);

/// Text with its control characters spelled out.
pub fn span(style: Style, text: impl AsRef<str>) -> Span<'static> {
    Span::styled(terminal::StyledText::from(text).to_string(), style)
}

pub fn left(style: Style, text: impl AsRef<str>) -> Line<'static> {
    span(style, text).into()
}

pub fn right(style: Style, text: impl AsRef<str>) -> Line<'static> {
    left(style, text).right_aligned()
}

pub fn figure(text: Option<String>) -> Line<'static> {
    text.map_or_else(|| right(DIM, "-"), |text| right(PLAIN, text))
}

pub fn pane(title: &str, detail: &str) -> Block<'static> {
    let mut heading = left(BOLD.not_dim(), format!(" {title} "));
    heading.extend((!detail.is_empty()).then(|| span(DIM, format!("{detail} "))));
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(DIM);
    block.title(heading).padding(Padding::horizontal(1))
}

pub fn latency(milliseconds: f64) -> String {
    match milliseconds {
        ..9.95 => format!("{milliseconds:.1}ms"),
        ..999.5 => format!("{milliseconds:.0}ms"),
        ..59_950.0 => format!("{:.1}s", milliseconds / 1e3),
        _ => crate::cli::commands::status::duration((milliseconds / 1e3).round() as u64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latency_changes_its_unit_before_it_grows_a_digit() {
        let shown = [0.31, 9.96, 999.4, 999.6, 59_960.0].map(latency);
        assert_eq!(shown, ["0.3ms", "10ms", "999ms", "1.0s", "1m00s"]);
    }
}
