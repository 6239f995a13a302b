//! Lays out a Markdown table within the terminal's width. Cells wrap, so nothing is cut.

use anstyle::Style;

use super::flow::{Flow, Spans};
use super::inline;
use crate::cli::ui::terminal::{BOLD, DIM, PLAIN};

const SEPARATOR: &str = " │ ";
const NARROWEST: usize = 6;

/// `rows` are lines that open with a bar. Without a rule as the second, they are left as they are.
pub fn lay_out(rows: &[String], width: usize, out: &mut Spans) {
    let is_rule = |row: &&String| row.contains('-') && row.chars().all(|c| "|-: \t".contains(c));
    let Some(rule) = rows.get(1).filter(is_rule) else {
        for row in rows {
            out.add(PLAIN, &format!("{row}\n"));
        }
        return;
    };
    let styled = |row: &String, style| cells(row).iter().map(|it| cell(it, style)).collect();
    let body = rows[2..].iter().map(|row| styled(row, PLAIN));
    let table: Vec<Vec<Spans>> = [styled(&rows[0], BOLD)].into_iter().chain(body).collect();
    let widths = widths(&table, width);
    let rule = cells(rule);
    for (number, row) in table.iter().enumerate() {
        let row: Vec<_> = row.iter().zip(&widths).map(|(it, width)| wrapped(it, *width)).collect();
        for line in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
            for (column, width) in widths.iter().enumerate() {
                let text = row.get(column).and_then(|it| it.get(line)).cloned().unwrap_or_default();
                let spare = width.saturating_sub(text.width());
                let left = match rule.get(column).map(|it| (it.starts_with(':'), it.ends_with(':')))
                {
                    Some((true, true)) => spare / 2,
                    Some((false, true)) => spare,
                    _ => 0,
                };
                out.add(PLAIN, &" ".repeat(left));
                out.append(&text);
                if column + 1 < widths.len() {
                    out.add(PLAIN, &" ".repeat(spare - left));
                    out.add(DIM, SEPARATOR);
                }
            }
            out.push(PLAIN, '\n');
        }
        if number == 0 {
            let dashes: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            out.add(DIM, &dashes.join("─┼─"));
            out.push(PLAIN, '\n');
        }
    }
}

fn cells(row: &str) -> Vec<String> {
    // A row holds no line break, so one can stand in for each bar that is escaped.
    let row = row.trim().replace("\\|", "\n");
    let row = row.strip_prefix('|').unwrap_or(&row);
    let row = row.strip_suffix('|').unwrap_or(row);
    row.split('|').map(|cell| cell.replace('\n', "|").trim().to_owned()).collect()
}

fn cell(text: &str, style: Style) -> Spans {
    let mut spans = Spans::default();
    inline::read(&text.chars().collect::<Vec<_>>(), ' ', true, style, &mut spans);
    spans
}

/// Narrows the widest columns first.
fn widths(table: &[Vec<Spans>], width: usize) -> Vec<usize> {
    let count = table.iter().map(Vec::len).max().unwrap_or(0);
    let natural = |column| table.iter().filter_map(|row| row.get(column)).map(Spans::width).max();
    let natural: Vec<usize> = (0..count).filter_map(natural).collect();
    let room = width.saturating_sub(count.saturating_sub(1) * SEPARATOR.chars().count());
    let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
    let cap = (NARROWEST..=room).rfind(|cap| capped(*cap).sum::<usize>() <= room);
    capped(cap.unwrap_or(NARROWEST)).collect()
}

fn wrapped(cell: &Spans, width: usize) -> Vec<Spans> {
    let mut flow = Flow::new(width);
    flow.write(cell);
    flow.finish();
    let mut lines = Vec::new();
    for whole in flow.out.lines() {
        let mut line = Spans::default();
        let too_long = whole.width() > width;
        for (style, c) in whole.chars() {
            if too_long && line.width() + Spans::of(style, &c.to_string()).width() > width {
                lines.push(std::mem::take(&mut line));
            }
            line.push(style, c);
        }
        lines.push(line);
    }
    lines
}
