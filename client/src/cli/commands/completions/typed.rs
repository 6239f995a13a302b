//! A half-typed command line: taking the shell's quoting off, and for bash putting it on.

/// The words after the program's name, without their quoting.
pub struct PartialLine {
    pub before: Vec<String>,
    /// The word at the cursor, which may be empty.
    pub current: String,
    /// The quotation mark that is still open, if any.
    quote: &'static str,
}

impl PartialLine {
    pub fn read(line: &str) -> Option<Self> {
        ["", "'", "\""].into_iter().find_map(|quote| {
            // The mark makes a word of the cursor's place even after a space.
            let mut words = shlex::split(&format!("{line}_{quote}"))?;
            let current = words.pop()?.strip_suffix('_')?.to_owned();
            Some(Self { before: words.get(1..)?.to_vec(), current, quote })
        })
    }
}

/// What bash must put in place of `replaced`, the end of `line`, for the last word to be `word`.
/// It breaks words at `=` and `:` and after an open quote, so that may be only a part of it.
pub fn replacement(line: &str, replaced: &str, word: &str) -> Option<String> {
    let kept = PartialLine::read(line.strip_suffix(replaced)?)?;
    let rest = word.strip_prefix(&kept.current)?;
    match kept.quote {
        "" => Some(rest.chars().flat_map(escaped).collect()),
        // Readline adds and drops quotation marks by rules of its own, so none is ever inserted.
        "'" => (!rest.contains('\'')).then(|| rest.to_owned()),
        _ => (!rest.contains(['"', '$', '`', '\\', '!'])).then(|| rest.to_owned()),
    }
}

fn escaped(c: char) -> impl Iterator<Item = char> {
    let is_plain = c.is_alphanumeric() || !c.is_ascii() || "-_./:@+,=".contains(c);
    (!is_plain).then_some('\\').into_iter().chain([c])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_the_part_that_bash_replaces_is_given() {
        for (line, replaced, word, expected) in [
            ("swb call de", "de", "demo.add", Some("demo.add")),
            ("swb call a.b city=N", "N", "city=New York", Some(r"New\ York")),
            (r"swb call a.b city=New\ ", r"New\ ", "city=New York", Some(r"New\ York")),
            ("swb call a.b city='N", "N", "city=New York", Some("New York")),
            ("swb read a note://", "//", "note://1", Some("//1")),
            ("swb call \"a", "a", "a.$(id)", None),
            ("swb call 'a", "a", "a.';id", None),
        ] {
            assert_eq!(replacement(line, replaced, word).as_deref(), expected, "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn an_inserted_word_reads_back_as_itself(word in "[ -~小]+", quote in "['\"]?") {
            let line = format!("swb call {quote}");
            if let Some(inserted) = replacement(&line, "", &word) {
                let words = shlex::split(&format!("{line}{inserted}{quote}")).unwrap();
                prop_assert_eq!(words, ["swb", "call", &word]);
            }
        }
    }
}
