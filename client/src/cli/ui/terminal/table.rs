//! Columns that line up in any script. Only a terminal gets its last column cut to fit.

use swb_protocol::Result;

use super::output;
use super::styled::{BOLD, StyledText};
use crate::os::tty;

/// A cell wider than this pushes its own row along instead of widening the column.
const WIDEST_COLUMN: usize = 56;
const GAP: usize = 2;
/// With less room than this, a cut cell would say nothing.
const NARROWEST_CUT: usize = 16;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<StyledText>>,
    cut: bool,
}

impl Table {
    pub fn with_header(titles: &[&str]) -> Self {
        Self {
            rows: vec![titles.iter().map(|title| StyledText::of(BOLD, title)).collect()],
            cut: false,
        }
    }

    /// A table whose last column is a description, which may be cut.
    pub fn described() -> Self {
        Self { rows: Vec::new(), cut: true }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = StyledText>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn print(self) -> Result<()> {
        let columns = tty::columns(std::io::stdout()).filter(|_| self.cut);
        output::print(self.lay_out(columns))
    }

    fn lay_out(self, columns: Option<usize>) -> Vec<StyledText> {
        let count = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(StyledText::width).filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..count).map(width).collect();
        self.rows.into_iter().map(|row| join(row, &widths, columns)).collect()
    }
}

fn join(row: Vec<StyledText>, widths: &[usize], columns: Option<usize>) -> StyledText {
    let mut line = StyledText::default();
    let mut stop = 0;
    for (index, mut cell) in row.into_iter().enumerate() {
        let used = line.width();
        let start = if index == 0 { 0 } else { stop.max(used + GAP) };
        stop += widths[index] + GAP;
        if let Some(columns) = columns.filter(|_| index + 1 == widths.len()) {
            let room = columns.saturating_sub(start);
            cell = if room < NARROWEST_CUT.min(cell.width()) {
                StyledText::default()
            } else {
                cell.fit(room)
            };
        }
        if cell.width() > 0 {
            line = line.plain(" ".repeat(start - used)).append(cell);
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lay_out(rows: &[[&str; 2]], columns: Option<usize>) -> Vec<String> {
        let mut table = Table::described();
        for row in rows {
            table.row(row.map(StyledText::from));
        }
        let plain = |line: &StyledText| anstream::adapter::strip_str(&line.to_string()).to_string();
        table.lay_out(columns).iter().map(plain).collect()
    }

    #[test]
    fn wide_characters_line_up() {
        let rows = [["小明", "a"], ["abc", "b"], ["x", ""]];
        assert_eq!(lay_out(&rows, None), ["小明  a", "abc   b", "x"]);
    }

    #[test]
    fn descriptions_are_cut_and_names_never() {
        let long = "n".repeat(70);
        let rows = [["add", "Adds two numbers together"], [&long, "Is long"]];
        assert_eq!(lay_out(&rows, Some(22)), ["add  Adds two numbers…", &long]);
    }
}
