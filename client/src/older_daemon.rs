//! Keeps a request from a daemon that has no sandbox and no pins, if its config asks for them. Such a
//! daemon only warns of those keys, and would run the server unconfined.

use swb_protocol::{ErrorKind, Json, Object, Problem, Result, Status, suggest};

/// A daemon that lists this method has the sandbox and pins.
pub(crate) const SANDBOX_METHOD: &str = "pins/review";
const KEYS: [&str; 2] = ["sandbox", "pin"];
/// The beginnings of the methods that start servers.
const STARTS_SERVERS: [&str; 7] =
    ["tools/", "resources/", "prompts/", "chats/ask", "servers/", "gateway/", "logins/"];

/// Whether a request could start or write a server.
pub(crate) fn is_at_risk(method: &str) -> bool {
    method == "config/add" || STARTS_SERVERS.iter().any(|start| method.starts_with(start))
}

/// Fails if the request would write or use an entry with one of [`KEYS`]. An entry in the config is
/// known by the daemon's "unknown key" warning about it.
pub(crate) fn check(status: &Status, method: &str, params: &Json) -> Result<()> {
    let params = params.members();
    let is_wanted = |server: &str| {
        let named = params.read::<String>("server").map(|name| name == server);
        let qualified =
            params.read::<String>("name").map(|name| name.starts_with(&format!("{server}.")));
        let listed = params.read::<Vec<String>>("servers").filter(|all| !all.is_empty());
        named.or(qualified).or(listed.map(|all| all.iter().any(|it| it == server))).unwrap_or(true)
    };
    let ignored = KEYS.iter().find_map(|key| {
        if method == "config/add" {
            let entry: Object = params.read("entry")?;
            return entry.get(key).and(params.read::<String>("server")).map(|server| (server, key));
        }
        let is_about_it = |problem: &&Problem| {
            let typed = problem
                .message
                .split_once("unknown key \"")
                .and_then(|(_, rest)| rest.split('"').next());
            typed.is_some_and(|typed| suggest(typed, [*key]).is_some())
        };
        let warnings = status.problems.iter().filter(is_about_it);
        warnings
            .filter_map(|it| it.server.clone())
            .find(|it| is_wanted(it))
            .map(|server| (server, key))
    });
    ignored.map_or(Ok(()), |(server, key)| {
        Err(ErrorKind::Config
            .error(format!("the running daemon is too old for the {key:?} of server {server:?}, and would ignore it"))
            .hint("Run `swb daemon restart`, and try again."))
    })
}
