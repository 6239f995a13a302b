//! Commands that we print for the user to copy.

/// `swb`, then `action` as it stands, then `values` as one word each. An `action` that ends in `=`
/// takes its value without a space.
pub fn swb_command(action: &str, values: &[&str]) -> String {
    let gap = match values.iter().any(|value| value.starts_with('-')) {
        _ if action.ends_with('=') => "",
        true => " -- ",
        false => " ",
    };
    let words: Vec<_> = values.iter().map(|value| quoted(value)).collect();
    format!("swb {action}{gap}{}", words.join(" "))
}

/// `word` as a shell would need it.
pub fn quoted(word: &str) -> String {
    let bare = |c: char| c.is_alphanumeric() || "-_./:@+,=".contains(c);
    if !word.is_empty() && word.chars().all(bare) {
        word.to_owned()
    } else if cfg!(windows) && word.chars().all(|c| bare(c) || " \\*".contains(c)) {
        // Both cmd.exe and PowerShell read these as they are.
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn a_value_is_one_word_and_never_a_flag(value in "[ -~小]*") {
            let mut words = vec!["swb", "logs", "--", &value];
            if !value.starts_with('-') {
                words.remove(2);
            }
            prop_assert_eq!(shlex::split(&swb_command("logs", &[&value])).unwrap(), words);
        }
    }
}
