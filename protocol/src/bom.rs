//! The byte order mark that some editors and shells put before UTF-8 text.

/// The mark, which may be empty, and the text after it.
pub fn split_bom(text: &str) -> (&str, &str) {
    text.split_at(text.len() - without_bom(text).len())
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
