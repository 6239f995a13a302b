//! What one client is offered of one kind, across its servers, with all that is costly to derive
//! from that. A view never changes, and clients that see the same sections share it.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use swb_protocol::{Error, ErrorKind, Json, Object, Result, suggest};
use tokio::sync::OnceCell;

use super::names::Names;
use super::search::{Document, Index};
use super::section::{Audience, Offer, Section};
use crate::blocking::{self, ANY_SIZE};
use crate::upstream::Kind;

/// Providers allow 64, and editors put as many as 18 in front: `mcp__switchboard__`.
const HOST_NAME_LENGTH: usize = 46;
/// How much of a tool's name, and of the text about it, can be found by search.
const INDEXED_BYTES: usize = 16 << 10;

pub struct View {
    pub kind: Kind,
    pub sections: Vec<Arc<Section>>,
    names: OnceLock<Names>,
    /// With the section and the key of each of its documents.
    index: OnceLock<(Index, Vec<(usize, String)>)>,
    rendered: [OnceCell<Json>; 8],
}

/// The names that a model knows the tools by.
#[derive(Clone, Copy)]
pub enum Naming<'a> {
    /// Their own, in a view of one server.
    Own,
    /// Those of [`View::names`].
    Merged,
    Given(&'a Names),
}

impl View {
    pub(super) fn new(kind: Kind, sections: Vec<Arc<Section>>) -> Self {
        Self {
            kind,
            sections,
            names: OnceLock::new(),
            index: OnceLock::new(),
            rendered: Default::default(),
        }
    }

    pub fn shown_to(&self, audience: Audience) -> impl Iterator<Item = &Offer> {
        self.sections.iter().flat_map(move |section| section.shown_to(audience))
    }

    pub fn get(&self, server: &str, key: &str, audience: Audience) -> Option<&Offer> {
        let section = self.sections.iter().find(|section| &*section.server == server)?;
        section.get(key).ok()?.filter(|offer| offer.is_for(audience))
    }

    /// The names that MCP hosts know the tools or prompts by.
    pub fn names(&self) -> &Names {
        let pairs = || self.shown_to(Audience::All).map(|it| (&*it.server, it.item.key.as_str()));
        self.names.get_or_init(|| Names::new(pairs(), HOST_NAME_LENGTH))
    }

    pub fn name_of<'a>(&'a self, offer: &'a Offer, naming: Naming<'a>) -> &'a str {
        let given = self.names_for(naming).and_then(|it| it.name(&offer.server, &offer.item.key));
        given.unwrap_or(&offer.item.key)
    }

    /// The item that `audience` knows as `name`.
    pub fn find(&self, name: &str, naming: Naming, audience: Audience) -> Option<&Offer> {
        let (server, key) = match self.names_for(naming) {
            Some(names) => names.resolve(name)?,
            None => (&*self.sections.first()?.server, name),
        };
        self.get(server, key, audience)
    }

    /// As [`View::find`] for a model, with an error that suggests what it may have meant.
    pub fn find_for_model(&self, name: &str, naming: Naming) -> Result<&Offer> {
        self.find(name, naming, Audience::Model).ok_or_else(|| self.unknown(name, naming))
    }

    pub fn unknown(&self, name: &str, naming: Naming) -> Error {
        let known = || self.shown_to(Audience::Model);
        // Small models drop the prefix.
        let unprefixed = known().find(|it| it.item.key == name).map(|it| self.name_of(it, naming));
        let near = unprefixed.or_else(|| suggest(name, known().map(|it| self.name_of(it, naming))));
        let mut error = ErrorKind::UnknownName
            .error(format!("there is no {} named {name:?}", self.kind.noun()));
        error.hint = near.map(|near| format!("Did you mean {near}?"));
        error
    }

    /// The servers that list the resource `uri`, or a template that it fits.
    pub fn servers_with(&self, uri: &str) -> Vec<String> {
        let has_it = |section: &&Arc<Section>| match self.kind {
            Kind::Templates => section.shown_to(Audience::All).any(|it| fits(&it.item.key, uri)),
            _ => matches!(section.get(uri), Ok(Some(_))),
        };
        self.sections.iter().filter(has_it).map(|section| section.server.to_string()).collect()
    }

    /// The tools that match `query` and are for a model, best first.
    pub fn search(&self, query: &str) -> impl Iterator<Item = &Offer> + use<'_> {
        let (index, places) = self.index.get_or_init(|| {
            let sections = self.sections.iter().enumerate();
            let places = sections.flat_map(|(at, it)| {
                it.shown_to(Audience::Model).map(move |it| (at, it.item.key.clone()))
            });
            (Index::new(self.shown_to(Audience::Model).map(document)), places.collect())
        });
        let found = index.search(query).into_iter().map(|at| &places[at]);
        found.filter_map(|(section, key)| self.sections[*section].get(key).ok()?)
    }

    /// Runs a job that reads all the items, and `extra` bytes besides.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        extra: usize,
        job: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let view = Arc::clone(self);
        let bytes: usize = self.sections.iter().map(|section| section.bytes).sum();
        blocking::compute(bytes.saturating_add(extra), move || job(&view)).await
    }

    /// One of the eight forms that the items are sent in, made once. The caller numbers its forms.
    pub async fn rendered(
        self: &Arc<Self>,
        form: u8,
        render: impl FnOnce(&Self) -> Json + Send + 'static,
    ) -> &Json {
        self.rendered[usize::from(form)].get_or_init(|| self.compute(ANY_SIZE, render)).await
    }

    /// Only the sections that the two do not share are read.
    pub fn offers_the_same(&self, other: &Self) -> bool {
        let offers = |view: &'_ Self, other: &Self| {
            let shared: HashSet<_> = other.sections.iter().map(Arc::as_ptr).collect();
            let own = view.sections.iter().filter(|it| !shared.contains(&Arc::as_ptr(it)));
            let offers = own.flat_map(|section| section.shown_to(Audience::All));
            Vec::from_iter(offers.map(|it| (it.server.clone(), Arc::clone(&it.item))))
        };
        std::ptr::eq(self, other) || offers(self, other) == offers(other, self)
    }

    fn names_for<'a>(&'a self, naming: Naming<'a>) -> Option<&'a Names> {
        match naming {
            Naming::Own => None,
            Naming::Merged => Some(self.names()),
            Naming::Given(names) => Some(names),
        }
    }
}

/// Whether `uri` has the template's fixed parts, in order. The server judges the rest.
fn fits(template: &str, uri: &str) -> bool {
    let mut fixed = template.split(['{', '}']).step_by(2);
    let rest = uri.strip_prefix(fixed.next().unwrap_or_default());
    fixed.fold(rest, |rest, part| Some(rest?.split_once(part)?.1)).is_some()
}

fn document(Offer { server, item: tool, .. }: &Offer) -> Document<'_> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_match_by_their_fixed_parts() {
        assert!(fits("test://t/{id}/data", "test://t/12/data"));
        assert!(fits("test://t/{id}/data", "test://t/{id}/data"));
        assert!(!fits("test://t/{id}/data", "test://t/12"));
        assert!(!fits("test://t/{id}", "other://t/12"));
    }
}
