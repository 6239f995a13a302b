//! A turn's answer as a value that fits a schema.
//!
//! The model gives it by calling a tool, which works beside other tools on every API. JSON in its
//! text counts too. Small local models manage neither, so on Chat Completions a request that needs
//! no other tool also binds the reply to the schema, which their servers enforce as they sample.

use std::sync::Arc;

use serde_json::json;
use swb_protocol::{ChatMessage, ErrorKind, Json, Object, Result};

use super::own_tools::OwnTool;
use super::tool_messages;
use super::tool_set::ToolSet;
use super::turn::ending_as;
use crate::blocking::{self, ANY_SIZE};
use crate::config::{Api, Model};
use crate::model::{self, Ending, ModelMessage, ToolSpec};
use crate::tools::{Item, unquoted_arguments, without_needless_nulls};
use crate::upstream::ExactChecker;

pub const TOOL: &str = "final_answer";
/// A tool's arguments are an object, so any other value goes under this key.
const WRAPPER: &str = "value";
const MOST_MISFITS: usize = 2;

pub struct Output {
    /// The answer, once there is one that fits.
    pub value: Option<Json>,
    /// Whether the provider may be asked to bind a reply to the schema.
    pub may_bind: bool,
    checker: Arc<ExactChecker>,
    tool: Arc<Item>,
    /// The schema of the tool's arguments.
    parameters: Json,
    is_wrapped: bool,
    misfits: usize,
    /// Whether the model has answered in words, and so has finished with the other tools.
    wrote_words: bool,
}

impl Output {
    pub async fn new(schema: Option<&Json>, model: &Model) -> Result<Option<Self>> {
        let Some(schema) = schema.cloned() else { return Ok(None) };
        let given = schema.clone();
        let checker = blocking::compute(ANY_SIZE, move || ExactChecker::new(&given)).await;
        let checker = checker.map_err(|why| {
            ErrorKind::InvalidParams.error(format!("the answer's schema cannot be used: {why}"))
        })?;
        let members = schema.members();
        let is_union = ["anyOf", "oneOf", "allOf"].iter().any(|key| members.get(key).is_some());
        let is_wrapped = is_union || members.read("type") != Some("object");
        let parameters = if is_wrapped { wrapped(&schema) } else { schema };
        let description = "Gives the final answer, and ends your turn. Call it alone, once you have all that you need.";
        Ok(Some(Self {
            value: None,
            may_bind: model.api == Api::Chat,
            checker: Arc::new(checker),
            tool: Item::tool(TOOL, Some(description), &parameters),
            parameters,
            is_wrapped,
            misfits: 0,
            wrote_words: false,
        }))
    }

    pub fn tool(&self) -> OwnTool {
        OwnTool { item: Arc::clone(&self.tool), is_read_only: true, is_clients: false }
    }

    pub fn instructions(&self) -> String {
        format!(
            "Give your final answer by calling the tool {TOOL}. If you have no such tool, reply with \
             only a JSON object that fits this schema: {}",
            self.parameters
        )
    }

    /// The model with its reply bound to the schema, if the next request needs no tools.
    pub fn bind(&self, model: &Model, specs: &[ToolSpec]) -> Option<Model> {
        let needs_tools = !self.wrote_words && specs.iter().any(|spec| spec.name != TOOL);
        if !self.may_bind || needs_tools {
            return None;
        }
        let spec =
            ToolSpec { name: TOOL.into(), description: None, parameters: self.parameters.clone() };
        let schema: serde_json::Value = model::fit(model, spec).ok()?.parameters.parse().ok()?;
        let format =
            json!({"type": "json_schema", "json_schema": {"name": TOOL, "schema": schema}});
        let mut model = model.clone();
        model.extra_body.insert("response_format".into(), format);
        Some(model)
    }

    /// If the reply is an answer, either takes its value or returns what is wrong with it. A reply
    /// that fits becomes a plain message of the value, which is how the chat then reads.
    pub async fn judge(
        &mut self,
        reply: &mut ModelMessage,
        paused: &str,
        tools: &ToolSet,
    ) -> Option<String> {
        let message = &mut reply.message;
        let given = match &message.tool_calls[..] {
            _ if Ending::of(message) != Ending::Whole => return None,
            [] => {
                json_in(&format!("{paused}{}", message.content)).ok_or("it is not JSON".to_owned())
            }
            // Small models often give one call twice.
            all @ [call, ..]
                if all.iter().all(|it| it.name == TOOL && it.arguments == call.arguments) =>
            {
                tool_messages::arguments(&call.arguments)
                    .map(|arguments| tools.restore_keys(TOOL, arguments))
                    .map_err(|error| error.message)
            }
            _ => return None,
        };
        let value = match given {
            Ok(given) => self.fitting(given, message.tool_calls.is_empty()).await,
            Err(fault) => Err(fault),
        };
        let value = match value {
            Ok(value) => value,
            Err(fault) => return Some(fault),
        };
        message.content = value.to_string();
        message.tool_calls.clear();
        message.finish_reason = Some("stop".into());
        reply.native = None;
        self.value = Some(value);
        None
    }

    /// Fails once the model has had all its chances.
    pub fn count_misfit(
        &mut self,
        reply: &ChatMessage,
        fault: &str,
        is_last_round: bool,
    ) -> Result<()> {
        self.misfits += 1;
        self.wrote_words |= reply.tool_calls.is_empty();
        if self.misfits <= MOST_MISFITS && !is_last_round {
            return Ok(());
        }
        let error = ErrorKind::ModelError
            .error(format!("the model's answer does not fit the schema: {fault}"))
            .hint("Describe the schema's members, or use a larger model.");
        Err(ending_as("invalid_output", error))
    }

    async fn fitting(&self, given: Json, is_text: bool) -> Result<Json, String> {
        // The parsers of local model servers give a call's numbers and lists as strings.
        let retyped = match is_text {
            true => None,
            false => {
                let unquoted = unquoted_arguments(&self.tool, given.clone()).await;
                Some(without_needless_nulls(&self.tool, unquoted).await)
            }
        };
        let (checker, is_wrapped) = (Arc::clone(&self.checker), self.is_wrapped);
        let check = move || {
            let unwrapped = |json: &Json| match is_wrapped {
                true => json.members().remove(WRAPPER),
                false => Some(json.clone()),
            };
            let mut forms: Vec<Json> =
                [&given].into_iter().chain(&retyped).filter_map(unwrapped).collect();
            if is_wrapped && (is_text || forms.is_empty()) {
                forms.push(given);
            }
            let verdicts =
                Vec::from_iter(forms.into_iter().map(|form| checker.check(&form).map(|()| form)));
            verdicts.iter().find(|it| it.is_ok()).unwrap_or(&verdicts[0]).clone()
        };
        blocking::compute(ANY_SIZE, check).await
    }
}

pub const COMPLAINT: &str = "That answer was not accepted: ";

/// What the model is told of an answer that does not fit.
pub fn complaint(fault: &str) -> String {
    format!("{COMPLAINT}{fault}. Give it again, so that it fits the schema.")
}

/// Definitions stay at the top, where references look for them.
fn wrapped(schema: &Json) -> Json {
    let mut inner = with_moved_references(schema).members();
    let mut outer = Object::default().with("type", "object");
    for key in ["$defs", "definitions"] {
        inner.remove(key).into_iter().for_each(|definitions| outer.insert(key, definitions));
    }
    inner.remove("$schema");
    outer
        .with("properties", &Object::default().with(WRAPPER, &inner))
        .with("required", &[WRAPPER])
        .to_json()
}

/// The schema with its references to itself leading into the wrapper.
fn with_moved_references(schema: &Json) -> Json {
    if let Ok(items) = schema.parse::<Vec<Json>>() {
        return Json::of(&Vec::from_iter(items.iter().map(with_moved_references)));
    }
    if !schema.is_object() || !schema.text().contains("$ref") {
        return schema.clone();
    }
    let moved = |(key, value): (&str, &Json)| match value.parse::<String>() {
        Ok(target) if key == "$ref" => {
            let stays = ["#/$defs/", "#/definitions/"].iter().any(|it| target.starts_with(it));
            let path = target.strip_prefix('#').filter(|it| it.is_empty() || it.starts_with('/'));
            let path = path.filter(|_| !stays);
            path.map_or(value.clone(), |path| Json::of(&format!("#/properties/{WRAPPER}{path}")))
        }
        _ => with_moved_references(value),
    };
    let members = schema.members();
    members.iter().fold(Object::default(), |all, it| all.with(it.0, &moved(it))).to_json()
}

/// The JSON that is the whole text, or all of its only code block.
fn json_in(text: &str) -> Option<Json> {
    Json::from_text(text).ok().or_else(|| {
        let [_, block, _] = text.split("```").collect::<Vec<_>>()[..] else { return None };
        Json::from_text(block.strip_prefix("json").unwrap_or(block)).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_schema_that_refers_to_itself_takes_what_it_took() {
        let schema = json!({"type": "array", "items": {"$ref": "#"}});
        let checker = ExactChecker::new(&wrapped(&Json::of(&schema))).unwrap();
        assert!(checker.check(&Json::of(&json!({"value": [[], [[]]]}))).is_ok());
        assert!(checker.check(&Json::of(&json!({"value": [{"value": []}]}))).is_err());
    }

    #[test]
    fn only_unambiguous_json_is_taken_from_a_text() {
        for (text, expected) in [
            (" {\"a\": 1.10}\n", Some("{\"a\": 1.10}")),
            ("Here:\n```json\n[1]\n```\nDone.", Some("[1]")),
            ("{\"code\": \"```\"}", Some("{\"code\": \"```\"}")),
            ("```\n1\n``` or ```\n2\n```", None),
            ("It is {\"a\": 1}.", None),
        ] {
            assert_eq!(json_in(text).as_ref().map(Json::text), expected, "{text}");
        }
    }
}
