//! An editor's file, open for changes, and the diff that those changes make.
//!
//! The diff is made from entries and never from the file's lines, so it cannot quote a secret
//! that happens to be nearby.

use std::path::Path;

use jsonc_parser::cst::CstRootNode;
use serde_json::Value;
use swb_protocol::{Error, Result, split_bom, without_bom};
use toml_edit::DocumentMut;
use url::Url;

use super::launch::is_launch_key;
use super::{json, toml, variables};
use crate::config::files::disk::read_text;
use crate::config::files::document::{Document, FileLimits, Format, is_toml, syntax};
use crate::config::files::outline::Declaration;
use crate::config::files::source;
use crate::config::invalid;
use crate::config::servers::bridge_command::is_bridge;
use crate::setup::draft::unchanged;

pub struct EditorFile {
    /// The content before any change.
    pub document: Document,
    /// `None` if there is no such file.
    pub before: Option<String>,
    pub diff: Vec<String>,
    tree: Tree,
    limits: FileLimits,
}

enum Tree {
    Json(CstRootNode),
    Toml(DocumentMut),
}

impl EditorFile {
    pub fn open(path: &Path, limits: FileLimits) -> Result<Self> {
        let before = read_text(path, limits.config_bytes).map_err(unchanged)?;
        let text = match before.as_deref() {
            Some(text) if !source::is_blank(text) => without_bom(text),
            _ if is_toml(path) => "",
            _ => "{\n}\n",
        };
        let document = Document::parse(path, text, Format::Servers, &limits).map_err(unchanged)?;
        let tree = match is_toml(path) {
            true => text.parse().ok().map(Tree::Toml),
            false => CstRootNode::parse(text, &syntax()).ok().map(Tree::Json),
        };
        let tree =
            tree.ok_or_else(|| unchanged(invalid(format!("cannot edit {}", path.display()))))?;
        Ok(Self { document, before, diff: Vec::new(), tree, limits })
    }

    pub fn path(&self) -> &Path {
        &self.document.path
    }

    /// What was at `path` before any change.
    pub fn get(&self, path: &[String]) -> Option<&Value> {
        path.iter().try_fold(&self.document.value, |value, key| value.get(key))
    }

    /// Adds an entry that holds no secret.
    pub fn add(&mut self, path: &[String], entry: &Value) -> Result<()> {
        self.show('+', path, entry);
        self.set(path, entry)
    }

    /// Rewrites only the keys that differ, which keeps the comments on the rest.
    pub fn update(&mut self, old: &Declaration, new: &Value) -> Result<()> {
        for (key, value) in new.as_object().into_iter().flatten() {
            if old.body[key] != *value {
                self.set(&[&old.path[..], std::slice::from_ref(key)].concat(), value)?;
            }
        }
        for key in old.body.as_object().into_iter().flat_map(|body| body.keys()) {
            if new.get(key).is_none() {
                self.cut(&[&old.path[..], std::slice::from_ref(key)].concat());
            }
        }
        if old.body != *new {
            self.show('-', &old.path, &redacted(&old.body));
            self.show('+', &old.path, &redacted(new));
        }
        Ok(())
    }

    /// Puts `items`, which hold no secret, in place of those that are `unwanted` in a list.
    pub fn replace_items(
        &mut self,
        path: &[String],
        unwanted: fn(&Value) -> bool,
        items: &[Value],
    ) -> Result<()> {
        let (old, at) = (self.get(path).and_then(Value::as_array).cloned(), path.join("."));
        let old = Vec::from_iter(old.into_iter().flatten().filter(unwanted));
        let gone = old.iter().filter(|it| !items.contains(it)).map(|it| format!("- {at}: {it}"));
        let new = items.iter().filter(|it| !old.contains(it)).map(|it| format!("+ {at}: {it}"));
        self.diff.extend(gone.chain(new));
        let done = match &self.tree {
            Tree::Json(root) => json::replace_items(root, path, unwanted, items),
            Tree::Toml(_) => None,
        };
        done.ok_or_else(|| {
            unchanged(invalid(format!("{}: `{at}` must be a list", self.document.locate(path))))
        })
    }

    /// Removes an entry, and returns its text for [`EditorFile::restore`].
    pub fn remove(&mut self, path: &[String]) -> Option<String> {
        self.show('-', path, &redacted(self.get(path)?));
        self.cut(path)
    }

    fn cut(&mut self, path: &[String]) -> Option<String> {
        match &mut self.tree {
            Tree::Json(root) => json::remove(root, path),
            Tree::Toml(root) => toml::remove(root, path),
        }
    }

    /// The text that an entry had before any change, for [`EditorFile::restore`].
    pub fn original(&self, path: &[String]) -> Option<String> {
        let text = without_bom(self.before.as_deref()?);
        match self.tree {
            Tree::Json(_) => json::remove(&CstRootNode::parse(text, &syntax()).ok()?, path),
            Tree::Toml(_) => toml::remove(&mut text.parse().ok()?, path),
        }
    }

    pub fn restore(&mut self, path: &[String], text: &str) -> Result<()> {
        let entry = self.put_back(path, text)?;
        self.show('+', path, &redacted(&entry));
        Ok(())
    }

    /// Puts `text` in place of a shared server's entry. The editor's own keys stay as they are now,
    /// since the user may have added a rule. So do variables that the user has set. Returns whether
    /// `update` has changed the entry.
    pub fn unshare(
        &mut self,
        path: &[String],
        text: &str,
        update: impl FnOnce(&mut Value),
    ) -> Result<bool> {
        let now = self.get(path).and_then(Value::as_object).cloned().unwrap_or_default();
        let shown = self.diff.len();
        if let Tree::Toml(_) = self.tree {
            // That moves the comments above its header out of the way.
            self.cut(path);
        }
        let original = self.put_back(path, text)?;
        let mut updated = original.clone();
        update(&mut updated);
        let is_updated = updated != original;
        let mut wanted = updated.as_object().cloned().unwrap_or_default();
        wanted.retain(|key, _| is_launch_key(key) || now.contains_key(key));
        wanted.extend(now.clone().into_iter().filter(|(key, _)| !is_launch_key(key)));
        let now = Value::from(now);
        let mut wanted = Value::from(wanted);
        for (key, name, value) in variables::written_in(&now) {
            if !wanted[key].is_object() {
                wanted[key] = serde_json::json!({});
            }
            wanted[key][name] = value.clone();
        }
        self.update(&declaration(path, original), &wanted)?;
        self.diff.truncate(shown);
        self.show('-', path, &redacted(&now));
        self.show('+', path, &redacted(&wanted));
        Ok(is_updated)
    }

    /// Restores an entry without showing it in the diff, and returns its value.
    pub fn put_back(&mut self, path: &[String], text: &str) -> Result<Value> {
        let done = match &mut self.tree {
            Tree::Json(root) => json::restore(root, path, text),
            Tree::Toml(root) => toml::restore(root, path, text),
        };
        done.ok_or_else(|| self.bad_container(path))?;
        if let Tree::Json(root) = &mut self.tree {
            // The entry went in as plain text. Later edits need its members.
            let parsed = CstRootNode::parse(&root.to_string(), &syntax());
            *root = parsed.unwrap_or_else(|_| root.clone());
        }
        let now = Document::parse(self.path(), &self.text()?, Format::Servers, &self.limits)?;
        Ok(path.iter().fold(&now.value, |value, key| &value[key]).clone())
    }

    /// The new content, checked to be readable.
    pub fn text(&self) -> Result<String> {
        let before = self.before.as_deref().unwrap_or_default();
        let mut text = split_bom(before).0.to_owned();
        text += &match &self.tree {
            Tree::Json(root) => root.to_string(),
            // toml_edit drops carriage returns.
            Tree::Toml(root) if before.contains("\r\n") => {
                root.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Tree::Toml(root) => root.to_string(),
        };
        Document::parse(self.path(), &text, Format::Servers, &self.limits).map_err(unchanged)?;
        Ok(text)
    }

    fn set(&mut self, path: &[String], value: &Value) -> Result<()> {
        let done = match &mut self.tree {
            Tree::Json(root) => json::set(root, path, value),
            Tree::Toml(root) => toml::set(root, path, value),
        };
        done.ok_or_else(|| self.bad_container(path))
    }

    fn show(&mut self, sign: char, path: &[String], entry: &Value) {
        self.diff.extend(diff_lines(sign, path, entry));
    }

    fn bad_container(&self, path: &[String]) -> Error {
        let at = self.document.locate(path);
        let container = path[..path.len() - 1].join(".");
        unchanged(invalid(format!("{at}: `{container}` must be an object of servers by name")))
    }
}

pub fn declaration(path: &[String], body: Value) -> Declaration {
    Declaration { name: path.last().cloned().unwrap_or_default(), path: path.to_vec(), body }
}

/// An entry as lines of a diff, one for each key.
pub fn diff_lines(sign: char, path: &[String], entry: &Value) -> Vec<String> {
    let keys = entry.as_object().into_iter().flatten();
    let keys = keys.map(|(key, value)| format!("{sign}   {key}: {value}"));
    [format!("{sign} {}", path.join("."))].into_iter().chain(keys).collect()
}

/// The entry with only what is known to be harmless: a token can sit in any argument, variable,
/// header or part of a URL.
pub fn redacted(entry: &Value) -> Value {
    let mut shown = redact("", entry);
    for (key, value) in entry.as_object().into_iter().flatten() {
        let is_plain = match key.as_str() {
            "command" | "args" => is_bridge(entry),
            "cwd" => value.as_str().is_some_and(|cwd| cwd.starts_with("${") && cwd.ends_with('}')),
            "env_vars" | "scope" => true,
            _ => false,
        };
        if is_plain {
            shown[key] = value.clone();
        }
    }
    shown
}

fn redact(key: &str, value: &Value) -> Value {
    const HIDDEN: &str = "…";
    match (key, value) {
        ("", Value::Object(map)) => {
            map.iter().map(|(key, value)| (key, redact(key, value))).collect()
        }
        (_, Value::Object(map)) => {
            let class = |key: &str| if key == "SWB_HOME" { "type" } else { "secret" };
            map.iter().map(|(key, value)| (key, redact(class(key), value))).collect()
        }
        (_, Value::Array(items)) => {
            let class = |index| if key == "command" && index == 0 { key } else { "word" };
            items.iter().enumerate().map(|(index, item)| redact(class(index), item)).collect()
        }
        (_, Value::Bool(_)) | ("type" | "transport", _) => value.clone(),
        ("word", _) if *value == "mcp" || *value == "--search" => value.clone(),
        ("word", Value::String(text)) if text.starts_with("--profile=") => value.clone(),
        ("command", Value::String(text)) if !text.contains([' ', '=']) => value.clone(),
        ("url" | "serverUrl" | "httpUrl", Value::String(text)) => match Url::parse(text) {
            Ok(url) if url.has_host() => {
                format!("{}/{HIDDEN}", url.origin().ascii_serialization()).into()
            }
            _ => HIDDEN.into(),
        },
        _ => HIDDEN.into(),
    }
}
