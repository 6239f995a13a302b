//! MCP Apps in a merged view, where a tool's page must lead back to the tool's own server, and a
//! page calls its server's tools by their own names.

use std::collections::{HashMap, HashSet};

use swb_protocol::Object;

use super::uris;
use crate::access::{Audience, Offer, View};

pub struct Apps<'a> {
    /// The servers whose tools name each page.
    pages: HashMap<&'a str, Vec<&'a str>>,
    /// The server of each tool that a page may call. `None` where several have one of that name.
    callable: HashMap<&'a str, Option<&'a str>>,
}

impl<'a> Apps<'a> {
    pub fn new(tools: &'a View) -> Self {
        let mut pages: HashMap<_, Vec<_>> = HashMap::new();
        for Offer { server, item: tool, .. } in tools.shown_to(Audience::All) {
            if let Some(page) = &tool.app.page {
                let servers = pages.entry(page.as_str()).or_default();
                servers.push(&**server);
                servers.dedup();
            }
        }
        let with_pages: HashSet<_> = pages.values().flatten().collect();
        let mut callable = HashMap::new();
        for offer in tools.shown_to(Audience::All) {
            let (server, tool) = (&*offer.server, &offer.item);
            let has_app = with_pages.contains(&server) || !offer.is_for(Audience::Model);
            if has_app && tool.app.page_may_call && tools.names().resolve(&tool.key).is_none() {
                callable
                    .entry(tool.key.as_str())
                    .and_modify(|it| *it = None)
                    .or_insert(Some(server));
            }
        }
        Self { pages, callable }
    }

    pub fn servers_of_page(&self, uri: &str) -> &[&'a str] {
        self.pages.get(uri).map_or(&[], Vec::as_slice)
    }

    /// The one server that a page can mean by a tool's own name.
    pub fn server_of_tool(&self, name: &str) -> Option<&'a str> {
        self.callable.get(name).copied().flatten()
    }

    /// Qualifies the address of a tool's page, if another server has a page there too.
    pub fn qualify_page(&self, server: &str, page: &str, tool: &mut Object) {
        if self.servers_of_page(page).len() < 2 {
            return;
        }
        let qualified = uris::qualify(server, page);
        let mut meta: Object = tool.read("_meta").unwrap_or_default();
        if let Some(ui) = meta.read::<Object>("ui").filter(|ui| ui.get("resourceUri").is_some()) {
            meta.set("ui", &ui.with("resourceUri", &qualified));
        }
        if meta.get("ui/resourceUri").is_some() {
            meta.set("ui/resourceUri", &qualified);
        }
        tool.set("_meta", &meta);
    }
}
