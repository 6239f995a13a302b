//! Where the servers are in another program's files.

use std::sync::Arc;

use serde_json::Value;

use crate::config::files::document::Document;
use crate::config::files::outline::{self, Declaration};
use crate::config::servers::sandbox;
use crate::editors::Editor;

/// An entry as the program has it, and the file that says what it runs.
pub struct Found {
    pub declared: Declaration,
    pub document: Arc<Document>,
    /// Whether other files set parts of it too.
    pub is_layered: bool,
}

/// The servers in one of a program's files.
pub fn entries_of(editor: &Editor, document: &Document) -> Vec<Declaration> {
    let containers = editor.containers.iter();
    let mut servers: Vec<_> = containers.flat_map(|it| outline::members(document, it)).collect();
    let is_container =
        |declared: &Declaration| editor.containers.iter().any(|it| declared.path == *it);
    servers.retain(|declared| declared.body.is_object() && !is_container(declared));
    // VS Code also has one policy for the whole file.
    let shared_policy = Some(&document.value["sandbox"]).filter(|policy| policy.is_object());
    for Declaration { body, .. } in
        servers.iter_mut().filter(|it| it.body[sandbox::ENABLED] == true)
    {
        if let (Some(policy), None) = (shared_policy, body.get("sandbox")) {
            body["sandbox"] = policy.clone();
        }
    }
    servers
}

/// Adds the servers of a later file. `None` stands for a file of Switchboard's own kind.
pub(super) fn gather(found: &mut Vec<Found>, editor: Option<&Editor>, document: &Arc<Document>) {
    let entries =
        editor.map_or_else(|| outline::servers(document).0, |it| entries_of(it, document));
    for declared in entries {
        let merging = editor.filter(|editor| editor.merges_files);
        let earlier =
            merging.and_then(|_| found.iter_mut().find(|it| it.declared.name == declared.name));
        let later = Found { declared, document: Arc::clone(document), is_layered: false };
        match earlier {
            // Entries of the newer form, in a container of their own, are replaced whole.
            Some(earlier) if later.declared.path.len() > 2 => *earlier = later,
            Some(earlier) => earlier.merge(later),
            None => found.push(later),
        }
    }
}

impl Found {
    fn merge(&mut self, later: Self) {
        let has_target = |body: &Value| body.get("command").or(body.get("url")).is_some();
        let mut keys = later.declared.body.as_object().into_iter().flat_map(|it| it.keys());
        self.is_layered |= keys.any(|key| key != "enabled" && key != "timeout");
        if has_target(&later.declared.body) {
            (self.document, self.declared.path) = (later.document, later.declared.path);
        }
        merge(&mut self.declared.body, later.declared.body);
    }
}

fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => *earlier = later,
    }
}
