//! Styled text, and its wrapping by terminal columns. At most one word is held back.

use std::mem::take;

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use crate::cli::ui::terminal::{PLAIN, StyledText};

/// Chinese and Japanese may break between any two characters, but not before these.
const NEVER_FIRST: &str = "，。、；：？！）」』】》”’…ー,.;:?!)";
const NEVER_LAST: &str = "（「『【《“‘(";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spans(Vec<(Style, String)>);

pub struct Flow {
    pub out: Spans,
    pub width: usize,
    /// What opens each wrapped line.
    indent: Spans,
    column: usize,
    word: Spans,
    /// The style of the space before `word`, if there is one.
    gap: Option<Style>,
    /// `word` continues one that is too long for a line. The terminal wraps it, so it can be copied.
    joined: bool,
    last: char,
}

impl Spans {
    pub fn of(style: Style, text: &str) -> Self {
        let mut spans = Self::default();
        spans.add(style, text);
        spans
    }

    pub fn push(&mut self, style: Style, c: char) {
        self.add(style, c.encode_utf8(&mut [0; 4]));
    }

    pub fn add(&mut self, style: Style, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, all)) if *last == style => all.push_str(text),
            _ => self.0.push((style, text.to_owned())),
        }
    }

    pub fn extend(&mut self, style: Style, text: &[char]) {
        for c in text {
            self.push(style, *c);
        }
    }

    pub fn append(&mut self, other: &Self) {
        for (style, text) in &other.0 {
            self.add(*style, text);
        }
    }

    pub fn chars(&self) -> impl Iterator<Item = (Style, char)> {
        self.0.iter().flat_map(|(style, text)| text.chars().map(|c| (*style, c)))
    }

    pub fn lines(&self) -> Vec<Self> {
        let mut lines = vec![Self::default()];
        for (style, c) in self.chars() {
            match lines.last_mut() {
                Some(line) if c != '\n' => line.push(style, c),
                _ => lines.push(Self::default()),
            }
        }
        lines
    }

    /// As shown, with any control character spelled out.
    pub fn width(&self) -> usize {
        self.escaped().width()
    }

    pub fn escaped(&self) -> StyledText {
        self.0.iter().fold(StyledText::default(), |line, (style, text)| line.block(*style, text))
    }
}

impl Flow {
    pub fn new(width: usize) -> Self {
        Self {
            out: Spans::default(),
            width,
            indent: Spans::default(),
            column: 0,
            word: Spans::default(),
            gap: None,
            joined: false,
            last: ' ',
        }
    }

    /// Starts a line with `marker`. The lines that it wraps into start with `indent`.
    pub fn begin(&mut self, marker: &Spans, indent: Spans) {
        self.out.append(marker);
        self.column = marker.width();
        self.indent = indent;
    }

    pub fn write(&mut self, text: &Spans) {
        for (style, c) in text.chars() {
            if matches!(c, ' ' | '\t') {
                self.place_word();
                if self.gap.replace(style).is_some() && self.column + 1 < self.width {
                    self.out.push(style, ' ');
                    self.column += 1;
                }
            } else {
                if may_break(self.last, c) {
                    self.place_word();
                } else if self.word.0.iter().map(|(_, text)| text.len()).sum::<usize>() > self.width
                {
                    self.place_word();
                    self.joined = true;
                }
                self.word.push(style, c);
            }
            self.last = c;
        }
    }

    /// Writes out the word that was held back.
    pub fn finish(&mut self) {
        self.place_word();
        self.column = 0;
        self.gap = None;
        self.last = ' ';
    }

    fn place_word(&mut self) {
        let word = take(&mut self.word);
        let joined = take(&mut self.joined);
        if word.0.is_empty() {
            return;
        }
        let gap = self.gap.take();
        let width = word.width();
        let margin = self.indent.width();
        let fits = self.column + usize::from(gap.is_some()) + width <= self.width;
        if !fits && !joined && self.column > margin {
            self.out.push(PLAIN, '\n');
            self.out.append(&self.indent);
            self.column = margin;
        } else if let Some(style) = gap {
            self.out.push(style, ' ');
            self.column += 1;
        }
        self.out.append(&word);
        self.column += width;
    }
}

fn may_break(before: char, after: char) -> bool {
    // Emoji are wide too, but several of them may make one picture.
    let is_ideograph = |c: char| c.width() == Some(2) && !('\u{1f000}'..'\u{20000}').contains(&c);
    (is_ideograph(before) || is_ideograph(after))
        && after.width() != Some(0)
        && !NEVER_FIRST.contains(after)
        && !NEVER_LAST.contains(before)
}
