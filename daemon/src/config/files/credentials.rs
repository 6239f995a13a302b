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
        "ASKPASS", "AUTHORITY", "AUTHOR_", "BYPASS", "KEYBOARD", "KEYCLOAK", "KEYRING", "KEYSPACE",
        "KEYTIMEOUT", "KEYWORD", "PASSTHROUGH", "TOKENIZER",
    ];
    let name = format!("_{}", name.trim_start_matches('-').to_ascii_uppercase().replace('-', "_"));
    let rest = LOOKALIKES.iter().fold(format!("{name}_"), |rest, word| rest.replace(word, "_"));
    (MARKS.iter().any(|mark| rest.contains(mark)) || ENDINGS.iter().any(|it| name.ends_with(it)))
        && !name.starts_with("_NO_")
        && !(name.contains("_MAX_") && name.ends_with("_TOKENS"))
}

/// The credentials in the value of a variable or header. `name` is empty for text that has none.
pub fn in_value<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    if let Some(whole) = whole_value(name, value) {
        return vec![whole];
    }
    let mut found = in_urls(value);
    found.extend(value.match_indices("://").flat_map(|(at, _)| in_path(&value[at + 3..])));
    found.extend(in_pairs(value));
    found.extend(in_database_address(value));
    found.sort_by_key(|part| (part.as_ptr(), usize::MAX - part.len()));
    found.dedup_by(|later, earlier| earlier.as_bytes().as_ptr_range().contains(&later.as_ptr()));
    found.retain(|part| !part.is_empty());
    found
}

/// The credentials in a command's argument, which follows the argument `previous`.
pub fn in_argument<'a>(previous: &str, word: &'a str) -> Vec<&'a str> {
    let is_flag = word.starts_with("--") || word.starts_with('-') && word.len() < SHORTEST_PATH_KEY;
    let is_value = previous.starts_with('-') && !previous.contains(['=', ' ']) && !is_flag;
    in_value(if is_value { previous } else { "" }, word)
}

/// The passwords and query tokens in a value that holds one URL or several.
pub fn in_urls(value: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for (at, separator) in value.match_indices("://") {
        let rest = url_at(&value[at + separator.len()..]);
        if let Some(user) = user_part(rest) {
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
        let is_key = |name| is_credential_name(name) || ["code", "sig"].contains(&name);
        found.extend(pairs.filter(|(name, _)| is_key(name)).map(|(_, value)| value));
    }
    found
}

/// What stands before a URL's host. People leave a `/` in a password unescaped.
fn user_part(after_scheme: &str) -> Option<&str> {
    let authority = after_scheme.split('/').next()?;
    let is_no_port = |(_, it): (&str, &str)| !it.ends_with(']') && it.parse::<u16>().is_err();
    let is_cut = !authority.contains('@') && authority.rsplit_once(':').is_some_and(is_no_port);
    let text = if is_cut { after_scheme.split('?').next()? } else { authority };
    Some(text.rsplit_once('@')?.0)
}

/// The password in Go's `user:x@tcp(host)` or Oracle's `jdbc:oracle:thin:user/x@host`.
fn in_database_address(value: &str) -> Option<&str> {
    let (login, separator) = match value.split_once("jdbc:oracle:") {
        Some((_, rest)) => (rest.rsplit_once('@')?.0, '/'),
        None => (value.split_once("@tcp(")?.0.rsplit([' ', '=']).next()?, ':'),
    };
    Some(login.split_once(separator)?.1).filter(|it| !it.starts_with("//"))
}

/// The value without any scheme such as `Bearer`, if its name says that it is a secret.
fn whole_value<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    const ABOUT_ONE: [&str; 11] = [
        "DIR", "ENDPOINT", "FILE", "METHOD", "MODE", "PATH", "SCOPE", "SCOPES", "TYPE", "URI",
        "URL",
    ];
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
        let is_file = part.rsplit_once('.').is_some_and(|(_, extension)| extension.len() <= 5);
        part.len() >= SHORTEST_PATH_KEY && is_mixed && !is_file && !part.contains('$')
    })
}

/// The values in `Password=x;`, `--api-key=x`, `--api-key x`, `Authorization: Bearer x` and
/// `{"apiKey": "x"}`, anywhere in the text.
fn in_pairs(text: &str) -> Vec<&str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let between_pairs = if text.contains(';') { ';' } else { '&' };
    let pair = |(at, separator): (usize, &str)| {
        let before = if separator == "=" { text[..at].trim_end() } else { &text[..at] };
        let before = before.trim_end_matches(['"', '\'']);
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
            _ => whole_value(name, rest.split([';', between_pairs, ' ', '"', '\'']).next()?),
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
            ("", "Server = db; Password = KEY;"),
            ("", "app:KEY@tcp(db:3306)/shop"),
            ("", "jdbc:oracle:thin:app/KEY@db:1521/shop"),
            ("", "https://example.com/mcp?code=KEY"),
            ("-e", "minimax_api_key=KEY"),
            ("-e", "VERCEL_AUTOMATION_BYPASS_SECRET=KEY"),
            ("-e", "keycloak_client_secret=KEY"),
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
    fn a_key_is_found_whole_whatever_it_holds() {
        for (previous, word, key) in [
            ("", "postgres://app:KEY@db/shop", "first/second"),
            ("", "Server=db;Password=KEY;", "first&second"),
            ("", "https://example.com/KEY/mcp", "eyJhbGci0.eyJzdWIi0.SflKxwRJ"),
            ("--api-key", "KEY", "-s3cr3tS3cr3t0123456"),
        ] {
            assert_eq!(in_argument(previous, &word.replace("KEY", key)), [key], "{word}");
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
            ("--no-auth", "server-name"),
            ("-e", "KEYCLOAK_REALM=customers"),
            ("-e", "GOOGLE_OAUTH_SCOPES=calendar"),
            ("", "http://localhost:8080/@scope/name"),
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
