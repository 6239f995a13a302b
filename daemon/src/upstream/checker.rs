//! Checks arguments against a tool's schema, if that is affordable. Otherwise the server does.

use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;
use swb_protocol::Json;

use super::cost::{BACKTRACKS, CostModel, MOST_WORK};
use super::defaults::with_defaults_optional;
use crate::blocking::{self, ANY_SIZE, SMALL_INPUT};

/// A tree of either costs many times its size.
const LARGEST_ARGUMENTS: usize = 1 << 20;
const LARGEST_SCHEMA: usize = 512 << 10;
/// The most memory for one compiled pattern.
const PATTERN_BYTES: usize = 1 << 20;
const MOST_DEFAULTS: usize = 256;
const FAULTS_SHOWN: usize = 3;

#[derive(Debug)]
pub struct Checker {
    validator: Validator,
    cost: CostModel,
    /// The name and the default of each member that has one, at any depth.
    defaults: Vec<(String, Value)>,
    /// Each outermost member's own default, which a namesake's further in does not stand for.
    own_defaults: Vec<(String, Option<Value>)>,
    required: Vec<Value>,
}

impl Checker {
    /// `None` if the schema cannot be checked here, such as one with a remote `$ref`. Even a small
    /// one may take a while, so this is for a worker.
    pub fn new(schema: &Json) -> Option<Self> {
        let schema = Some(schema).filter(|schema| schema.text().len() <= LARGEST_SCHEMA)?;
        let schema = with_defaults_optional(&schema.parse().ok()?)?;
        let cost = CostModel::of(&schema)?;
        Some(Self {
            validator: compile(&schema, false).ok()?,
            cost,
            defaults: defaults_in(&schema),
            own_defaults: own_defaults(&schema),
            required: schema["required"].as_array().cloned().unwrap_or_default(),
        })
    }

    /// What is certainly wrong with `arguments`.
    pub async fn faults(self: &Arc<Self>, arguments: &Json) -> Option<String> {
        if arguments.text().len() > LARGEST_ARGUMENTS {
            return None;
        }
        if arguments.text().len() <= SMALL_INPUT {
            let value = arguments.parse().ok()?;
            if self.cost.allows(&value, SMALL_INPUT) {
                return self.judge(&value);
            }
        }
        let checker = Arc::clone(self);
        let arguments = arguments.clone();
        let check = move || {
            let value = arguments.parse().ok()?;
            checker.cost.allows(&value, MOST_WORK).then(|| checker.judge(&value))?
        };
        blocking::compute(ANY_SIZE, check).await
    }

    fn judge(&self, value: &Value) -> Option<String> {
        if self.validator.is_valid(value) {
            return None;
        }
        let mut faulty = Vec::new();
        for fault in self.validator.iter_errors(value).take(MOST_DEFAULTS) {
            note_places(&fault, &mut faulty);
        }
        let value = self.without_tolerated(value, "", &faulty);
        let mut shown = Vec::new();
        for fault in self.validator.iter_errors(&value).take(FAULTS_SHOWN) {
            describe(&fault, &mut shown);
        }
        Some(shown[..shown.len().min(FAULTS_SHOWN)].join("; ")).filter(|faults| !faults.is_empty())
    }

    /// Leaves out what is the server's to judge: a member's own default, even one outside its type,
    /// and a null for a parameter, which many servers take as no value.
    /// `place` is the JSON pointer of `value`, and only a member at a `faulty` one can go.
    fn without_tolerated(&self, value: &Value, place: &str, faulty: &[String]) -> Value {
        let inner = |key: &str| format!("{place}/{}", key.replace('~', "~0").replace('/', "~1"));
        let is_tolerated =
            |key: &String, member: &Value| match self.own_defaults.iter().find(|it| it.0 == *key) {
                _ if place.is_empty()
                    && member.is_null()
                    && self.required.iter().all(|it| it != key) =>
                {
                    true
                }
                _ if !faulty.contains(&inner(key)) => false,
                Some((_, own)) if place.is_empty() => own.as_ref() == Some(member),
                _ => self.defaults.iter().any(|(name, default)| name == key && default == member),
            };
        let within = |key: &str, value| self.without_tolerated(value, &inner(key), faulty);
        match value {
            Value::Array(items) => {
                items.iter().enumerate().map(|(at, it)| within(&at.to_string(), it)).collect()
            }
            Value::Object(members) => {
                let kept = members.iter().filter(|(key, member)| !is_tolerated(key, member));
                kept.map(|(key, member)| (key, within(key, member))).collect()
            }
            other => other.clone(),
        }
    }
}

/// Checks a value for which we are the last judge, so nothing is let through unchecked.
pub struct ExactChecker {
    validator: Validator,
    cost: CostModel,
}

impl ExactChecker {
    /// The error says why the schema cannot be used. This is for a worker.
    pub fn new(schema: &Json) -> Result<Self, String> {
        if schema.text().len() > LARGEST_SCHEMA {
            return Err(format!("it is larger than {LARGEST_SCHEMA} bytes"));
        }
        let schema = schema.parse().map_err(|error| error.to_string())?;
        let cost = CostModel::of(&schema)
            .ok_or("it refers to other documents, or would take too long to check")?;
        Ok(Self { validator: compile(&schema, true)?, cost })
    }

    /// The error says what is wrong with the value. This is for a worker.
    pub fn check(&self, value: &Json) -> Result<(), String> {
        let value = value.parse().map_err(|error| error.to_string())?;
        if !self.cost.allows(&value, MOST_WORK) {
            return Err("it is too large to be checked".to_owned());
        }
        if self.validator.is_valid(&value) {
            return Ok(());
        }
        let mut shown = Vec::new();
        self.validator
            .iter_errors(&value)
            .take(FAULTS_SHOWN)
            .for_each(|it| describe(&it, &mut shown));
        Err(shown.join("; "))
    }
}

fn compile(schema: &Value, checks_formats: bool) -> Result<Validator, String> {
    let patterns = PatternOptions::fancy_regex()
        .backtrack_limit(BACKTRACKS)
        .size_limit(PATTERN_BYTES)
        .dfa_size_limit(PATTERN_BYTES);
    let options = jsonschema::options().should_validate_formats(checks_formats);
    options.with_pattern_options(patterns).build(schema).map_err(|error| error.to_string())
}

fn note_places(fault: &ValidationError, places: &mut Vec<String>) {
    places.push(fault.instance_path().to_string());
    if let ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } =
        fault.kind()
    {
        context.iter().flatten().for_each(|inner| note_places(inner, places));
    }
}

/// For a union, these are the faults in the one branch that is for this kind of value.
fn describe(fault: &ValidationError, shown: &mut Vec<String>) {
    let path = fault.instance_path().as_str();
    match fault.kind() {
        ValidationErrorKind::BacktrackLimitExceeded { .. } => return,
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let is_of_other_kind = |it: &ValidationError| {
                matches!(it.kind(), ValidationErrorKind::Type { .. })
                    && it.instance_path().as_str() == path
            };
            let mut near = context.iter().filter(|faults| !faults.iter().any(is_of_other_kind));
            if let (Some(faults), None) = (near.next(), near.next()) {
                return faults.iter().for_each(|fault| describe(fault, shown));
            }
        }
        _ => {}
    }
    // Masked, because a value may be a secret or very long.
    let path = path.trim_start_matches('/');
    shown.push(fault.masked_with(if path.is_empty() { "the object" } else { path }).to_string());
}

fn own_defaults(schema: &Value) -> Vec<(String, Option<Value>)> {
    let members = schema["properties"].as_object().into_iter().flatten();
    members.map(|(name, member)| (name.clone(), member.get("default").cloned())).collect()
}

/// Only a default that is no list or object is kept, since only such a one is a stand-in.
fn defaults_in(schema: &Value) -> Vec<(String, Value)> {
    let (mut found, mut pending) = (Vec::new(), vec![schema]);
    while let Some(part) = pending.pop().filter(|_| found.len() < MOST_DEFAULTS) {
        for (name, member) in part["properties"].as_object().into_iter().flatten() {
            let default = member.get("default").filter(|it| !it.is_array() && !it.is_object());
            found.extend(default.map(|default| (name.clone(), default.clone())));
        }
        pending.extend(part.as_array().into_iter().flatten());
        pending.extend(part.as_object().into_iter().flat_map(|members| members.values()));
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn is_refused(schema: &Value, arguments: Value) -> bool {
        match Checker::new(&Json::of(schema)) {
            Some(checker) => Arc::new(checker).faults(&Json::of(&arguments)).await.is_some(),
            None => false,
        }
    }

    fn with_member(schema: Value) -> Value {
        json!({"properties": {"a": schema}})
    }

    #[tokio::test]
    async fn a_null_is_passed_on_only_for_an_optional_parameter() {
        let number = json!({"type": "number"});
        let schema = json!({"properties": {"a": number, "b": number}, "required": ["a"]});
        assert!(!is_refused(&schema, json!({"a": 1, "b": null})).await);
        assert!(is_refused(&schema, json!({"a": null})).await);
    }

    #[tokio::test]
    async fn a_refusal_names_only_the_real_fault() {
        let size = json!({"type": "object", "properties": {"width": {"type": "integer"}}});
        let schema = json!({"properties": {
            "floor": {"type": "integer", "default": "any"}, "top": {"type": "number"},
            "size": {"anyOf": [size, {"type": "null"}]},
        }});
        let checker = Arc::new(Checker::new(&Json::of(&schema)).unwrap());
        let mut given = json!({"floor": "any", "top": null});
        assert_eq!(checker.faults(&Json::of(&given)).await, None);
        given["size"] = json!({"width": "wide"});
        let fault = checker.faults(&Json::of(&given)).await.unwrap();
        assert_eq!(fault, r#"size/width is not of type "integer""#);
    }

    #[tokio::test]
    async fn a_default_excuses_only_its_own_member() {
        let job =
            json!({"properties": {"mode": {}, "limit": {"default": -1}}, "required": ["mode"]});
        let schema = json!({"properties": {
            "mode": {"default": "auto"}, "limit": {"minimum": 1}, "n": {"type": "number"},
            "tags": {"minItems": 1, "default": []}, "job": job,
        }});
        assert!(
            !is_refused(&schema, json!({"job": {"mode": "auto"}, "n": null, "tags": []})).await
        );
        assert!(is_refused(&schema, json!({"limit": -1})).await);
    }

    #[tokio::test]
    async fn unions_that_double_at_each_step_are_checked_only_while_they_are_short() {
        for union in ["anyOf", "oneOf", "allOf"] {
            for (steps, is_checked) in [(5, true), (60, false), (5000, false)] {
                let mut schema = with_member(json!({"$ref": "#/$defs/0"}));
                for step in 0..steps {
                    let next = json!({"$ref": format!("#/$defs/{}", step + 1)});
                    schema["$defs"][step.to_string()] = json!({union: [next, next]});
                }
                schema["$defs"][steps.to_string()] = json!({"type": "string"});
                assert_eq!(
                    is_refused(&schema, json!({"a": 1})).await,
                    is_checked,
                    "{union} {steps}"
                );
            }
        }
    }

    #[tokio::test]
    async fn what_costs_too_much_to_compile_is_left_to_the_server() {
        let many = |make: fn(usize) -> Value| (0..2000).map(move |n| (n.to_string(), make(n)));
        let plain: Value = many(|_| json!({"type": "string"})).collect();
        let patterns: Value = many(|n| json!({"pattern": format!(r"^\p{{L}}{{{n}}}$")})).collect();
        let closed = |inner, _| json!({"allOf": [inner], "unevaluatedProperties": false});
        for (costly, is_checked) in [
            (json!({"properties": plain}), true),
            (json!({"properties": {"k".repeat(100_000): {"properties": plain}}}), false),
            (json!({"properties": patterns}), false),
            (json!({"pattern": "((a{99}){99}){99}"}), false),
            (json!({"description": "x".repeat(LARGEST_SCHEMA)}), false),
            ((0..2).fold(json!({}), closed), true),
            ((0..50).fold(json!({}), closed), false),
        ] {
            let schema = json!({"properties": {"a": costly}, "required": ["b"]});
            assert_eq!(
                is_refused(&schema, json!({})).await,
                is_checked,
                "{:.80}",
                costly.to_string()
            );
        }
    }

    #[tokio::test]
    async fn a_pattern_refuses_only_what_it_can_decide_quickly() {
        let uuid = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$";
        for (pattern, text, expected) in [
            (uuid, "not one".to_owned(), true),
            (r"^(?!\.)(?!.*\.\.)[\w.]+@[\w.]+$", "a..b@c".to_owned(), true),
            (r"^.{1,255}$", String::new(), true),
            ("^(a+)+$", "a".repeat(99) + "!", true),
            (r"^(a|a|aa)+\1$", "a".repeat(99) + "!", false),
            ("(?=.*b)a", "a".repeat(500_000), false),
        ] {
            let schema = with_member(json!({"pattern": pattern}));
            assert_eq!(is_refused(&schema, json!({"a": text})).await, expected, "{pattern}");
        }
    }
}
