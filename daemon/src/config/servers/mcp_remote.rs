//! Entries that run `mcp-remote`, which keeps a Node process only to reach a URL.

use serde_json::{Value, json};
use swb_protocol::Error;
use url::Url;

use crate::config::files::credentials;
use crate::config::invalid;
use crate::net;
use crate::secret::HIDDEN;

/// The offer of an entry that needs no process, if the command line is that of such a proxy.
pub fn native_entry<'a>(server: &str, words: impl IntoIterator<Item = &'a str>) -> Option<Error> {
    let is_proxy = |word: &&str| {
        let name = word.rsplit(['/', '\\']).next().unwrap_or_default();
        name.split(['@', '.']).next() == Some("mcp-remote")
    };
    let words = words.into_iter().flat_map(|it| match it.contains("mcp-remote ") {
        true => it.split_whitespace().collect(),
        false => vec![it],
    });
    let words = Vec::from_iter(words.skip_while(|word| !is_proxy(word)));
    let is_address = |word: &&&str| word.starts_with("http://") || word.starts_with("https://");
    let address = *words.iter().find(is_address)?;
    let url = Url::parse(address).ok()?;
    let without_keys = credentials::in_value("", address).into_iter();
    let mut entry =
        json!({"url": without_keys.fold(address.to_owned(), |it, key| it.replace(key, HIDDEN))});
    let mut ignored = Vec::new();
    for pair in words.windows(2) {
        match (pair[0], pair[1]) {
            ("--header", header) => {
                let name = header.split_once(':').map_or("NAME", |(name, _)| name.trim());
                entry["headers"][name] = HIDDEN.into();
            }
            ("--transport", "sse-only") => entry["type"] = "sse".into(),
            ("--transport", "http-only") => entry["type"] = "http".into(),
            ("--resource", resource) => entry["oauth"]["resource"] = resource.into(),
            ("--static-oauth-client-info", _) => entry["oauth"]["clientId"] = HIDDEN.into(),
            ("--ignore-tool", pattern) => ignored.push(pattern),
            (before, port)
                if before == address
                    && let Ok(port) = port.parse::<u16>() =>
            {
                entry["oauth"]["callbackPort"] = port.into();
            }
            ("--static-oauth-client-metadata", metadata) => {
                let metadata: Value = metadata.parse().unwrap_or_default();
                entry["oauth"]["scopes"] = metadata.get("scope").cloned().unwrap_or(HIDDEN.into());
            }
            _ => {}
        }
    }
    if !ignored.is_empty() {
        entry["excludeTools"] = ignored.into();
    }
    let entry = entry.to_string();
    let keys = &entry[1..entry.len() - 1];
    let values = if keys.contains(HIDDEN) { ", with your own values," } else { "" };
    let message = format!(
        "server {server:?} keeps a Node process only to reach {}, which needs none",
        net::shown(&url)
    );
    Some(invalid(message).hint(format!(
        "In its entry, write this{values} in place of \"command\", \"args\" and any \"type\": {keys}\n\
         If it then needs a login, run: {}",
        swb_protocol::swb_command("login", &[server])
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_run_the_proxy_gets_an_entry_with_no_secret_in_it() {
        let url = "https://a.example/mcp";
        for (words, keys) in [
            (vec!["npx", "-y", "mcp-remote", url], Some(r#": "url":"https://a.example/mcp""#)),
            (
                vec!["bunx", "mcp-remote@0.1.2", url, "--transport", "sse-only"],
                Some(r#""type":"sse""#),
            ),
            (vec!["cmd", "/c", r"C:\bin\mcp-remote.cmd", url], Some(url)),
            (vec!["sh", "-c", "npx mcp-remote https://a.example/mcp"], Some(url)),
            (
                vec!["mcp-remote", url, "--header", "X-Key: hunter2"],
                Some(r#"{"X-Key":"<hidden>"}"#),
            ),
            (vec!["mcp-remote", "https://a.example/?token=hunter2"], Some("token=<hidden>")),
            (vec!["mcp-remote", url, "--ignore-tool", "rm*"], Some(r#""excludeTools":["rm*"]"#)),
            (vec!["mcp-remote", url, "9696"], Some(r#""callbackPort":9696"#)),
            (vec!["npx", "mcp-remote-desktop", url], None),
            (vec!["server", url, "mcp-remote"], None),
        ] {
            let hint = native_entry("s", words.clone()).and_then(|offer| offer.hint);
            assert_eq!(hint.is_some(), keys.is_some(), "{words:?}");
            let hint = hint.unwrap_or_default();
            assert!(hint.contains(keys.unwrap_or_default()) && !hint.contains("hunter2"), "{hint}");
        }
    }
}
