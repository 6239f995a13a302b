//! Renders Markdown for a terminal as it streams.
//!
//! Output is only ever appended, so scrollback stays intact, and it is the same wherever the stream
//! is cut into pieces. Text waits only until its look is certain; a table waits for its last row.

mod flow;
mod inline;
mod table;

use std::mem::take;

use anstyle::Style;

use self::flow::{Flow, Spans};
use crate::cli::ui::terminal::{DIM, NAME, PLAIN, StyledText};

/// The characters that a line's marker can be made of. The first other one settles its kind.
const MARKERS: &str = " \t#>-*+_`~.)0123456789";
const LONGEST_MARKER: usize = 200;

pub struct Markdown {
    flow: Flow,
    base: Style,
    state: ParseState,
    /// The part of the current line that is not yet rendered.
    held: Vec<char>,
    /// The opening fence, while in a code block.
    fence: Option<String>,
    table: Vec<String>,
    began: bool,
    /// Blank lines count only between others, and several count as one.
    owes_blank: bool,
}

enum ParseState {
    LineStart,
    Prose {
        style: Style,
        before: char,
    },
    Code,
    /// A table's row or an opening fence, which is rendered at its end.
    WholeLine,
}

impl Markdown {
    /// `base` is the style of ordinary text.
    pub fn new(width: usize, base: Style) -> Self {
        Self {
            flow: Flow::new(width),
            base,
            state: ParseState::LineStart,
            held: Vec::new(),
            fence: None,
            table: Vec::new(),
            began: false,
            owes_blank: false,
        }
    }

    /// Returns what can now be shown.
    pub fn push(&mut self, text: &str) -> StyledText {
        for c in text.chars().filter(|c| *c != '\r') {
            if c == '\n' {
                self.end_line();
                continue;
            }
            self.held.push(c);
            if matches!(self.state, ParseState::LineStart)
                && (!MARKERS.contains(c) || self.held.len() > LONGEST_MARKER)
            {
                self.begin_line(false);
            }
        }
        self.advance(false);
        take(&mut self.flow.out).escaped()
    }

    /// Returns all that was held back, and ends the line. More text may follow.
    pub fn flush(&mut self) -> StyledText {
        if self.line_is_open() || !self.held.is_empty() {
            self.end_line();
        }
        self.end_table();
        take(&mut self.flow.out).escaped()
    }

    pub fn line_is_open(&self) -> bool {
        matches!(self.state, ParseState::Prose { .. } | ParseState::Code)
    }

    fn begin_line(&mut self, whole: bool) {
        let line: String = self.held.iter().collect();
        let text = line.trim_start_matches([' ', '\t']);
        if self.fence.is_some() {
            self.state = ParseState::Code;
            return;
        }
        if !whole && ["|", "```", "~~~"].iter().any(|start| text.starts_with(start)) {
            self.state = ParseState::WholeLine;
            return;
        }
        self.begin_block();
        let depth = line.len() - text.len();
        let mut marker = Spans::of(PLAIN, &" ".repeat(depth.min(self.flow.width / 2)));
        let word = text.split_once(' ').map_or("", |(word, _)| word);
        let is_number = |word: &str| word.parse::<u32>().is_ok();
        let (shown, style, length) = match word {
            "#" => ("", self.base.bold().underline(), 2),
            "##" | "###" | "####" | "#####" | "######" => ("", self.base.bold(), word.len() + 1),
            "-" | "*" | "+" => ("• ", self.base, 2),
            ">" => ("│ ", self.base, 2),
            _ if text == ">" => ("│ ", self.base, 1),
            _ if word.strip_suffix(['.', ')']).is_some_and(is_number) => {
                (&text[..=word.len()], self.base, word.len() + 1)
            }
            _ => ("", self.base, 0),
        };
        let quoted = shown == "│ ";
        marker.add(if quoted || self.base == DIM { DIM } else { NAME }, shown);
        let spaces = Spans::of(PLAIN, &" ".repeat(marker.width()));
        self.flow.begin(&marker, if quoted { marker.clone() } else { spaces });
        self.held.drain(..depth + length);
        self.state = ParseState::Prose { style, before: ' ' };
    }

    fn advance(&mut self, whole: bool) {
        match &mut self.state {
            ParseState::Prose { style, before } => {
                let mut spans = Spans::default();
                let length = inline::read(&self.held, *before, whole, *style, &mut spans);
                *before = self.held.drain(..length).next_back().unwrap_or(*before);
                self.flow.write(&spans);
            }
            // Code is neither wrapped nor indented, so that it can be copied.
            ParseState::Code => self.flow.out.extend(self.base, &take(&mut self.held)),
            ParseState::LineStart | ParseState::WholeLine => {}
        }
    }

    fn end_line(&mut self) {
        if !self.line_is_open() {
            let line: String = self.held.iter().collect();
            if self.structure(line.trim()) {
                self.held.clear();
                self.state = ParseState::LineStart;
                return;
            }
            self.begin_line(true);
        }
        self.advance(true);
        self.flow.finish();
        self.flow.out.push(PLAIN, '\n');
        self.state = ParseState::LineStart;
    }

    /// Deals with a line that is a fence, a rule, a table's row or blank, and says if it was one.
    fn structure(&mut self, line: &str) -> bool {
        let made_of = |mark: char| line.chars().all(|c| c == mark || c == ' ');
        if let Some(fence) = &self.fence {
            let closes = line.starts_with(fence) && (made_of('`') || made_of('~'));
            if closes {
                self.fence = None;
                self.rule("");
            }
            return closes;
        }
        let language = line.trim_start_matches(['`', '~']);
        if line.is_empty() {
            self.end_table();
            self.owes_blank = self.began;
        } else if line.starts_with('|') {
            self.table.push(line.to_owned());
        } else if (line.starts_with("```") || line.starts_with("~~~")) && !language.contains('`') {
            self.fence = Some(line[..line.len() - language.len()].to_owned());
            self.rule(language.trim());
        } else if line.len() >= 3 && ['-', '*', '_'].into_iter().any(made_of) {
            self.rule("");
        } else {
            return false;
        }
        true
    }

    fn rule(&mut self, title: &str) {
        self.begin_block();
        let title = if title.is_empty() { String::new() } else { format!("── {title} ") };
        let rest = self.flow.width.min(40).saturating_sub(StyledText::from(&title).width());
        self.flow.out.add(DIM, &(title + &"─".repeat(rest)));
        self.flow.out.push(PLAIN, '\n');
    }

    fn begin_block(&mut self) {
        self.end_table();
        if take(&mut self.owes_blank) {
            self.flow.out.push(PLAIN, '\n');
        }
        self.began = true;
    }

    fn end_table(&mut self) {
        let rows = take(&mut self.table);
        if !rows.is_empty() {
            self.begin_block();
            table::lay_out(&rows, self.flow.width, &mut self.flow.out);
        }
    }
}

/// For the property test and `fuzz/run`: pieces do not matter, and controls never pass.
#[cfg(any(test, fuzzing))]
pub fn check(text: &str) {
    let width = 1 + text.len() % 40;
    let whole = render(&[text], width);
    assert_eq!(render(&Vec::from_iter(text.chars().map(String::from)), width), whole);
    assert!(!whole.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
}

#[cfg(any(test, fuzzing))]
fn render(pieces: &[impl AsRef<str>], width: usize) -> String {
    let mut markdown = Markdown::new(width, Style::new());
    let shown: String = pieces.iter().map(|it| markdown.push(it.as_ref()).to_string()).collect();
    anstream::adapter::strip_str(&(shown + &markdown.flush().to_string())).to_string()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use unicode_width::UnicodeWidthStr;

    use super::*;

    #[test]
    fn markup_becomes_layout_and_other_text_is_kept() {
        for (text, shown) in [
            ("\n\n## Hi\r\n\n\nthere\n\n", "Hi\n\nthere\n"),
            ("**a *b* c** `*d*` ~~e~~", "a b c *d* e\n"),
            ("*.rs 2*3*4 a_b_c", "*.rs 2*3*4 a_b_c\n"),
            ("*a 2*3 *.c b/*.h", "*a 2*3 *.c b/*.h\n"),
            ("__init__ `x f[0](y)", "__init__ `x f[0](y)\n"),
            ("[a](http://b/c) \\*", "a (http://b/c) *\n"),
            ("- one two three four five\n  10. x", "• one two three four\n  five\n  10. x\n"),
            ("> one two three four five", "│ one two three four\n│ five\n"),
            ("一二三四五六七八九十。好", "一二三四五六七八九\n十。好\n"),
            ("````c\n# *a*\n```\n````", "── c ───────────────\n# *a*\n```\n────────────────────\n"),
            ("|名|n|\n|-|-:|\n|a\\|b|10|", "名  │  n\n────┼───\na|b │ 10\n"),
            ("|x| is 3", "|x| is 3\n"),
            ("a\x1b[2J", "a\\u001b[2J\n"),
        ] {
            assert_eq!(render(&[text], 20), shown, "{text:?}");
        }
    }

    #[test]
    fn text_is_styled_and_shown_before_its_line_ends() {
        let shown = Markdown::new(80, PLAIN).push("It **is** so and").to_string();
        assert_eq!(shown, "It \x1b[1mis\x1b[0m so");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn pieces_do_not_matter_and_controls_never_pass(
            text in r"([-*_`~#>|\[\]()/\\1. \n\na小。\x1b\x07\u{9b}\u{3000}]|```|\n\|-\|\n){0,80}",
            width in 1_usize..40,
        ) {
            check(&text);
            prop_assert_eq!(render(&[&text], width).matches('a').count(), text.matches('a').count());
        }

        #[test]
        fn prose_and_tables_fit(text in "([a-z]{1,8} |[小明]{1,9}。){1,30}", width in 20_usize..60) {
            let shown = render(&[format!("- {text}\n|a|b|\n|-|-|\n|{text}|{text}|")], width);
            prop_assert!(shown.lines().all(|line| line.width() <= width), "{}", shown);
        }
    }
}
