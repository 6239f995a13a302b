//! What lies beyond the MCP that we speak ourselves, and so may pass between one host and one server.

use rmcp::model::TASKS_EXTENSION_ID;
use swb_protocol::{Json, Object};

use super::Kind;
use super::revision::META_CAPABILITIES;

/// The members of capabilities under which either side declares such things.
pub const MEMBERS: [&str; 2] = ["extensions", "experimental"];

/// Whether an extension is about one connection, so that we have it or lack it on each side ourselves.
pub fn is_per_hop(extension: &str) -> bool {
    extension == TASKS_EXTENSION_ID
        || extension.strip_prefix("io.modelcontextprotocol/").is_some_and(|name| {
            matches!(name, "oauth-client-credentials" | "enterprise-managed-authorization")
        })
}

/// Whether a method is foreign to all that we keep rules or state for. A method that is merely spelt
/// in another way, or is new in one of those families, is not.
pub fn is_extension(method: &str) -> bool {
    #[rustfmt::skip]
    const FAMILIES: [&str; 15] = [
        "tools", "tasks", "sampling", "elicitation", "roots", "server", "subscriptions", "logging",
        "initialize", "initialized", "ping", "cancelled", "progress", "message", "",
    ];
    const OTHERS: [&str; 3] = ["resources/subscribe", "resources/unsubscribe", "resources/updated"];
    let method = method.trim().to_lowercase();
    let method = method.strip_prefix("notifications/").unwrap_or(&method);
    !FAMILIES.contains(&method.split(['/', '.']).next().unwrap_or_default())
        && !OTHERS.contains(&method)
        && Kind::ALL.iter().all(|kind| kind.method() != method)
}

/// Adds to the capabilities `ours` what `theirs` declare under [`MEMBERS`], as far as it `passes`.
pub fn pass_on(theirs: &Object, ours: &mut Object, passes: impl Fn(&str) -> bool) {
    for member in MEMBERS {
        let mut all: Object = ours.read(member).unwrap_or_default();
        let mut declared: Object = theirs.read(member).unwrap_or_default();
        declared.retain(|name| !is_per_hop(name) && passes(name));
        all.extend(declared);
        if !all.is_empty() {
            ours.set(member, &all);
        }
    }
}

/// Takes tasks, and the extensions that do not `pass`, out of the capabilities in a request's `_meta`.
pub fn keep_in(meta: &mut Object, passes: impl Fn(&str) -> bool) {
    let needs_a_look =
        |all: &&Json| ["tasks", "extensions"].iter().any(|it| all.text().contains(it));
    let Some(declared) = meta.get(META_CAPABILITIES).filter(needs_a_look) else { return };
    let mut declared = declared.members();
    declared.remove("tasks");
    let mut extensions = declared.remove("extensions").map(|it| it.members()).unwrap_or_default();
    extensions.retain(|name| !is_per_hop(name) && passes(name));
    if !extensions.is_empty() {
        declared.set("extensions", &extensions);
    }
    meta.set(META_CAPABILITIES, &declared);
}
