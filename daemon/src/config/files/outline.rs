//! Where the servers are in a file of Switchboard's own kind, however it was pasted together.

use indexmap::IndexMap;
use serde_json::Value;
use swb_protocol::suggest;

use super::document::Document;
use super::table::Table;

/// The keys at the top of the user's file.
pub const TOP_LEVEL_KEYS: &[&str] = &[
    "mcpServers",
    "servers",
    "models",
    "defaultModel",
    "imports",
    "approvals",
    "limits",
    "http",
    "history",
    "profiles",
    "registry",
    "projects",
];

/// The keys that give a remote server's address. The first is ours.
pub const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

/// The objects that hold servers by name. The first is the usual one.
pub const CONTAINERS: [&[&str]; 3] = [&["mcpServers"], &["servers"], &["mcp", "servers"]];

/// A server as a file gives it.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    /// The keys that lead to it.
    pub path: Vec<String>,
    pub body: Value,
}

impl Declaration {
    pub fn table<'a>(&'a self, document: &'a Document) -> Table<'a> {
        Table::at(document, self.path.clone(), &self.body).about("server", &self.name)
    }
}

/// The servers in the containers, and those of a bare map such as LangChain's. Of two with one
/// name the later stands, and the earlier is returned apart.
pub fn servers(document: &Document) -> (Vec<Declaration>, Vec<Declaration>) {
    let contained = CONTAINERS.iter().flat_map(|container| members(document, container));
    let bare = members(document, &[]).into_iter().filter(|it| is_bare_entry(&it.name, &it.body));
    let mut servers = IndexMap::new();
    let mut repeated = Vec::new();
    for declared in contained.chain(bare) {
        repeated.extend(servers.insert(declared.name.clone(), declared));
    }
    (servers.into_values().collect(), repeated)
}

/// The servers in the object that the keys in `container` lead to.
pub fn members(document: &Document, container: &[&str]) -> Vec<Declaration> {
    let object = container.iter().fold(&document.value, |value, key| &value[key]).as_object();
    let declare = |(name, body): (&String, &Value)| Declaration {
        name: name.clone(),
        path: container.iter().copied().chain([name.as_str()]).map(str::to_owned).collect(),
        body: body.clone(),
    };
    let is_comment = |(name, body): &(&String, &Value)| {
        body.is_string() && (name.starts_with(['$', '_', '#']) || name.starts_with("//"))
    };
    object.into_iter().flatten().filter(|member| !is_comment(member)).map(declare).collect()
}

/// Whether the value looks like a server: it has a URL, a transport, or something like `command`.
pub fn is_entry(value: &Value) -> bool {
    value.as_object().into_iter().flatten().any(|(key, value)| {
        let key = key.as_str();
        let is_telling = key == "transport" || URL_KEYS.contains(&key);
        value.is_string() && (is_telling || suggest(key, ["command"]).is_some())
    })
}

/// Whether a member at the top of a file is a server. Under a key of ours it must plainly be one,
/// since a profile may have a name such as `commands` or `url`.
pub fn is_bare_entry(key: &str, value: &Value) -> bool {
    if !TOP_LEVEL_KEYS.contains(&key) {
        return is_entry(value);
    }
    let is_address =
        |key| value[key].as_str().is_some_and(|url| url.contains("://") || url.contains("${"));
    let is_program = value["command"].as_str().is_some_and(|command| !command.contains('*'));
    is_program || URL_KEYS.into_iter().any(is_address)
}

/// The keys that seem to name servers, in the text of a file that cannot be read as it should be.
pub fn likely_names(text: &str) -> impl Iterator<Item = &str> {
    const NO_SERVERS: [&str; 7] =
        ["env", "headers", "oauth", "sandbox", "filesystem", "network", "mcp"];
    const MOST: usize = 200;
    let key_before = |(at, _)| {
        text[..at].trim_end().strip_suffix(':')?.trim_end().strip_suffix('"')?.rsplit('"').next()
    };
    let keys = text.match_indices('{').filter_map(key_before);
    keys.filter(|key| {
        !NO_SERVERS.contains(key) && suggest(key, ["mcpServers", "servers"]).is_none()
    })
    .take(MOST)
}
