//! Edits to TOML, by the path of keys. `None` means that the path cannot be followed.

use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::visit_mut::{VisitMut, visit_table_mut};
use toml_edit::{DocumentMut, Item, RawString, Table, TableLike};

/// The key under which a removed entry is kept, as a document of its own.
const KEPT: &str = "entry";

pub fn set(root: &mut DocumentMut, path: &[String], value: &Value) -> Option<()> {
    let item = Item::Value(value.serialize(ValueSerializer::new()).ok()?);
    let is_entry = path.len() == 2;
    put(root, path, if is_entry { Item::Table(item.into_table().ok()?) } else { item })
}

pub fn remove(root: &mut DocumentMut, path: &[String]) -> Option<String> {
    let (name, container) = path.split_last()?;
    let mut item = table(root, container)?.remove(name)?;
    if let Some(table) = item.as_table_mut() {
        // What stands above a header belongs to its table, yet may be about the whole file.
        let above = text(table.decor().prefix());
        if above.contains('#') {
            table.decor_mut().set_prefix("\n");
            keep_comments(root, table.position(), &above);
        }
    }
    let mut kept = DocumentMut::new();
    kept.insert(KEPT, item);
    Some(kept.to_string())
}

pub fn restore(root: &mut DocumentMut, path: &[String], text: &str) -> Option<()> {
    let mut kept: DocumentMut = text.parse().ok()?;
    EachTable(|table: &mut Table| table.set_position(None)).visit_document_mut(&mut kept);
    put(root, path, kept.remove(KEPT)?)
}

fn put(root: &mut DocumentMut, path: &[String], item: Item) -> Option<()> {
    let (name, container) = path.split_last()?;
    let is_inline = root.get(&path[0]).is_some_and(Item::is_inline_table);
    let item = if is_inline { Item::Value(item.into_value().ok()?) } else { item };
    let table = table(root, container)?;
    match table.get_mut(name) {
        Some(old) => *old = item,
        None => {
            table.insert(name, item);
        }
    }
    Some(())
}

fn table<'a>(root: &'a mut DocumentMut, path: &[String]) -> Option<&'a mut dyn TableLike> {
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    path.iter().try_fold(root.as_table_mut() as &mut dyn TableLike, |table, key| {
        table.entry(key).or_insert(Item::Table(unwritten.clone())).as_table_like_mut()
    })
}

/// Puts `comments` above the first header after `position`, or at the end of the file.
fn keep_comments(root: &mut DocumentMut, position: Option<isize>, comments: &str) {
    let mut later = Vec::new();
    EachTable(|table: &mut Table| later.push(table.position())).visit_document_mut(root);
    let Some(next) = later.into_iter().filter(|other| *other > position).min() else {
        return root.set_trailing(format!("{comments}{}", text(Some(root.trailing()))));
    };
    EachTable(|table: &mut Table| {
        if table.position() == next {
            let above = format!("{comments}{}", text(table.decor().prefix()));
            table.decor_mut().set_prefix(above);
        }
    })
    .visit_document_mut(root);
}

fn text(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
}

struct EachTable<F>(F);

impl<F: FnMut(&mut Table)> VisitMut for EachTable<F> {
    fn visit_table_mut(&mut self, table: &mut Table) {
        self.0(table);
        visit_table_mut(self, table);
    }
}
