//! One file's text as a value that remembers where its keys were.
//!
//! No error quotes the text, which may hold secrets.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};
use swb_protocol::{Error, Result};

use super::dotenv;
use crate::config::{Limits, invalid};

pub const TOO_DEEP: &str = "nested more deeply than limits.jsonDepth allows";

#[derive(Debug, Default)]
pub struct Document {
    pub path: PathBuf,
    pub value: Value,
    /// The path of each key that its object holds twice.
    pub repeated: Vec<Vec<String>>,
    positions: HashMap<Vec<String>, Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// The user's own file.
    Own,
    /// A project's or another program's file: JSON with comments, or TOML by its extension.
    Servers,
    Dotenv,
    Text,
}

impl Document {
    pub fn parse(path: &Path, text: &str, format: Format, limits: &Limits) -> Result<Self> {
        let text = without_bom(text);
        let mut document = Self { path: path.to_owned(), ..Self::default() };
        document.value = match format {
            Format::Text => text.trim().into(),
            Format::Dotenv => dotenv::parse(path, text)?.into(),
            Format::Servers if is_toml(path) => toml_edit::de::from_str(text).map_err(|error| {
                let offset = error.span().map_or(0, |span| span.start);
                syntax_error(path, text, offset, error.message())
            })?,
            Format::Own | Format::Servers => document.read_json(text, limits.json_depth)?,
        };
        if matches!(format, Format::Own | Format::Servers) {
            document.check_outline()?;
        }
        Ok(document)
    }

    /// `file:line:column` of the key at `path`, or of the nearest key above it.
    pub fn locate(&self, path: &[String]) -> String {
        match (0..=path.len()).rev().find_map(|length| self.positions.get(&path[..length])) {
            Some(at) => format!("{}:{}:{}", self.path.display(), at.line, at.column),
            None => self.path.display().to_string(),
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Drops the other top-level keys: editors keep megabytes of history in their files.
    pub fn retain(&mut self, keys: &[&str]) {
        if let Value::Object(map) = &mut self.value {
            map.retain(|key, _| keys.contains(&key.as_str()));
            let projects = map.get_mut("projects").and_then(Value::as_object_mut);
            for project in projects.into_iter().flat_map(Map::values_mut) {
                *project = project.get_mut("mcpServers").map(Value::take).unwrap_or_default();
            }
        }
        let is_kept = |path: &[String]| path[0] != "projects" && keys.contains(&path[0].as_str());
        self.positions.retain(|path, _| is_kept(path));
        self.positions.shrink_to_fit();
        self.repeated.retain(|path| is_kept(path));
    }

    fn read_json(&mut self, text: &str, depth: usize) -> Result<Value> {
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &syntax())
            .map_err(|error| {
                let what = match error.kind() {
                    ParseErrorKind::NestingDepthExceeded => TOO_DEEP.to_owned(),
                    kind => kind.to_string(),
                };
                syntax_error(&self.path, text, error.range().start, &what)
            })?;
        let Some(root @ ast::Value::Object(_)) = parsed.value else {
            return Err(syntax_error(&self.path, text, 0, "expected an object, as in {}"));
        };
        let mut walk = Walk { document: self, text, at: Position::START, path: Vec::new() };
        walk.value(root, depth)
    }

    /// Faults that would silently drop servers or rules spoil the file, as bad syntax does.
    fn check_outline(&self) -> Result<()> {
        for key in ["mcpServers", "servers", "mcp_servers", "context_servers"] {
            if self.value.get(key).is_some_and(|servers| !servers.is_object()) {
                let at = self.locate(&[key.to_owned()]);
                return Err(invalid(format!("{at}: `{key}` must be an object of servers by name")));
            }
        }
        match self.repeated.iter().find(|path| path[0] == "approvals") {
            Some(path) => {
                let message = format!("{}: `{}` is given twice", self.locate(path), path.join("."));
                Err(invalid(message).hint("Merge the two."))
            }
            None => Ok(()),
        }
    }
}

/// A missing comma or a stray backslash is a slip whose meaning cannot be guessed.
pub fn syntax() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    }
}

pub fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

#[derive(Clone, Copy, Debug)]
struct Position {
    offset: usize,
    line: usize,
    column: usize,
}

impl Position {
    const START: Self = Self { offset: 0, line: 1, column: 1 };

    fn advance(&mut self, text: &str, offset: usize) -> Self {
        for character in text.get(self.offset..offset).unwrap_or_default().chars() {
            (self.line, self.column) =
                if character == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        }
        self.offset = offset;
        *self
    }
}

fn syntax_error(path: &Path, text: &str, offset: usize, what: &str) -> Error {
    let mut at = Position::START;
    let Position { line, column, .. } = at.advance(text, offset);
    let step = match text.get(offset..).and_then(|rest| rest.chars().next()) {
        Some('`') => "Remove the Markdown fence at",
        Some('“' | '”' | '‘' | '’') => "Use a straight quote at",
        Some('，' | '：' | '｛' | '｝') => "Use ASCII punctuation at",
        _ => "Fix",
    };
    invalid(format!("{}:{line}:{column}: {what}", path.display()))
        .hint(format!("{step} line {line}, column {column}, and save the file."))
}

/// Converts the syntax tree in document order, so that lines are counted once.
struct Walk<'a> {
    document: &'a mut Document,
    text: &'a str,
    at: Position,
    path: Vec<String>,
}

impl Walk<'_> {
    const DEEPEST_POSITION: usize = 4;
    const WORD_KEYS: [&'static str; 5] = ["args", "command", "env", "environment", "headers"];

    fn value(&mut self, value: ast::Value, room: usize) -> Result<Value> {
        match value {
            ast::Value::Object(_) | ast::Value::Array(_) if room == 0 => {
                Err(syntax_error(&self.document.path, self.text, value.start(), TOO_DEEP))
            }
            ast::Value::Object(object) => self.object(object, room - 1),
            ast::Value::Array(array) => {
                array.elements.into_iter().map(|element| self.value(element, room - 1)).collect()
            }
            // As an argument, 3.10 must not become 3.1, nor a long id lose digits.
            ast::Value::NumberLit(number) if self.is_word() => Ok(number.value.into()),
            scalar => Ok(scalar.into()),
        }
    }

    fn object(&mut self, object: ast::Object, room: usize) -> Result<Value> {
        let mut map = Map::new();
        for property in object.properties {
            let at = self.at.advance(self.text, property.range.start);
            let key = property.name.into_string();
            self.path.push(key.clone());
            if self.path.len() <= Self::DEEPEST_POSITION {
                self.document.positions.insert(self.path.clone(), at);
            }
            if map.insert(key, self.value(property.value, room)?).is_some() {
                self.document.repeated.push(self.path.clone());
            }
            self.path.pop();
        }
        Ok(map.into())
    }

    fn is_word(&self) -> bool {
        self.path.iter().rev().take(2).any(|key| Self::WORD_KEYS.contains(&key.as_str()))
            && !self.path.iter().any(|key| key == "extraBody")
    }
}
