//! Turns text into the terms that search compares.
//!
//! Words are split at case changes and punctuation, so `getUserName` and `get_user_name` read
//! alike. Chinese, Japanese and Korean have no spaces to split at, so they give single characters
//! and pairs.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};

/// The words that any question has, whatever it is about.
const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been \
    before being but by can could d did do does doing for from give had has have having he her here \
    him his how i if in into is it its just know let like ll m may me might mine much must my need \
    no nor not of on only or other our please re s shall she should so some such t tell than that \
    the their them then there these they this those to too us ve very want was we were what when \
    where which while who whom why will with would you your \
    的 了 我 你 请 帮 吗 呢 吧 想 是 一 下 个 一下 帮我 请帮 我想";

/// Words that tools' authors and their users choose between for one thing.
const SYNONYMS: [&str; 19] = [
    "create make new generate",
    "add insert append attach",
    "delete remove erase drop",
    "edit change update modify",
    "find search lookup look",
    "get fetch retrieve read show",
    "list enumerate",
    "write save store",
    "move rename",
    "run execute",
    "stop kill terminate",
    "convert turn transform",
    "folder directory",
    "image picture photo",
    "link url",
    "web website webpage internet online",
    "repo repository",
    "docs documentation",
    "mail email",
];

/// Gives each word of `text`, in lower case.
pub fn words(text: &str, mut found: impl FnMut(&str)) {
    // `run` is a whole word such as `github`, and `part` its piece since the last capital: `hub`.
    let mut run = String::new();
    let mut part = 0;
    let mut previous = ' ';
    for c in text.chars().chain([' ']) {
        let in_word = c.is_alphanumeric() && !is_unspaced(c);
        if part < run.len() && (!in_word || c.is_uppercase() && previous.is_lowercase()) {
            found(&run[part..]);
            if !in_word && part > 0 {
                found(&run);
            }
            part = run.len();
        }
        if in_word && c.is_ascii() {
            run.push(c.to_ascii_lowercase());
        } else if in_word {
            run.extend(c.to_lowercase());
        } else {
            run.clear();
            part = 0;
        }
        if is_unspaced(c) {
            found(c.encode_utf8(&mut [0; 4]));
            if is_unspaced(previous) {
                found(&String::from_iter([previous, c]));
            }
        }
        previous = c;
    }
}

/// Gives one term for `files`, `file` and `filed`, or for `queries` and `query`.
pub fn stem(word: &str) -> Cow<'_, str> {
    Stemmer::create(Algorithm::English).stem(word)
}

pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}

/// The stems of each group of synonyms.
pub fn synonyms() -> impl Iterator<Item = Vec<Cow<'static, str>>> {
    SYNONYMS.iter().map(|group| group.split(' ').map(stem).collect())
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}
