//! One file's text as a value that remembers where its keys were.
//!
//! No error quotes the text, which may hold secrets.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};
use swb_protocol::{Error, Result, without_bom};

use super::{bulk, dotenv};
use crate::config::invalid;

pub const TOO_DEEP: &str = "nested more deeply than limits.jsonDepth allows";

#[derive(Debug, Default)]
pub struct Document {
    pub path: PathBuf,
    pub value: Value,
    /// The paths of the first keys that their objects hold twice.
    pub repeated: Vec<Vec<String>>,
    /// Each key's position, and the top-level key that it is under.
    positions: HashMap<PathHash, (Position, PathHash)>,
}

/// Stands for a path of keys. The paths themselves would repeat a long key for each of its members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct PathHash(u64);

/// How large and how deeply nested a file may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileLimits {
    pub config_bytes: usize,
    pub json_depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// The user's own file.
    UserConfig,
    /// A project's or another program's file: JSON with comments, or TOML by its extension.
    Servers,
    Dotenv,
    Text,
}

impl Document {
    pub fn parse(path: &Path, text: &str, format: Format, limits: &FileLimits) -> Result<Self> {
        let text = without_bom(text);
        let mut document = Self { path: path.to_owned(), ..Self::default() };
        let too_many = || {
            invalid(format!("{} holds more than {} values", path.display(), bulk::MOST_VALUES))
                .hint("Move the servers to a file of their own.")
        };
        document.value = match format {
            Format::Text => text.trim().into(),
            Format::Dotenv => dotenv::parse(path, text)?.into(),
            Format::Servers if is_toml(path) && !bulk::is_small(text) => return Err(too_many()),
            Format::Servers if is_toml(path) => toml_edit::de::from_str(text).map_err(|error| {
                let offset = error.span().map_or(0, |span| span.start);
                syntax_error(path, text, offset, error.message())
            })?,
            Format::UserConfig | Format::Servers => {
                let text =
                    bulk::affordable(text, format == Format::Servers).ok_or_else(too_many)?;
                document.read_json(&text, limits.json_depth)?
            }
        };
        if matches!(format, Format::UserConfig | Format::Servers) {
            document.check_structure()?;
        }
        Ok(document)
    }

    /// `file:line:column` of the key at `path`, or of the nearest key above it.
    pub fn locate(&self, path: &[String]) -> String {
        let hashes = path.iter().scan(PathHash::default(), |hash, key| {
            *hash = hash.join(key);
            Some(*hash)
        });
        match hashes.filter_map(|hash| self.positions.get(&hash)).last() {
            Some((at, _)) => format!("{}:{}:{}", self.path.display(), at.line, at.column),
            None => self.path.display().to_string(),
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Drops the other keys, at the top and in each of `projects`: editors keep megabytes of history
    /// in their files.
    pub fn retain(&mut self, keys: &[&str]) {
        if let Value::Object(map) = &mut self.value {
            map.retain(|key, _| keys.contains(&key.as_str()));
            let projects = map.get_mut("projects").and_then(Value::as_object_mut);
            for project in
                projects.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut)
            {
                project.retain(|key, _| keys.contains(&key.as_str()));
            }
        }
        let located: Vec<&str> = keys.iter().copied().filter(|key| *key != "projects").collect();
        let tops: Vec<_> = located.iter().map(|key| PathHash::default().join(key)).collect();
        self.positions.retain(|_, (_, top)| tops.contains(top));
        self.positions.shrink_to_fit();
        self.repeated.retain(|path| located.contains(&path[0].as_str()));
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
        let mut reader = TreeReader {
            document: self,
            text,
            at: Position::START,
            path: Vec::new(),
            hashes: Vec::new(),
        };
        reader.value(root, depth)
    }

    /// A fault that would silently drop servers or approval rules rejects the file, as bad
    /// syntax does.
    fn check_structure(&self) -> Result<()> {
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

/// JSON with comments. A missing comma or a stray backslash is refused: its meaning would be a
/// guess.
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

#[derive(Clone, Copy, Debug)]
struct Position {
    offset: usize,
    line: usize,
    column: usize,
}

impl PathHash {
    fn join(self, key: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (self, key).hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Position {
    const START: Self = Self { offset: 0, line: 1, column: 1 };

    fn advance(&mut self, text: &str, offset: usize) -> Self {
        for character in text.get(self.offset..offset).unwrap_or_default().chars() {
            if character == '\n' {
                self.line += 1;
                self.column = 1;
            } else {
                self.column += 1;
            }
        }
        self.offset = offset;
        *self
    }
}

fn syntax_error(path: &Path, text: &str, offset: usize, what: &str) -> Error {
    let mut at = Position::START;
    let Position { line, column, .. } = at.advance(text, offset);
    let step = match text.get(offset..).and_then(|rest| rest.chars().next()) {
        Some('#') => "Start a comment with //, or remove it, at",
        Some('T' | 'F' | 'N') => "Write true, false or null, or put text in quotes, at",
        Some('`') => "Remove the Markdown fence at",
        Some('“' | '”' | '‘' | '’') => "Use a straight quote at",
        Some('，' | '：' | '｛' | '｝') => "Use ASCII punctuation at",
        _ => "Fix",
    };
    let is_python = text.get(offset..).is_some_and(|rest| rest.starts_with('#'));
    let what = if is_python { "a # comment is Python's, and not JSON" } else { what };
    invalid(format!("{}:{line}:{column}: {what}", path.display()))
        .hint(format!("{step} line {line}, column {column}, and save the file."))
}

/// Converts the syntax tree in document order, so that lines are counted once.
struct TreeReader<'a> {
    document: &'a mut Document,
    text: &'a str,
    at: Position,
    path: Vec<String>,
    /// The hash of the path up to each of its keys.
    hashes: Vec<PathHash>,
}

impl TreeReader<'_> {
    const DEEPEST_POSITION: usize = 4;
    const MOST_REPEATED: usize = 8;
    const TEXT_KEYS: [&'static str; 6] =
        ["args", "command", "env", "environment", "headers", "headersCommand"];

    fn value(&mut self, value: ast::Value, depth_left: usize) -> Result<Value> {
        match value {
            ast::Value::Object(_) | ast::Value::Array(_) if depth_left == 0 => {
                Err(syntax_error(&self.document.path, self.text, value.start(), TOO_DEEP))
            }
            ast::Value::Object(object) => self.object(object, depth_left - 1),
            ast::Value::Array(array) => array
                .elements
                .into_iter()
                .map(|element| self.value(element, depth_left - 1))
                .collect(),
            // As an argument, 3.10 must not become 3.1, nor a long id lose digits.
            ast::Value::NumberLit(number) if self.is_text_field() => Ok(number.value.into()),
            scalar => Ok(scalar.into()),
        }
    }

    fn object(&mut self, object: ast::Object, depth_left: usize) -> Result<Value> {
        let mut map = Map::new();
        for property in object.properties {
            let at = self.at.advance(self.text, property.range.start);
            let key = property.name.into_string();
            let hash = self.hashes.last().copied().unwrap_or_default().join(&key);
            self.path.push(key.clone());
            self.hashes.push(hash);
            if self.path.len() <= Self::DEEPEST_POSITION {
                self.document.positions.insert(hash, (at, self.hashes[0]));
            }
            if map.insert(key, self.value(property.value, depth_left)?).is_some() {
                self.note_repeated();
            }
            self.path.pop();
            self.hashes.pop();
        }
        Ok(map.into())
    }

    /// The first one under `approvals` is always noted, since it rejects the file.
    fn note_repeated(&mut self) {
        let repeated = &mut self.document.repeated;
        let is_rule = |path: &Vec<String>| path[0] == "approvals";
        if repeated.len() < Self::MOST_REPEATED
            || is_rule(&self.path) && !repeated.iter().any(is_rule)
        {
            repeated.push(self.path.clone());
        }
    }

    /// Whether the value being read ends up as text, in a command line, a variable or a header.
    fn is_text_field(&self) -> bool {
        self.path.iter().rev().take(2).any(|key| Self::TEXT_KEYS.contains(&key.as_str()))
            && !self.path.iter().any(|key| key == "extraBody")
    }
}
