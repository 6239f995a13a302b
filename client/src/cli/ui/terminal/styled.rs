//! Styled text that cannot drive a terminal: whatever goes in is escaped on the way.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const NAME: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

#[derive(Clone, Debug, Default)]
pub struct StyledText(Vec<(Style, String)>);

impl StyledText {
    pub fn of(style: Style, text: impl AsRef<str>) -> Self {
        Self::default().styled(style, text)
    }

    pub fn plain(self, text: impl AsRef<str>) -> Self {
        self.styled(PLAIN, text)
    }

    /// Adds text that stays on this line, so that a name cannot forge a row of its own.
    pub fn styled(mut self, style: Style, text: impl AsRef<str>) -> Self {
        self.0.push((style, escape(text.as_ref(), &[])));
        self
    }

    /// Adds text that keeps its line breaks and tabs.
    pub fn block(mut self, style: Style, text: impl AsRef<str>) -> Self {
        self.0.push((style, escape_block(text.as_ref())));
        self
    }

    pub fn append(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Spells out every character that a terminal would not draw, for text that the user is asked to
    /// judge. A model reads those characters too.
    pub fn exact(mut self) -> Self {
        for (_, text) in &mut self.0 {
            *text = spell_out(text, is_undrawn);
        }
        self
    }

    /// The text without its styles.
    pub fn to_plain(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, text)| text.is_empty())
    }

    /// The width in terminal columns.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// Cuts the line to `columns`, ending it with an ellipsis.
    pub fn fit(mut self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let mut used = 0;
        for (_, text) in &mut self.0 {
            text.retain(|c| {
                used += c.width().unwrap_or(0);
                used < columns
            });
        }
        self.styled(DIM, "…")
    }
}

pub fn escape_block(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

impl<T: AsRef<str>> From<T> for StyledText {
    fn from(text: T) -> Self {
        Self::of(PLAIN, text)
    }
}

/// Writes ANSI styles, which the stream strips where they are not wanted.
impl fmt::Display for StyledText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(style, text)| write!(f, "{style}{text}{style:#}"))
    }
}

/// Spells out C0 and C1 controls and bidi overrides.
fn escape(text: &str, kept: &[char]) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    spell_out(text, |c| (c.is_control() || reorders(c)) && !kept.contains(&c))
}

/// Uses JSON's escapes, so that JSON stays JSON.
fn spell_out(text: &str, is_wanted: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_wanted(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(c);
        }
    }
    shown
}

fn is_undrawn(c: char) -> bool {
    // Unicode counts these fillers, selectors and blanks as letters, marks or symbols.
    #[rustfmt::skip]
    let is_blank = matches!(c,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}'
    );
    // After a letter, Rust leaves an accent alone, and escapes only what is not printable.
    !c.is_ascii() && (is_blank || format!("a{c}").escape_debug().count() > 2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn controls_are_spelled_out() {
        for (text, shown) in [
            ("\x1b]0;title\x07", r"\u001b]0;title\u0007"),
            ("a\u{9b}2J\x7f", r"a\u009b2J\u007f"),
            ("safe\rrm", r"safe\u000drm"),
            ("\u{202e}txt\u{2066}", r"\u202etxt\u2066"),
            ("小明\r\n\tשלום 👩‍💻", "小明\n\tשלום 👩‍💻"),
        ] {
            assert_eq!(escape_block(text), shown);
        }
        assert_eq!(StyledText::from("a\nb").to_string(), r"a\u000ab");
    }

    #[test]
    fn exact_text_shows_what_is_not_drawn_and_keeps_every_script() {
        let exact = |text: &str| StyledText::default().block(PLAIN, text).exact().to_string();
        assert_eq!(exact("a\u{200b}\u{e0041}\u{fe01}"), r"a\u200b\udb40\udc41\ufe01");
        assert_eq!(exact("\u{ad}\u{a0}\u{3164}\u{2028}"), r"\u00ad\u00a0\u3164\u2028");
        let ordinary = "e\u{301} हिन्दी 小明 😀 \"a\"\n\tb";
        assert_eq!(exact(ordinary), ordinary);
    }

    #[test]
    fn wide_characters_are_cut_by_columns() {
        let fitted = StyledText::from("小明").plain("喜欢x").fit(6);
        assert_eq!(anstream::adapter::strip_str(&fitted.to_string()).to_string(), "小明…");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn escaped_json_means_the_same(text in "[\\x00-\\xa0\\u{2028}-\\u{2069}]*") {
            let shown = escape_block(&serde_json::to_string(&text).unwrap());
            prop_assert!(!shown.contains(char::is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), text);
        }
    }
}
