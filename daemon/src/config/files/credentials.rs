//! Finds the credentials in an entry's text. Blanking, `doctor` and `secret move` all ask here.
//!
//! Each function returns slices of what it was given.

/// A part of a URL's path that is this long may be a key.
pub const SHORTEST_PATH_KEY: usize = 16;

/// Whether the name of a variable, header, flag or parameter suggests a secret.
pub fn is_credential_name(name: &str) -> bool {
    const MARKS: [&str; 7] = ["AUTH", "COOKIE", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"];
    const ENDINGS: [&str; 5] = ["_PAT", "_PWD", "_DSN", "_CONNECTION_STRING", "_BEARER"];
    #[rustfmt::skip]
    const LOOKALIKES: [&str; 12] = [
        "ASKPASS", "AUTHORITY", "AUTHOR_", "BYPASS", "KEYBOARD", "KEYRING", "KEYSPACE", "KEYTIMEOUT",
        "KEYWORD", "MAX_", "PASSTHROUGH", "TOKENIZER",
    ];
    let name = format!("_{}", name.to_ascii_uppercase().replace('-', "_"));
    (MARKS.iter().any(|mark| name.contains(mark)) || ENDINGS.iter().any(|it| name.ends_with(it)))
        && !LOOKALIKES.iter().any(|word| format!("{name}_").contains(word))
}

/// The credentials in the value of a variable or header. `name` is empty for text that has none.
pub fn in_value<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    if let Some(whole) = whole_value(name, value) {
        return vec![whole];
    }
    let mut found = in_urls(value);
    found.extend(value.match_indices("://").flat_map(|(at, _)| in_path(&value[at + 3..])));
    found.extend(in_pairs(value));
    found.sort_by_key(|part| (part.as_ptr(), usize::MAX - part.len()));
    found.dedup_by(|later, earlier| earlier.as_bytes().as_ptr_range().contains(&later.as_ptr()));
    found.retain(|part| !part.is_empty());
    found
}

/// The credentials in a command's argument, which follows the argument `previous`.
pub fn in_argument<'a>(previous: &str, word: &'a str) -> Vec<&'a str> {
    let is_value =
        previous.starts_with('-') && !previous.contains(['=', ' ']) && !word.starts_with('-');
    in_value(if is_value { previous } else { "" }, word)
}

/// The passwords and query tokens in a value that holds one URL or several.
pub fn in_urls(value: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for (at, separator) in value.match_indices("://") {
        let rest = url_at(&value[at + separator.len()..]);
        let authority = rest.split('/').next().unwrap_or_default();
        if let Some((user, _)) = authority.rsplit_once('@') {
            match user.split_once(':') {
                Some((user, "")) => found.push(user),
                Some((_, password)) => found.push(password),
                // Web services take a token in that place. For the others it is a login name.
                None if value[..at].trim_end_matches('s').ends_with("http") => found.push(user),
                None => {}
            }
        }
        let query = rest.split_once('?').map_or("", |(_, query)| query);
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        found.extend(pairs.filter(|(name, _)| is_credential_name(name)).map(|(_, value)| value));
    }
    found
}

/// The value without any scheme such as `Bearer`, if its name says that it is a secret.
fn whole_value<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    const ABOUT_ONE: [&str; 9] =
        ["DIR", "ENDPOINT", "FILE", "METHOD", "MODE", "PATH", "TYPE", "URI", "URL"];
    let last_word = name.rsplit(['_', '-']).next()?.to_ascii_uppercase();
    if !is_credential_name(name) || ABOUT_ONE.contains(&&*last_word) {
        return None;
    }
    let is_scheme = |word: &str| ["bearer", "basic", "token"].contains(&&*word.to_lowercase());
    let with_scheme =
        value.split_once(' ').filter(|(word, _)| is_scheme(word) || last_word == "AUTHORIZATION");
    Some(with_scheme.map_or(value, |(_, rest)| rest))
}

/// The long parts of a URL's path that are no words: they have a digit, or both cases.
fn in_path(after_scheme: &str) -> impl Iterator<Item = &str> {
    let path = url_at(after_scheme).split(['?', '#']).next().unwrap_or_default();
    path.split('/').skip(1).filter(|part| {
        let has = |kind: fn(&u8) -> bool| part.as_bytes().iter().any(kind);
        let is_mixed =
            has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        part.len() >= SHORTEST_PATH_KEY && is_mixed && !part.contains(['.', '$'])
    })
}

/// The values in `Password=x;`, `--api-key=x`, `--api-key x`, `Authorization: Bearer x` and
/// `{"apiKey": "x"}`, anywhere in the text.
fn in_pairs(text: &str) -> Vec<&str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let pair = |(at, separator): (usize, &str)| {
        let before = text[..at].trim_end_matches(['"', '\'']);
        let name = &before[before.trim_end_matches(is_in_name).len()..];
        let is_user = before[..before.len() - name.len()].ends_with("://");
        let rest = text[at + 1..].trim_start();
        if is_user
            || rest.starts_with('/')
            || separator == " " && (!name.starts_with('-') || rest.starts_with('-'))
        {
            return None;
        }
        match rest.chars().next()? {
            quote @ ('"' | '\'') => whole_value(name, rest[1..].split(quote).next()?),
            _ if separator == ":" => whole_value(name, rest.split([';', '"', '\'', ',']).next()?),
            _ => whole_value(name, rest.split([';', '&', ' ', '"', '\'']).next()?),
        }
    };
    text.match_indices(['=', ':', ' ']).filter_map(pair).collect()
}

fn url_at(text: &str) -> &str {
    text.split([' ', '"', '\'']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const KEY: &str = "s3cr3tS3cr3t0123456";

    #[test]
    fn a_key_is_found_wherever_entries_put_one() {
        for (previous, word) in [
            ("", "postgresql://app:KEY@localhost/db"),
            ("", "redis://:KEY@localhost"),
            ("", "https://KEY@example.com"),
            ("", "https://example.com/s/KEY/mcp"),
            ("", "https://example.com/mcp?a=b&api_key=KEY&c=d"),
            ("", "Server=db;User Id=app;Password=KEY;Encrypt=true"),
            ("", "host=db password=KEY port=1"),
            ("", "--api-key=KEY"),
            ("--api-key", "KEY"),
            ("--pat", "KEY"),
            ("-e", "GITHUB_PAT=KEY"),
            ("--header", "Authorization: Bearer KEY"),
            ("--config", r#"{"region": "eu", "apiKey": "KEY"}"#),
            ("-c", "exec server --token KEY --verbose"),
        ] {
            assert_eq!(
                in_argument(previous, &word.replace("KEY", KEY)),
                [KEY],
                "{previous} {word}"
            );
        }
    }

    #[test]
    fn what_only_looks_like_one_is_left() {
        for (previous, word) in [
            ("", "postgresql://postgres@localhost/db"),
            ("", "https://auth.example.com/knowledge-base-server/mcp"),
            ("--auth-mode", "oauth-device"),
            ("--key-file", "server.pem"),
            ("--author", "Somebody Else"),
            ("--no-auth", "--verbose"),
            ("--max-tokens", "10000000"),
        ] {
            assert_eq!(in_argument(previous, word), [""; 0], "{previous} {word}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn what_is_found_never_overlaps(text in "(key|://|--|[ -@é]){0,24}") {
            let found = in_value("", &text);
            prop_assert!(found.is_sorted_by(|a, b| a.as_bytes().as_ptr_range().end <= b.as_ptr()));
        }
    }
}
