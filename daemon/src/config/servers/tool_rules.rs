//! What an entry says of its server's tools: which are offered, and in what words.

use std::collections::HashMap;
use std::path::PathBuf;

use swb_protocol::{Object, Result};

use crate::config::Globs;
use crate::config::files::table::Table;
use crate::config::policy::approvals::reject_misspelling;
use crate::editors::rules::in_tool_name;

/// The keys that list tools to leave out. The first is ours.
pub const EXCLUDE_KEYS: [&str; 2] = ["excludeTools", "disabledTools"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolRules {
    /// Where they are written.
    pub file: PathBuf,
    /// For an editor's rule: its name, in place of our keys.
    editors_rule: Option<String>,
    /// A tool must be in each of these lists.
    include: Vec<Globs>,
    exclude: Globs,
    /// The members that replace a tool's own, by its name.
    overrides: HashMap<String, Object>,
}

impl ToolRules {
    /// `keys` are all that an entry may have.
    pub fn read(table: &Table, keys: &[&str]) -> Result<Self> {
        let mut excluded = Vec::new();
        for key in EXCLUDE_KEYS {
            excluded.extend(table.list(key)?.unwrap_or_default());
        }
        reject_misspelling(table, "excludeTools", keys)?;
        reject_misspelling(table, "includeTools", keys)?;
        let mut include = Vec::from_iter(Globs::read(table, "includeTools")?);
        // Copilot CLI's allow-list. Other programs keep other things under this key.
        if table.list("tools").is_ok() {
            include.extend(Globs::read(table, "tools")?);
        }
        let overrides = table.table("toolOverrides")?;
        let read = |tool: &String| Ok((tool.clone(), read_override(&overrides.table(tool)?)?));
        Ok(Self {
            file: table.document.path.clone(),
            editors_rule: None,
            include,
            exclude: Globs::new(&excluded).map_err(|error| table.place("excludeTools", error))?,
            overrides: overrides.map.keys().map(read).collect::<Result<_>>()?,
        })
    }

    /// One of an editor's rules. If a pattern cannot be read, it allows no tool.
    pub fn of_editor(
        rule: String,
        file: PathBuf,
        only: Option<&[String]>,
        denied: &[String],
    ) -> Self {
        Self {
            file,
            editors_rule: Some(rule),
            include: Vec::from_iter(only.map(|only| Globs::new(only).unwrap_or_default())),
            exclude: Globs::new(denied).unwrap_or_else(|_| Globs::everything()),
            overrides: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self { file: self.file.clone(), ..Self::default() }
    }

    pub fn has_filters(&self) -> bool {
        !self.include.is_empty() || self.exclude != Globs::default()
    }

    /// The key that rules the tool out, if one does.
    pub fn key_against(&self, tool: &str) -> Option<&str> {
        let is_editors = self.editors_rule.is_some();
        // An editor's rule has the name that the editor shows to its model.
        let matches =
            |globs: &Globs| globs.matches(tool) || is_editors && globs.matches(&in_tool_name(tool));
        let key = match matches(&self.exclude) {
            true => "excludeTools",
            false => {
                self.include.iter().any(|include| !matches(include)).then_some("includeTools")?
            }
        };
        Some(self.editors_rule.as_deref().unwrap_or(key))
    }

    /// Each pattern or name that stands for none of `tools`, with its key.
    pub fn unmatched(&self, tools: &[&str]) -> Vec<(&'static str, &str)> {
        let lists = self
            .include
            .iter()
            .map(|it| ("includeTools", it))
            .chain([("excludeTools", &self.exclude)]);
        let patterns = lists
            .flat_map(|(key, globs)| globs.unmatched(tools).into_iter().map(move |it| (key, it)));
        let overridden =
            self.overrides.keys().map(String::as_str).filter(|tool| !tools.contains(tool));
        patterns.chain(overridden.map(|tool| ("toolOverrides", tool))).collect()
    }

    pub fn override_of(&self, tool: &str) -> Option<&Object> {
        self.overrides.get(tool)
    }
}

fn read_override(table: &Table) -> Result<Object> {
    if let Some(unknown) = table.unknown_keys(|_| false, &["description", "annotations"]).pop() {
        return Err(unknown);
    }
    let mut members = Object::default();
    if let Some(description) = table.text("description")? {
        members.set("description", &description);
    }
    if table.get("annotations").is_some() {
        members.set("annotations", table.table("annotations")?.map);
    }
    Ok(members)
}
