//! Whether an imported entry is a copy of a server that we have, and if not, what it is called.
//!
//! Only what an entry runs makes it the same server. Its rules do not, or a rule added to one copy
//! would turn the other into a new server that lacks it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use super::ImportedServer;
use super::working_folder::{Start, is_usual_folder, make_absolute, may_depend_on_folder};
use crate::config::files::document::Document;
use crate::config::files::outline::Declaration;
use crate::config::files::table::Table;
use crate::config::servers::adjustment::is_adjustment;
use crate::editors::{WorkingFolder, for_each_text, is_empty_value};

/// The keys that say what an entry runs or reaches, and as whom.
#[rustfmt::skip]
const TARGET_KEYS: [&str; 12] = [
    "command", "args", "env", "envFile", "cwd", "url", "headers", "oauth", "caFile", "clientCert",
    "clientKey", "headersCommand",
];

#[derive(Default)]
pub struct TakenNames {
    names: HashSet<String>,
    by_identity: HashMap<Value, Vec<Placed>>,
}

struct Placed {
    name: String,
    /// Set for an imported entry that its own file switches off.
    is_off_there: bool,
    is_sandboxed: bool,
    /// The other files that have a copy of it. Two entries of one file are two servers.
    copied_in: Vec<PathBuf>,
}

/// The name that an imported server gets.
pub enum Placement {
    New(String),
    /// It is already there as `name`, and now also answers to `alias`.
    Same {
        name: String,
        alias: Option<String>,
    },
}

impl TakenNames {
    pub fn of(own: &[Declaration], document: &Document) -> Self {
        Self::starting(own, document, Start::Of(WorkingFolder::Unspecified, document.folder()))
    }

    /// As [`TakenNames::of`], for the entries that are kept for one project.
    pub fn in_project(own: &[Declaration], document: &Document) -> Self {
        Self::starting(own, document, Start::ProjectRoot)
    }

    fn starting(own: &[Declaration], document: &Document, start: Start) -> Self {
        let mut taken = Self::default();
        for Declaration { name, body, .. } in own.iter().filter(|it| !is_adjustment(&it.body)) {
            let keys = body.as_object().cloned().unwrap_or_default();
            let identity = identity(&make_absolute(keys, document, start));
            taken.add(identity, Placed { is_off_there: false, ..Placed::new(name, body) });
        }
        taken
    }

    /// `beside` holds the [`identities`] of all the entries in the server's own source.
    pub fn place(&mut self, server: &ImportedServer, beside: &HashMap<String, Value>) -> Placement {
        let Declaration { name: wanted, body, .. } = &server.declared;
        let file = &server.document.path;
        let identity = identity(body);
        let mut new = Placed::new(wanted, body);
        let is_copied_by_it = |known: &&mut Placed| {
            (known.name == *wanted
                || !may_have_login(body)
                    && !known.copied_in.contains(file)
                    && beside.get(&known.name) != Some(&identity))
                && (new.is_off_there || !known.is_off_there)
                && (known.is_sandboxed || !new.is_sandboxed)
        };
        let twins = self.by_identity.get_mut(&identity).into_iter().flatten();
        if let Some(twin) = twins.filter(is_copied_by_it).min_by_key(|it| it.name != *wanted) {
            twin.copied_in.push(file.clone());
            let is_free = self.names.insert(wanted.clone());
            return Placement::Same {
                name: twin.name.clone(),
                alias: is_free.then(|| wanted.clone()),
            };
        }
        let name = free_name(wanted, &server.origin, |name| self.names.contains(name));
        new.name.clone_from(&name);
        new.copied_in.push(file.clone());
        self.add(identity, new);
        Placement::New(name)
    }

    fn add(&mut self, identity: Value, placed: Placed) {
        self.names.insert(placed.name.clone());
        self.by_identity.entry(identity).or_default().push(placed);
    }
}

impl Placed {
    fn new(name: &str, body: &Value) -> Self {
        Self {
            name: name.to_owned(),
            is_off_there: body["disabled"] == true,
            is_sandboxed: body["sandbox"] == true || body["sandbox"].is_object(),
            copied_in: Vec::new(),
        }
    }
}

/// `wanted`, or if that is taken, `wanted-origin`, `wanted-origin-2` and so on.
pub fn free_name(wanted: &str, origin: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}-{origin}-{number}"));
    let mut names = [wanted.to_owned(), format!("{wanted}-{origin}")].into_iter().chain(numbered);
    names.find(|name| !is_taken(name)).expect("the numbers do not end")
}

/// Whether the entry may sign in with OAuth. Under two names, two such entries may be two accounts.
pub fn may_have_login(body: &Value) -> bool {
    let mut headers = body["headers"].as_object().into_iter().flat_map(|all| all.keys());
    body.get("command").is_none()
        && body.get("oauth").map_or(body.get("headersCommand").is_none(), |it| *it != false)
        && !headers.any(|it| it.eq_ignore_ascii_case("authorization"))
}

pub fn identities(servers: &[ImportedServer]) -> HashMap<String, Value> {
    servers.iter().map(|it| (it.declared.name.clone(), identity(&it.declared.body))).collect()
}

/// What an entry runs, without the differences of spelling that programs have between them. The
/// folder that an editor runs all its servers in is left out, unless a word may be a path from there.
pub fn identity(body: &Value) -> Value {
    let needs_folder = may_depend_on_folder(&Table::at(&Document::default(), Vec::new(), body));
    let mut body = body.as_object().cloned().unwrap_or_default();
    body.retain(|key, value| match key.as_str() {
        "type" | "transport" => *value == "sse",
        "cwd" => needs_folder || !is_usual_folder(value),
        key => (TARGET_KEYS.contains(&key) || key.ends_with("Url")) && !is_empty_value(value),
    });
    let mut body = Value::from(body);
    for_each_text(&mut body, &|text| {
        if !text.contains("$${") {
            *text = text.replace("${env:", "${");
        }
    });
    body
}
