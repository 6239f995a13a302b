//! One server's pin on disk: the definitions that were accepted, and any that differ since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use swb_protocol::{DefinitionChange, Json, Result};

use crate::config::files::disk::read_text;
use crate::config::policy::trust;
use crate::config::servers::dialect::for_each_text;
use crate::config::{invalid, write_atomically};
use crate::upstream::List;

const VERSION: u64 = 1;
const LARGEST: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct PinFile {
    version: u64,
    /// For a person who looks in the folder.
    server: String,
    pub accepted: Definitions,
    /// What was last seen, while that differs.
    pub seen: Option<Definitions>,
}

/// Each tool is kept as its JSON text, which no parser's limits apply to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    pub instructions: Option<String>,
    pub tools: BTreeMap<String, String>,
}

impl Definitions {
    pub fn new(instructions: Option<String>, tools: &List) -> Self {
        Self {
            instructions,
            tools: tools
                .items()
                .map(|tool| (tool.key.clone(), tool.raw.text().to_owned()))
                .collect(),
        }
    }

    pub fn changes_to(&self, other: &Self) -> Vec<DefinitionChange> {
        let instructions =
            [self, other].map(|it| it.instructions.as_ref().map(|text| Json::of(text).into_text()));
        let names: BTreeSet<&String> = self.tools.keys().chain(other.tools.keys()).collect();
        let tools = names
            .into_iter()
            .map(|name| (Some(name.clone()), [self, other].map(|it| it.tools.get(name).cloned())));
        let differs = |[before, after]: &[Option<String>; 2]| {
            before != after && before.as_deref().map(meaning) != after.as_deref().map(meaning)
        };
        let changed =
            [(None, instructions)].into_iter().chain(tools).filter(|(_, texts)| differs(texts));
        let change = |(tool, texts): (_, [Option<String>; 2])| {
            let [before, after] = texts.map(|text| Json::from_text(text?).ok());
            DefinitionChange { tool, before, after }
        };
        changed.map(change).collect()
    }

    pub fn hash(&self, server: &str) -> String {
        trust::hash(server, &serde_json::to_value(self).expect("it is plain data"))
    }
}

impl PinFile {
    pub fn new(server: &str, accepted: Definitions) -> Self {
        Self { version: VERSION, server: server.to_owned(), accepted, seen: None }
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = read_text(path, LARGEST)? else { return Ok(None) };
        let read = serde_json::from_str(&text).ok().filter(|pin: &Self| pin.version == VERSION);
        read.map(Some).ok_or_else(|| {
            invalid(format!("{} is damaged, or from a newer release", path.display()))
                .hint("Delete it to pin the server as it is now.")
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_atomically(path, &serde_json::to_vec(self).expect("it is plain data"))
    }
}

/// Key order and white space play no part. Nor does `_meta`, which no model is shown.
fn meaning(text: &str) -> Value {
    let mut value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    value.as_object_mut().map(|members| members.remove("_meta"));
    for_each_text(&mut value, &|text| {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ")
    });
    value
}
