//! Reads the command line of an editor's entry that runs `swb mcp`.

use std::path::Path;

use serde_json::Value;

#[derive(Debug, Default, PartialEq)]
pub struct BridgeCommand<'a> {
    /// Whether the program is called `swb`. Others have an `mcp` command too, and ours may have
    /// been renamed.
    pub is_swb: bool,
    /// With none, it offers all.
    pub servers: Vec<&'a str>,
    pub search: bool,
    pub profile: Option<&'a str>,
    /// The words that are none of the above, such as `--session NAME`.
    pub others: Vec<&'a str>,
}

impl<'a> BridgeCommand<'a> {
    /// `None` unless the first argument is `mcp`.
    pub fn parse(words: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let mut words = words.into_iter().peekable();
        let program = Path::new(words.next()?);
        words.next_if_eq(&"mcp")?;
        let mut command = Self { is_swb: program.file_stem()? == "swb", ..Self::default() };
        while let Some(word) = words.next() {
            let (flag, joined) =
                word.split_once('=').map_or((word, None), |(flag, it)| (flag, Some(it)));
            let mut value = || words.next_if(|word| !word.starts_with('-'));
            match (flag, joined) {
                ("--server", Some(name)) => command.servers.push(name),
                ("--server", None) => command.servers.extend(std::iter::from_fn(value)),
                ("--profile", _) => command.profile = joined.or_else(value),
                ("--search", None) => command.search = true,
                _ => command.others.extend([Some(word), value()].into_iter().flatten()),
            }
        }
        Some(command)
    }

    /// OpenCode keeps the whole line under `command`, and the others the rest of it under `args`.
    pub fn of(entry: &'a Value) -> Option<Self> {
        // Cline keeps both under `transport`.
        let entry = entry.get("transport").filter(|it| it.is_object()).unwrap_or(entry);
        let parts = [&entry["command"], &entry["args"]].into_iter();
        let items =
            parts.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        Self::parse(items.filter_map(Value::as_str))
    }

    pub fn offers(&self, server: &str) -> bool {
        self.servers.is_empty() || self.servers.contains(&server)
    }

    /// The arguments that follow `mcp`.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        for name in &self.servers {
            match name.starts_with('-') {
                true => flags.push(format!("--server={name}")),
                false => flags.extend(["--server".to_owned(), (*name).to_owned()]),
            }
        }
        flags.extend(self.others.iter().map(|word| (*word).to_owned()));
        flags.extend(self.profile.map(|name| format!("--profile={name}")));
        flags.extend(self.search.then(|| "--search".to_owned()));
        flags
    }
}

/// Whether the entry runs `swb mcp`.
pub fn is_bridge(entry: &Value) -> bool {
    BridgeCommand::of(entry).is_some_and(|command| command.is_swb)
}

/// Whether the entry is the bridge for the server `name`, whatever the program is called.
pub fn is_bridge_to(name: &str, entry: &Value) -> bool {
    BridgeCommand::of(entry).is_some_and(|command| command.servers.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_values_of_server_are_servers() {
        for (line, servers) in [
            ("swb mcp --profile review", &[][..]),
            ("swb mcp --session work --server a b --search", &["a", "b"]),
            ("/bin/swb mcp --server=-a --profile=review --server b", &["-a", "b"]),
        ] {
            let command = BridgeCommand::parse(line.split(' ')).unwrap();
            assert_eq!(command.servers, servers, "{line}");
            let flags = command.flags();
            let again = ["swb", "mcp"].into_iter().chain(flags.iter().map(String::as_str));
            assert_eq!(BridgeCommand::parse(again), Some(command));
        }
        assert_eq!(BridgeCommand::parse(["swb", "call"]), None);
    }
}
