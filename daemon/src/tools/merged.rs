//! The merged lists of some servers, with all that is costly to derive from them. Clients that see
//! the same lists under the same config share one catalog.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use swb_protocol::{Json, Listed, Object};
use tokio::sync::OnceCell;

use super::search::{Document, Index};
use super::{permit, signature};
use crate::blocking::{self, ANY_SIZE};
use crate::config::{Config, Entry, ServerName};
use crate::tools::naming::Names;
use crate::upstream::{Item, Kind, List};

/// Providers allow 64, and editors put as many as 18 in front: `mcp__switchboard__`.
const HOST_NAME_LENGTH: usize = 46;
const CATALOGS_KEPT: usize = 16;
/// How much of a tool's name, and of the text about it, can be found by search.
const INDEXED_BYTES: usize = 16 << 10;

pub struct MergedCatalog {
    pub kind: Kind,
    config: Arc<Config>,
    profile: Option<Arc<str>>,
    lists: Vec<(Arc<Entry>, Arc<List>)>,
    items: Vec<(ServerName, Arc<Item>)>,
    names: OnceLock<Names>,
    index: OnceLock<Index>,
    rendered: [OnceCell<Json>; 8],
    /// The size of all the items.
    bytes: usize,
}

/// The catalogs that were asked for lately, the latest first.
#[derive(Default)]
pub struct MergedCatalogs(Mutex<Vec<Arc<MergedCatalog>>>);

impl MergedCatalogs {
    pub fn get(
        &self,
        kind: Kind,
        config: Arc<Config>,
        profile: Option<&Arc<str>>,
        lists: Vec<(Arc<Entry>, Arc<List>)>,
    ) -> Arc<MergedCatalog> {
        let mut catalogs = self.0.lock();
        catalogs.retain(|catalog| Arc::ptr_eq(&catalog.config, &config));
        let catalog = match catalogs
            .iter()
            .position(|it| it.profile.as_ref() == profile && it.holds(kind, &lists))
        {
            Some(at) => catalogs.remove(at),
            None => Arc::new(MergedCatalog::new(kind, config, profile.cloned(), lists)),
        };
        catalogs.insert(0, Arc::clone(&catalog));
        catalogs.truncate(CATALOGS_KEPT);
        catalog
    }
}

impl MergedCatalog {
    /// The items that a model may be shown, each with its server's name.
    pub fn items(&self) -> impl Iterator<Item = (&str, &Arc<Item>)> {
        self.with_app_tools().filter(|(_, item)| item.app.model_may_call)
    }

    /// All that the config does not rule out, with the tools that are only for an app's page.
    pub fn with_app_tools(&self) -> impl Iterator<Item = (&str, &Arc<Item>)> {
        self.items.iter().map(|(server, item)| (&**server, item))
    }

    pub fn get(&self, server: &str, key: &str) -> Option<&Arc<Item>> {
        let (entry, list) = self.lists.iter().find(|(entry, _)| &*entry.name == server)?;
        let overridden = entry.override_of(key).and_then(|_| {
            self.with_app_tools().find(|(of, item)| *of == server && item.key == key)
        });
        overridden.map(|(_, item)| item).or_else(|| list.get(key))
    }

    /// The names that MCP hosts know the tools or prompts by.
    pub fn names(&self) -> &Names {
        let pairs = || self.with_app_tools().map(|(server, item)| (server, item.key.as_str()));
        self.names.get_or_init(|| Names::new(pairs(), HOST_NAME_LENGTH))
    }

    /// The tools that match `query`, best first.
    pub fn search(&self, query: &str) -> impl Iterator<Item = (&str, &Arc<Item>)> + use<'_> {
        let index = self.index.get_or_init(|| Index::new(self.with_app_tools().map(document)));
        let found =
            index.search(query).into_iter().map(|at| (&*self.items[at].0, &self.items[at].1));
        found.filter(|(_, tool)| tool.app.model_may_call)
    }

    /// Runs a job that reads all the items, and `extra` bytes besides.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        extra: usize,
        job: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let catalog = Arc::clone(self);
        blocking::compute(self.bytes.saturating_add(extra), move || job(&catalog)).await
    }

    /// The first `limit` items, or matches for `query`, as the native protocol lists them.
    pub async fn listed(self: &Arc<Self>, query: Option<String>, limit: usize) -> Vec<Listed> {
        let extra = query.as_ref().map_or(0, String::len);
        let list = move |catalog: &Self| {
            let found: Vec<_> = match &query {
                Some(words) => catalog.search(words).take(limit).collect(),
                None => catalog.with_app_tools().take(limit).collect(),
            };
            found.into_iter().map(|(server, item)| listed(catalog.kind, server, item)).collect()
        };
        self.compute(extra, list).await
    }

    /// One of the eight forms that the items are sent in, made once. The caller numbers its forms.
    pub async fn rendered(
        self: &Arc<Self>,
        form: u8,
        render: impl FnOnce(&Self) -> Json + Send + 'static,
    ) -> &Json {
        self.rendered[usize::from(form)].get_or_init(|| self.compute(ANY_SIZE, render)).await
    }

    pub fn offers_the_same(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.items == other.items
    }

    fn new(
        kind: Kind,
        config: Arc<Config>,
        profile: Option<Arc<str>>,
        lists: Vec<(Arc<Entry>, Arc<List>)>,
    ) -> Self {
        let mut items = Vec::new();
        for (entry, list) in &lists {
            let allowed = |item: &&Arc<Item>| {
                kind != Kind::Tools || permit(&config, profile.as_ref(), entry, &item.key).is_ok()
            };
            let shown = |item: &Arc<Item>| {
                item.overridden(entry.override_of(&item.key).filter(|_| kind == Kind::Tools))
            };
            items.extend(list.items().filter(allowed).map(|it| (entry.name.clone(), shown(it))));
        }
        Self {
            kind,
            config,
            profile,
            lists,
            bytes: items.iter().map(|(_, item)| item.raw.text().len()).sum(),
            items,
            names: OnceLock::new(),
            index: OnceLock::new(),
            rendered: Default::default(),
        }
    }

    fn holds(&self, kind: Kind, lists: &[(Arc<Entry>, Arc<List>)]) -> bool {
        let address =
            |(entry, list): &(Arc<Entry>, Arc<List>)| (Arc::as_ptr(entry), Arc::as_ptr(list));
        self.kind == kind && self.lists.iter().map(address).eq(lists.iter().map(address))
    }
}

/// An item as the native protocol lists it.
pub fn listed(kind: Kind, server: &str, item: &Item) -> Listed {
    let mut object = Object::default().with("server", server);
    let mut members = item.raw.members();
    members.remove("server");
    object.extend(members);
    if kind == Kind::Tools {
        object.set("signature", &signature::of_tool(&item.key, &item.schema()));
    }
    object.to_json()
}

fn document<'a>((server, tool): (&'a str, &Arc<Item>)) -> Document<'a> {
    let members = tool.raw.members();
    let text = |key| members.read::<String>(key).unwrap_or_default();
    let open = |outer: &Object, key| outer.get(key).map(Json::members).unwrap_or_default();
    let properties = open(&open(&members, "inputSchema"), "properties");
    let parameters: Vec<&str> = properties.iter().map(|(name, _)| name).collect();
    let cut = |text: &str| text[..text.floor_char_boundary(INDEXED_BYTES)].to_owned();
    Document {
        server,
        name: cut(&format!("{} {}", tool.key, text("title"))),
        description: cut(&text("description")),
        parameters: cut(&parameters.join(" ")),
    }
}
