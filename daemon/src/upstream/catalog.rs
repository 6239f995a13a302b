//! What a server offers. Items stay as the server wrote them, and an unusable one costs only itself.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};

use compact_str::CompactString;
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use swb_protocol::{Json, Object};

use super::lazy_checker::LazyChecker;

/// Of the items that are left out of a list, this many get a warning each.
const MOST_NAMED: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Tools,
    Resources,
    Templates,
    Prompts,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct List {
    items: Arc<IndexMap<CompactString, Arc<Item>>>,
    set_aside: Vec<String>,
}

#[derive(Debug)]
pub struct Item {
    /// The name of a tool or prompt, or the URI of a resource or template.
    pub key: String,
    pub raw: Json,
    pub task_support: TaskSupport,
    pub app: AppUse,
    pub has_output_schema: bool,
    input_checker: LazyChecker,
    output_checker: LazyChecker,
}

/// Whether a tool may be called as a task, in revision 2025-11-25.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskSupport {
    #[default]
    Forbidden,
    Optional,
    Required,
}

/// A tool's part in an MCP App.
#[derive(Debug)]
pub struct AppUse {
    /// The `ui://` resource that shows its results.
    pub page: Option<String>,
    pub model_may_call: bool,
    pub page_may_call: bool,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];

    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
            Self::Prompts => "prompts/list",
        }
    }

    /// The member of a list result that holds the items.
    pub fn member(self) -> &'static str {
        match self {
            Self::Templates => "resourceTemplates",
            _ => self.capability(),
        }
    }

    pub fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources | Self::Templates => "resources",
            Self::Prompts => "prompts",
        }
    }

    pub fn noun(self) -> &'static str {
        self.capability().trim_end_matches('s')
    }

    /// The member of an item that identifies it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }
}

impl List {
    /// `rejection` gives the reason to set an item aside, if there is one.
    pub fn new(kind: Kind, raw: Vec<Json>, rejection: impl Fn(&Item) -> Option<String>) -> Self {
        let mut items = IndexMap::with_capacity(raw.len());
        let mut set_aside = Vec::new();
        let noun = kind.noun();
        for raw in raw {
            let members = raw.members();
            let Some(key) = members.read::<CompactString>(kind.key()) else {
                set_aside.push(format!("a {noun} with no {} is left out", kind.key()));
                continue;
            };
            let item = Item::new(key.to_string(), raw, &members);
            if let Some(reason) = rejection(&item) {
                set_aside.push(format!("the {noun} {key:?} is left out: {reason}"));
            } else if items.contains_key(&key) {
                set_aside.push(format!("a second {noun} called {key:?} is left out"));
            } else {
                items.insert(key, Arc::new(item));
            }
        }
        let mut set_aside = Vec::from_iter(IndexSet::<String>::from_iter(set_aside));
        if set_aside.len() > MOST_NAMED {
            let more = set_aside.drain(MOST_NAMED..).count();
            set_aside.push(format!("{more} more faults of its {noun}s are not shown"));
        }
        Self { items: Arc::new(items), set_aside }
    }

    /// This list, with the items of an equal one in place of its own if there is such a list. So
    /// two hundred instances of one server hold its tools once. Its cost grows with the list.
    pub fn shared(self) -> Arc<Self> {
        static LATEST: Mutex<BTreeMap<u64, Weak<List>>> = Mutex::new(BTreeMap::new());
        let mut hasher = DefaultHasher::new();
        self.items().for_each(|item| item.raw.text().hash(&mut hasher));
        let hash = hasher.finish();
        let equal = LATEST.lock().get(&hash).and_then(Weak::upgrade).filter(|it| **it == self);
        // The list itself stays apart, since what is derived from it depends on its instance too.
        let list = Arc::new(equal.map_or(self, |equal| Self::clone(&equal)));
        let mut latest = LATEST.lock();
        latest.retain(|_, list| list.strong_count() > 0);
        latest.insert(hash, Arc::downgrade(&list));
        list
    }

    pub fn get(&self, key: &str) -> Option<&Arc<Item>> {
        self.items.get(key)
    }

    pub fn items(&self) -> impl Iterator<Item = &Arc<Item>> {
        self.items.values()
    }

    /// Why some of what the server listed is not here.
    pub fn set_aside(&self) -> impl Iterator<Item = &str> {
        self.set_aside.iter().map(String::as_str)
    }

    pub fn to_json(&self) -> Json {
        Json::of(&self.items().map(|item| &item.raw).collect::<Vec<_>>())
    }
}

impl Item {
    fn new(key: String, raw: Json, members: &Object) -> Self {
        let execution: Object = members.read("execution").unwrap_or_default();
        Self {
            key,
            raw,
            task_support: execution.read("taskSupport").unwrap_or_default(),
            app: AppUse::read(&members.read("_meta").unwrap_or_default()),
            has_output_schema: members.get("outputSchema").is_some_and(Json::is_object),
            input_checker: LazyChecker::default(),
            output_checker: LazyChecker::default(),
        }
    }

    /// A tool that no server lists.
    pub fn tool(name: &str, description: Option<&str>, schema: &Json) -> Arc<Self> {
        let members = Object::default().with("name", name).with("description", &description);
        let members = members.with("inputSchema", schema);
        Arc::new(Self::new(name.to_owned(), members.to_json(), &members))
    }

    /// This item, with any `members` in place of its own.
    pub fn overridden(self: &Arc<Self>, members: Option<&Object>) -> Arc<Self> {
        let Some(members) = members else { return Arc::clone(self) };
        let mut all = self.raw.members();
        all.extend(members.clone());
        Arc::new(Self::new(self.key.clone(), all.to_json(), &all))
    }

    pub fn description(&self) -> Option<String> {
        self.raw.members().read("description")
    }

    /// A tool's input schema; null if it has none that can be read.
    pub fn schema(&self) -> Value {
        self.raw.members().read("inputSchema").unwrap_or_default()
    }

    pub fn is_read_only(&self) -> bool {
        claims_read_only(&self.raw)
    }

    /// What is certainly wrong with `arguments` for this tool.
    pub async fn faults(&self, arguments: &Json) -> Option<String> {
        self.input_checker.faults(&self.raw, "inputSchema", arguments).await
    }

    /// What is certainly wrong with a result's `structuredContent`.
    pub async fn output_faults(&self, structured: &Json) -> Option<String> {
        self.output_checker.faults(&self.raw, "outputSchema", structured).await
    }
}

/// A tool that also calls itself destructive is taken at that word.
pub fn claims_read_only(tool: &Json) -> bool {
    let hints = tool.members().read::<Object>("annotations").unwrap_or_default();
    hints.read("readOnlyHint") == Some(true) && hints.read("destructiveHint") != Some(true)
}

impl AppUse {
    fn read(meta: &Object) -> Self {
        let ui: Object = meta.read("ui").unwrap_or_default();
        let visibility: Option<Vec<String>> = ui.read("visibility");
        let is_visible = |to| visibility.as_ref().is_none_or(|all| all.iter().any(|it| it == to));
        Self {
            page: ui.read("resourceUri").or_else(|| meta.read("ui/resourceUri")),
            model_may_call: is_visible("model"),
            page_may_call: is_visible("app"),
        }
    }
}

/// With this, an `Arc` knows that an item equals itself without reading it.
impl Eq for Item {}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}
