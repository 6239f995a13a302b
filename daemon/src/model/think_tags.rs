//! Takes the thinking out of a reply's text, where a server with no reasoning parser has left it.
//!
//! It stands at the start, between tags. A chat template may have written the opening tag itself.

use swb_protocol::ChatMessage;

use super::Delta;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Sorts a stream's text into thinking and answer. With no opening tag, that is known too late.
#[derive(Default)]
pub struct Sorter {
    /// Text that may turn out to be a tag.
    held: String,
    stage: Stage,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    /// Blank lines follow the closing tag.
    Gap,
    Answer,
}

impl Sorter {
    pub fn push(&mut self, piece: &str, show: &mut dyn FnMut(Delta)) {
        self.held += piece;
        if self.stage == Stage::Start {
            match self.held.trim_start().strip_prefix(OPEN) {
                Some(rest) => (self.held, self.stage) = (rest.to_owned(), Stage::Thinking),
                None if OPEN.starts_with(self.held.trim_start()) => return,
                None => self.stage = Stage::Answer,
            }
        }
        if self.stage == Stage::Thinking {
            let may_be_tag = self.held.rfind('<').filter(|at| CLOSE.starts_with(&self.held[*at..]));
            let end = self.held.find(CLOSE).or(may_be_tag).unwrap_or(self.held.len());
            if end > 0 {
                show(Delta::Thinking(self.held.drain(..end).collect()));
            }
            let Some(rest) = self.held.strip_prefix(CLOSE) else { return };
            (self.held, self.stage) = (rest.to_owned(), Stage::Gap);
        }
        if self.stage == Stage::Gap {
            self.held = after_gap(&self.held).to_owned();
            if self.held.trim().is_empty() {
                return;
            }
            self.stage = Stage::Answer;
        }
        show(Delta::Text(std::mem::take(&mut self.held)));
    }

    /// Shows a reply that never got past what looked like the start of a tag.
    pub fn finish(self, show: &mut dyn FnMut(Delta)) {
        if self.stage == Stage::Start && !self.held.is_empty() {
            show(Delta::Text(self.held));
        }
    }
}

/// Moves the thinking in a whole reply's text to where it belongs.
pub fn separate(reply: &mut ChatMessage) {
    let text = &reply.content;
    let parts = match text.trim_start().strip_prefix(OPEN) {
        Some(rest) => around_lone_tag(rest).or(rest.split_once(CLOSE)).or(Some((rest, ""))),
        None => around_lone_tag(text).filter(|_| reply.thinking.is_none()),
    };
    let Some((thinking, answer)) = parts else { return };
    let thinking = reply.thinking.take().unwrap_or_default() + thinking.trim();
    reply.content = after_gap(answer).to_owned();
    reply.thinking = Some(thinking).filter(|it| !it.is_empty());
    // A template may have written an empty block before the model's own.
    if reply.thinking.is_none()
        && reply.content.starts_with(OPEN)
        && reply.content.matches(OPEN).count() == 1
    {
        separate(reply);
    }
}

/// A closing tag counts on a line of its own, unless the text is quoting the tags.
fn around_lone_tag(text: &str) -> Option<(&str, &str)> {
    let mut places =
        text.match_indices(CLOSE).map(|(at, _)| (&text[..at], &text[at + CLOSE.len()..]));
    let is_blank = |line: Option<&str>| line.unwrap_or_default().trim().is_empty();
    let (before, after) = places.find(|(before, after)| {
        is_blank(before.rsplit('\n').next()) && is_blank(after.lines().next())
    })?;
    let lines_with = |start| before.lines().filter(|it| it.trim_start().starts_with(start)).count();
    (lines_with(OPEN) == 0 && lines_with("```") % 2 == 0).then_some((before, after))
}

/// An indented first line keeps its indent.
fn after_gap(text: &str) -> &str {
    let gap = &text[..text.len() - text.trim_start().len()];
    &text[gap.rfind('\n').map_or(0, |at| at + 1)..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use swb_protocol::Role;

    use super::*;

    fn answer_of(text: &str) -> String {
        let mut reply = ChatMessage::new(Role::Assistant, text);
        separate(&mut reply);
        reply.content
    }

    #[test]
    fn thinking_goes_in_each_form_and_talk_of_tags_stays() {
        for text in [
            "<think>\nHm.\n</think>\n\nYes",
            "\n<think></think>Yes",
            "Hm.\n</think>\n\nYes",
            "</think>\nYes",
            "<think>\nThe tag </think> ends it.\n</think>\n\nYes",
            "It starts at <think>, as code does at ```.\n</think>\n\nYes",
            "<think>\n\n</think>\n\n<think>\nHm.\n</think>\nYes",
        ] {
            assert_eq!(answer_of(text), "Yes", "{text:?}");
        }
        assert_eq!(answer_of("<think>Hm"), "");
        for text in [
            "End with </think>\nas a rule",
            "Like so:\n<think>\na\n</think>\n",
            "```\n</think>\n```",
        ] {
            assert_eq!(answer_of(text), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn a_stream_shows_the_answer_wherever_it_is_split(
            text in "(<think>[a<\n]{0,4}</think>\n{0,2})?[a<é]{0,4}",
            size in 1..9usize,
        ) {
            let (mut sorter, mut shown) = (Sorter::default(), String::new());
            let mut show = |delta| if let Delta::Text(piece) = delta { shown += &piece };
            for piece in text.chars().collect::<Vec<_>>().chunks(size) {
                sorter.push(&String::from_iter(piece), &mut show);
            }
            sorter.finish(&mut show);
            prop_assert_eq!(shown, answer_of(&text));
        }
    }
}
