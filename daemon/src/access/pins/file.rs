//! One server's pin on disk: the definitions that were accepted, and any that differ since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use swb_protocol::{DefinitionChange, Json, Result};

use crate::config::files::stored;
use crate::config::policy::trust;
use crate::config::write_atomically;
use crate::editors::for_each_text;
use crate::upstream::List;

/// Version 1 had one accepted form, and one that differed.
const VERSION: u64 = 2;
const FORMS_KEPT: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct PinFile {
    version: u64,
    /// For a person who looks in the folder.
    server: String,
    /// The form that was accepted last.
    accepted: Definitions,
    /// The earlier ones. A server may rightly list other tools in another project or account.
    #[serde(default)]
    also_accepted: Vec<Definitions>,
    /// What differed when it was last seen, under the circumstances that it was seen in.
    #[serde(default)]
    pub waiting: Vec<(String, Definitions)>,
    #[serde(default, skip_serializing)]
    seen: Option<Definitions>,
}

/// Each tool is kept as its JSON text, which no parser's limits apply to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    pub instructions: Option<String>,
    pub tools: BTreeMap<String, String>,
    /// Where the server ran. That it names another folder elsewhere is no change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
}

impl Definitions {
    pub fn new(instructions: Option<String>, tools: &List, folder: Option<&Path>) -> Self {
        Self {
            folder: folder.filter(|it| it.parent().is_some()).map(|it| it.display().to_string()),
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
            let differs_with = |own: Option<&str>, theirs: Option<&str>| {
                before.as_deref().map(|it| meaning(it, own))
                    != after.as_deref().map(|it| meaning(it, theirs))
            };
            before != after
                && differs_with(None, None)
                && differs_with(self.folder.as_deref(), other.folder.as_deref())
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
        let server = server.to_owned();
        Self {
            version: VERSION,
            server,
            accepted,
            also_accepted: Vec::new(),
            waiting: Vec::new(),
            seen: None,
        }
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        let remedy = "Delete it to pin the server as it is now.";
        let read =
            stored::read::<Self>(path, VERSION).map_err(|fault| fault.explain(path, remedy))?;
        Ok(read.map(|mut pin| {
            pin.version = VERSION;
            pin.waiting.extend(pin.seen.take().map(|seen| (String::new(), seen)));
            pin
        }))
    }

    /// The accepted form that is closest to `seen`, and how `seen` differs from it.
    pub fn closest_to(&self, seen: &Definitions) -> (&Definitions, Vec<DefinitionChange>) {
        let forms = [&self.accepted].into_iter().chain(&self.also_accepted);
        let compared = forms.map(|form| (form, form.changes_to(seen)));
        compared.min_by_key(|(_, changes)| changes.len()).expect("one form is always accepted")
    }

    /// Notes what waits for review under these circumstances. Returns whether that is news.
    pub fn set_waiting(&mut self, circumstances: String, seen: Option<Definitions>) -> bool {
        let before = self.waiting.clone();
        self.waiting.retain(|(other, form)| {
            *other != circumstances && !other.is_empty() && Some(form) != seen.as_ref()
        });
        self.waiting.splice(..0, seen.map(|seen| (circumstances, seen)));
        self.waiting.truncate(FORMS_KEPT);
        self.waiting != before
    }

    pub fn accept(&mut self, form: Definitions) {
        self.waiting.retain(|(_, other)| !form.changes_to(other).is_empty());
        self.also_accepted.insert(0, std::mem::replace(&mut self.accepted, form));
        self.also_accepted.truncate(FORMS_KEPT);
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_atomically(path, &serde_json::to_vec(self).expect("it is plain data"))
    }
}

/// Key order and white space play no part. Nor does `_meta`, which no model is shown.
fn meaning(text: &str, folder: Option<&str>) -> Value {
    let mut value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    value.as_object_mut().map(|members| members.remove("_meta"));
    for_each_text(&mut value, &|text| {
        if let Some(folder) = folder {
            *text = text.replace(folder, "\0");
        }
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ")
    });
    value
}
