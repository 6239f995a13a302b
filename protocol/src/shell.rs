//! Commands that we print for the user to copy.

/// The words as one line that a POSIX shell reads back as those words.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &str| {
        let word = word.replace('\0', "");
        shlex::try_quote(&word).expect("only a NUL cannot be quoted").into_owned()
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
