//! Stand-ins for parameter names such as `ids[]` and `$top`, which Anthropic and Gemini refuse.

use swb_protocol::{Json, Object};

use super::ToolSpec;
use crate::config::{Api, Model};

const LONGEST: usize = 64;

/// Each stand-in, and the tool's own name for that parameter.
#[derive(Default)]
pub struct Aliases(Vec<(String, String)>);

impl Aliases {
    /// Renames the parameters of `tool` that its model's provider would refuse.
    pub fn apply(model: &Model, tool: &mut ToolSpec) -> Self {
        let is_strict = model.api == Api::Messages
            || ["claude", "gemini"].iter().any(|family| model.model.contains(family));
        let mut schema = if is_strict { tool.parameters.members() } else { Object::default() };
        let properties: Object = schema.read("properties").unwrap_or_default();
        let mut aliases = Self::default();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
        for (name, _) in properties.iter() {
            if (1..=LONGEST).contains(&name.len()) && name.chars().all(is_plain) {
                continue;
            }
            let stem = name.chars().filter(|c| is_plain(*c)).take(LONGEST - 8).collect::<String>();
            let numbered = (1..).map(|number| format!("{stem}_{number}"));
            let is_free = |alias: &String| {
                let is_taken = aliases.0.iter().any(|(taken, _)| taken == alias);
                !alias.is_empty() && properties.get(alias).is_none() && !is_taken
            };
            let alias = [stem.clone()].into_iter().chain(numbered).find(is_free);
            aliases.0.extend(alias.map(|alias| (alias, name.to_owned())));
        }
        if aliases.0.is_empty() {
            return aliases;
        }
        let alias = |name: &str| {
            let found = aliases.0.iter().find(|(_, own)| own == name);
            found.map_or(name, |(alias, _)| alias).to_owned()
        };
        schema.set("properties", &renamed(&properties, alias));
        if let Some(required) = schema.read::<Vec<String>>("required") {
            schema.set("required", &required.iter().map(|it| alias(it)).collect::<Vec<_>>());
        }
        tool.parameters = schema.to_json();
        aliases
    }

    /// A model's arguments under the tool's own names.
    pub fn restore(&self, arguments: Json) -> Json {
        if self.0.is_empty() {
            return arguments;
        }
        let own = |key: &str| {
            self.0.iter().find(|(alias, _)| alias == key).map_or(key, |(_, own)| own).to_owned()
        };
        renamed(&arguments.members(), own).to_json()
    }
}

fn renamed(object: &Object, name: impl Fn(&str) -> String) -> Object {
    object.iter().fold(Object::default(), |all, (key, value)| all.with(&name(key), value))
}
