//! The user's file or a project's, open for changes. Comments and layout are kept, and a broken file is left
//! alone.

use std::path::Path;

use jsonc_parser::cst::{CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};
use swb_protocol::{Error, Result, split_bom};

use super::cst::{input, named};
use crate::config::files::disk::{read_text, replace_unless_changed};
use crate::config::files::document::{Document, FileLimits, Format, syntax};
use crate::config::files::outline::{self, CONTAINERS, Declaration, TOP_LEVEL_KEYS};
use crate::config::files::source;
use crate::config::{PROJECT_FILE, Settings, invalid, projects};

pub struct Draft {
    /// The content before any change.
    pub document: Document,
    /// What the file held when it was opened, or `None` if there was none.
    pub on_disk: Option<String>,
    root: CstRootNode,
    /// The key under `projects` whose servers are being edited, in place of the file's own.
    project: Option<String>,
    bom: String,
    format: Format,
    limits: FileLimits,
}

impl Draft {
    pub fn open(settings: &Settings) -> Result<Self> {
        let config = settings.current();
        let path = &settings.places.config;
        let limits = config.limits.for_user_config();
        let has_servers = config.user.entries.values().any(|e| e.source.as_ref() == Some(path));
        let on_disk = read_text(path, limits.config_bytes).map_err(unchanged)?;
        let text = match on_disk.clone() {
            Some(text) if !source::is_blank(&text) => text,
            _ if has_servers => {
                let state = if on_disk.is_some() { "empty" } else { "missing" };
                let error =
                    invalid(format!("{} is {state}, and may be half saved", path.display()));
                return Err(unchanged(error.hint("Restore it, or save it with only {} in it.")));
            }
            _ => "{\n}\n".to_owned(),
        };
        Ok(Self { on_disk, ..Self::of(path, &text, Format::UserConfig, limits)? })
    }

    pub fn open_project(settings: &Settings, workspace: &Path) -> Result<Self> {
        let path = workspace.join(PROJECT_FILE);
        let limits = settings.current().limits.for_files();
        let on_disk = read_text(&path, limits.config_bytes).map_err(unchanged)?;
        let text = on_disk.as_deref().filter(|text| !source::is_blank(text));
        let draft = Self::of(&path, text.unwrap_or("{\n}\n"), Format::Servers, limits)?;
        Ok(Self { on_disk, ..draft })
    }

    /// This draft, with its changes so far as part of [`Draft::document`].
    pub fn reread(&self) -> Result<Self> {
        self.with_text(&self.text()?)
    }

    /// This draft, with other content as its [`Draft::document`].
    pub fn with_text(&self, text: &str) -> Result<Self> {
        let draft = Self::of(&self.document.path, text, self.format, self.limits)?;
        Ok(Self { on_disk: self.on_disk.clone(), project: self.project.clone(), ..draft })
    }

    /// This draft, as one of the servers that are kept under a key of `projects`.
    pub fn within(self, project: Option<String>) -> Self {
        Self { project, ..self }
    }

    /// The servers before any change.
    pub fn servers(&self) -> Vec<Declaration> {
        match &self.project {
            Some(key) => outline::members(&self.document, &projects::container(key)),
            None => outline::servers(&self.document).0,
        }
    }

    fn of(path: &Path, text: &str, format: Format, limits: FileLimits) -> Result<Self> {
        let document = source::parse(path, text, format, &limits).map_err(unchanged)?;
        let (bom, text) = split_bom(text);
        let root = CstRootNode::parse(text, &syntax())
            .map_err(|error| unchanged(invalid(format!("{}: {error}", path.display()))))?;
        Ok(Self {
            document,
            on_disk: None,
            root,
            project: None,
            bom: bom.to_owned(),
            format,
            limits,
        })
    }

    pub fn set(&mut self, name: &str, body: &Value) {
        if let Some(property) = self.properties(name).pop() {
            return property.set_value(input(body));
        }
        if let Some(key) = self.project.clone() {
            return self.set_at(&[&projects::container(&key)[..], &[name]].concat(), body);
        }
        let root = self.root.object_value_or_set();
        let is_bare = outline::servers(&self.document).0.iter().any(|own| own.path.len() == 1);
        let container = match self.containers().into_iter().next() {
            Some(container) => container,
            None if is_bare && !TOP_LEVEL_KEYS.contains(&name) => root,
            None => root.object_value_or_set("mcpServers"),
        };
        container.append(name, input(body));
    }

    pub fn remove(&mut self, name: &str) {
        for property in self.properties(name) {
            property.remove();
        }
        let Some(key) = self.project.clone() else { return };
        let container = projects::container(&key);
        for path in (1..=container.len()).rev().map(|length| &container[..length]) {
            if self.value_at(path) == json!({}) {
                self.remove_at(path);
            }
        }
    }

    /// Sets the member at `path` from the top of the file, making the objects on the way.
    /// The last key may be the number of an item in a list.
    pub fn set_at(&mut self, path: &[&str], value: &Value) {
        let Some((key, parents)) = path.split_last() else { return };
        if let Some((list, at)) =
            self.property_at(parents).and_then(|it| it.array_value()).zip(key.parse().ok())
        {
            let old = list.elements().into_iter().nth(at).and_then(|it| it.as_string_lit());
            return drop(old.map(|old| old.replace_with(input(value))));
        }
        let root = self.root.object_value_or_set();
        let parent = parents.iter().fold(root, |object, key| object.object_value_or_set(key));
        match named(&parent, key).pop() {
            Some(property) => property.set_value(input(value)),
            None => drop(parent.append(key, input(value))),
        }
    }

    pub fn remove_at(&mut self, path: &[&str]) {
        if let Some(property) = self.property_at(path) {
            property.remove();
        }
    }

    /// Adds `item` to the list at `path`, unless it is there. One string becomes a list.
    pub fn add_to_list(&mut self, path: &[&str], item: &str) {
        match self.value_at(path) {
            Value::Array(items) if items.iter().any(|it| it == item) => {}
            Value::Array(_) => {
                let list = self.property_at(path).and_then(|property| property.array_value());
                list.inspect(|list| drop(list.append(input(&item.into()))));
            }
            Value::String(only) if only != item => self.set_at(path, &json!([only, item])),
            _ => self.set_at(path, &json!([item])),
        }
    }

    /// Takes `item` out of the list at `path`, and the list too if that leaves it empty.
    pub fn remove_from_list(&mut self, path: &[&str], item: &str) {
        let value = self.value_at(path);
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if !items.is_empty() && items.iter().all(|it| it == item) {
            return self.remove_at(path);
        }
        let list = self.property_at(path).and_then(|property| property.array_value());
        for (element, _) in
            list.iter().flat_map(|list| list.elements()).zip(items).filter(|(_, it)| *it == item)
        {
            element.remove();
        }
    }

    pub fn save(&mut self) -> Result<()> {
        let text = self.text()?;
        replace_unless_changed(&self.document.path, self.on_disk.as_deref(), &text)?;
        self.on_disk = Some(text);
        Ok(())
    }

    /// The new content, checked to be readable.
    pub fn text(&self) -> Result<String> {
        let path = &self.document.path;
        let text = format!("{}{}", self.bom, self.root);
        source::parse(path, &text, self.format, &self.limits)?;
        Ok(text)
    }

    pub fn declares(&self, name: &str) -> bool {
        self.servers().iter().any(|declared| declared.name == name)
    }

    /// With the changes so far.
    pub fn value_at(&self, path: &[&str]) -> Value {
        let value = self.property_at(path).and_then(|property| property.value());
        value.and_then(|value| value.to_serde_value()).unwrap_or_default()
    }

    fn property_at(&self, path: &[&str]) -> Option<CstObjectProp> {
        let (key, parents) = path.split_last()?;
        named(&self.object_at(parents)?, key).pop()
    }

    fn object_at(&self, path: &[&str]) -> Option<CstObject> {
        let descend = |object: CstObject, key: &&str| named(&object, key).pop()?.object_value();
        path.iter().try_fold(self.root.object_value()?, descend)
    }

    /// Every declaration of `name`. The last is the one in force.
    fn properties(&self, name: &str) -> Vec<CstObjectProp> {
        let bare = self.root.object_value().filter(|_| {
            self.project.is_none() && outline::is_bare_entry(name, &self.document.value[name])
        });
        self.containers().iter().chain(&bare).flat_map(|object| named(object, name)).collect()
    }

    fn containers(&self) -> Vec<CstObject> {
        match &self.project {
            Some(key) => Vec::from_iter(self.object_at(&projects::container(key))),
            None => CONTAINERS.iter().filter_map(|path| self.object_at(path)).collect(),
        }
    }
}

/// Tells the user that a failed edit left the files as they were.
pub fn unchanged(mut error: Error) -> Error {
    error.message.push_str("; nothing was changed");
    error
}
