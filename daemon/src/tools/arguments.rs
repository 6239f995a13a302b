//! Builds and checks arguments before anything is sent. What the caller gave as JSON goes on
//! verbatim; what a person typed gets its type from the schema, digits intact.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;
use swb_protocol::{CallParams, Error, ErrorKind, Json, Object, Result, suggest};

use super::signature::{self, branches, types};
use crate::blocking::{self, ANY_SIZE, SMALL_INPUT};
use crate::upstream::Item;

/// Looking for a typo compares each letter of the typed keys with each letter of the schema's.
const MOST_COMPARISONS: usize = 1 << 20;
/// The most dots in a key such as `size.width`.
const DEEPEST_KEY: usize = 16;
/// How many values are looked at for a type that they should have had, which bounds the depth too.
const MOST_RETYPED: usize = 1024;

pub async fn for_tool(
    server: &str,
    tool: Option<&Arc<Item>>,
    params: &CallParams,
    max_depth: usize,
) -> Result<Json> {
    let built = match given(params) {
        Ok(given) if !params.text_arguments.is_empty() => with_typed(given, tool, params).await,
        given => given,
    };
    let fault = match built {
        Ok(arguments) => {
            let size = arguments.text().len();
            let arguments = blocking::compute(size, move || shallow(arguments, max_depth)).await?;
            let Some(tool) = tool.filter(|_| !params.no_check) else { return Ok(arguments) };
            let Some(faults) = tool.faults(&arguments).await else { return Ok(arguments) };
            faults
        }
        Err(fault) => fault,
    };
    let Some(tool) = tool else { return Err(ErrorKind::InvalidArguments.error(fault)) };
    let size = tool.raw.text().len();
    let described = Arc::clone(tool);
    let sign = move || signature::of_tool(&described.key, &described.schema());
    Err(invalid(server, &tool.key, &fault, &blocking::compute(size, sign).await))
}

/// A model's arguments, with each string that the schema wants as another type read as that type.
/// The parsers of local model servers give numbers, lists and objects as strings.
pub async fn unquoted(tool: &Arc<Item>, arguments: Json) -> Json {
    let tool = Arc::clone(tool);
    let convert = move || {
        let schema = tool.schema();
        retyped(&schema, &schema, arguments, &mut { MOST_RETYPED })
    };
    blocking::compute(ANY_SIZE, convert).await
}

/// A prompt's arguments are all strings.
pub fn for_prompt(server: &str, prompt: Option<&Item>, params: &CallParams) -> Result<Object> {
    #[derive(Deserialize)]
    struct Parameter {
        name: String,
        required: Option<bool>,
    }

    let given = given(params).map_err(|fault| ErrorKind::InvalidArguments.error(fault))?;
    let mut arguments = given.members();
    for (key, text) in &params.text_arguments {
        arguments.set(key, text);
    }
    let Some(prompt) = prompt else { return Ok(arguments) };
    let parameters: Vec<Parameter> = prompt.raw.members().read("arguments").unwrap_or_default();
    let required = |parameter: &Parameter| parameter.required == Some(true);
    let Some(missing) = parameters.iter().find(|p| required(p) && arguments.get(&p.name).is_none())
    else {
        return Ok(arguments);
    };
    let names: Vec<String> =
        parameters.iter().map(|p| p.name.clone() + if required(p) { "" } else { "?" }).collect();
    let signature = format!("{}({})", prompt.key, names.join(", "));
    Err(invalid(server, &prompt.key, &format!("{:?} is required", missing.name), &signature))
}

fn given(params: &CallParams) -> Result<Json, String> {
    match &params.arguments {
        None => Ok(Json::empty_object()),
        Some(arguments) if arguments.is_object() => Ok(arguments.clone()),
        Some(_) => Err("the arguments must be a JSON object".to_owned()),
    }
}

fn invalid(server: &str, name: &str, fault: &str, signature: &str) -> Error {
    ErrorKind::InvalidArguments
        .error(format!("wrong arguments for {server}.{name}: {fault}"))
        .hint(format!("Expected: {server}.{signature}"))
}

/// Adds what a person typed to the `given` arguments.
async fn with_typed(
    given: Json,
    tool: Option<&Arc<Item>>,
    params: &CallParams,
) -> Result<Json, String> {
    let tool = tool.cloned();
    let pairs = params.text_arguments.clone();
    let (no_check, files) = (params.no_check, params.file_arguments.clone());
    // Each key may have its type looked for all over the schema.
    let per_key = SMALL_INPUT / 32;
    let size = given.text().len()
        + tool.as_ref().map_or(0, |tool| tool.raw.text().len())
        + pairs.iter().map(|(key, text)| per_key + key.len() + text.len()).sum::<usize>();
    let add = move || {
        let schema = tool.map(|tool| tool.schema()).unwrap_or_default();
        if !no_check {
            check_keys(&schema, &pairs)?;
        }
        let files: Vec<&str> = files.iter().filter_map(|at| Some(&*pairs.get(*at)?.1)).collect();
        Ok(typed(&schema, &schema, given.members(), &pairs, &files, DEEPEST_KEY))
    };
    blocking::compute(size, add).await
}

fn shallow(arguments: Json, max_depth: usize) -> Result<Json> {
    if nests_deeper(arguments.text(), max_depth) {
        let message =
            format!("the arguments nest deeper than {max_depth} levels (limits.jsonDepth)");
        return Err(ErrorKind::Limit.error(message));
    }
    Ok(arguments)
}

fn properties<'a>(root: &'a Value, schema: &'a Value) -> Vec<(&'a String, &'a Value)> {
    let mut seen = HashSet::new();
    let roots = branches(root, schema).into_iter();
    let roots = roots.filter(|root| seen.insert(std::ptr::from_ref(*root)));
    roots.filter_map(|root| root["properties"].as_object()).flatten().collect()
}

/// Refuses a key that looks like a typo for one in the schema.
fn check_keys(schema: &Value, pairs: &[(String, String)]) -> Result<(), String> {
    let known: IndexSet<&str> =
        properties(schema, schema).iter().map(|(name, _)| name.as_str()).collect();
    let outermost = |key: &'_ str| key.split('.').next().and_then(|head| known.get(head).copied());
    let keys = pairs
        .iter()
        .map(|(key, _)| outermost(key).filter(|_| !known.contains(&**key)).unwrap_or(key));
    let keys: IndexSet<&str> = keys.collect();
    let unused: Vec<&str> = known.difference(&keys).copied().collect();
    // One letter is always one edit away from another, which says nothing.
    let unknown: Vec<&str> = keys.difference(&known).copied().filter(|key| key.len() > 1).collect();
    let letters = |names: &[&str]| names.iter().map(|name| 1 + name.len()).sum::<usize>();
    if letters(&unknown).saturating_mul(letters(&unused)) > MOST_COMPARISONS {
        return Ok(());
    }
    for key in unknown {
        if let Some(near) = suggest(key, unused.iter().copied()) {
            return Err(format!("there is no {key:?}; did you mean {near:?}?"));
        }
    }
    Ok(())
}

/// `size.width` is a member of `size` where that is an object, unless it is a key of its own.
fn typed(
    root: &Value,
    schema: &Value,
    mut object: Object,
    pairs: &[(String, String)],
    files: &[&str],
    depth: usize,
) -> Json {
    // Reversed, so that the first branch to name a property decides.
    let known: HashMap<&str, &Value> =
        properties(root, schema).into_iter().rev().map(|(name, it)| (name.as_str(), it)).collect();
    let is_object = |key: &str| {
        let mut branches = known.get(key).into_iter().flat_map(|it| branches(root, it));
        branches.any(|it| types(it).contains(&"object") || it["properties"].is_object())
    };
    let mut texts: IndexMap<&str, Vec<&str>> = IndexMap::new();
    let mut nested: IndexMap<&str, Vec<(String, String)>> = IndexMap::new();
    for (key, text) in pairs {
        match key.split_once('.').filter(|_| depth > 0 && !known.contains_key(&**key)) {
            Some((outer, rest)) if is_object(outer) => {
                nested.entry(outer).or_default().push((rest.to_owned(), text.clone()));
            }
            _ => texts.entry(key).or_default().push(text),
        }
    }
    let others = branches(root, schema).into_iter().find_map(|it| it.get("additionalProperties"));
    for (key, values) in &texts {
        let property = known.get(key).copied().or(others).unwrap_or(&Value::Null);
        object.insert(key, value(root, property, values, files));
    }
    for (key, pairs) in &nested {
        let given = object.get(key).map(Json::members).unwrap_or_default();
        object.insert(key, typed(root, known[key], given, pairs, files, depth - 1));
    }
    object.to_json()
}

/// `files` holds the texts that came from files.
fn value(root: &Value, schema: &Value, texts: &[&str], files: &[&str]) -> Json {
    let single = |allowed: &[&str], text: &str| {
        let takes_text = allowed.is_empty() || allowed.contains(&"string");
        if takes_text && files.contains(&text) {
            Some(Json::of(text))
        } else {
            single(allowed, text)
        }
    };
    let branches = branches(root, schema);
    let allowed: Vec<&str> = branches.iter().flat_map(|branch| types(branch)).collect();
    let array = branches.iter().find(|branch| types(branch).contains(&"array"));
    if let [text] = texts {
        match single(&allowed, text) {
            Some(value) => return value,
            None if array.is_none() => return Json::of(text),
            None => {}
        }
    }
    let items = array.map_or(schema, |array| &array["items"]);
    let allowed: Vec<&str> = signature::branches(root, items).into_iter().flat_map(types).collect();
    let item = |text: &&str| single(&allowed, text).unwrap_or_else(|| Json::of(text));
    Json::of(&texts.iter().map(item).collect::<Vec<_>>())
}

fn retyped(root: &Value, schema: &Value, given: Json, budget: &mut usize) -> Json {
    if *budget == 0 || !schema.is_object() {
        return given;
    }
    *budget -= 1;
    let branches = branches(root, schema);
    let allowed: Vec<&str> = branches.iter().flat_map(|branch| types(branch)).collect();
    let takes_text = allowed.contains(&"string") || branches.iter().any(|it| types(it).is_empty());
    let text = given.parse::<String>().ok().filter(|_| !takes_text);
    let value = text.and_then(|text| single(&allowed, &text)).unwrap_or(given);
    let part = |find: &dyn Fn(&Value) -> &Value| {
        branches.iter().map(|branch| find(branch)).find(|it| it.is_object()).unwrap_or(&Value::Null)
    };
    if let Ok(items) = value.parse::<Vec<Json>>() {
        let schema = |at: usize| part(&|it| it["prefixItems"].get(at).unwrap_or(&it["items"]));
        let items = items.into_iter().enumerate();
        let items = items.map(|(at, item)| retyped(root, schema(at), item, budget));
        return Json::of(&items.collect::<Vec<_>>());
    }
    let Ok(mut members) = value.parse::<Object>() else { return value };
    for (key, member) in members.clone().iter() {
        let schema = part(&|it| it["properties"].get(key).unwrap_or(&it["additionalProperties"]));
        members.insert(key, retyped(root, schema, member.clone(), budget));
    }
    members.to_json()
}

/// Reads `text` as one of the `allowed` types, or as any JSON if there are none.
fn single(allowed: &[&str], text: &str) -> Option<Json> {
    let allows = |name: &str| allowed.is_empty() || allowed.contains(&name);
    let numeric = allows("integer") || allows("number");
    let literal = Json::from_text(text).ok().filter(|json| match json.text().as_bytes()[0] {
        b'{' => allows("object"),
        b'[' => allows("array"),
        b't' | b'f' => allows("boolean"),
        b'n' => allows("null") && !allowed.contains(&"string"),
        b'"' => false,
        // Where text is welcome too, `1.10` and `12345e1` are a version and a hash.
        _ if allows("string") => {
            let is_plain = text.parse::<f64>().is_ok_and(|number| number.to_string() == text);
            numeric && (is_whole_number(text) || allows("number") && is_plain)
        }
        _ => numeric,
    });
    if literal.is_some() || allows("string") {
        return literal.or_else(|| Some(Json::of(text)));
    }
    let text = text.trim();
    let boolean = text.to_lowercase().parse::<bool>().ok().filter(|_| allows("boolean"));
    boolean.map(|value| Json::of(&value)).or_else(|| number(text).filter(|_| numeric))
}

fn is_whole_number(text: &str) -> bool {
    text != "-0" && text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
}

/// Numbers as people type them and JSON does not: `007`, `+5`, `.5`.
fn number(text: &str) -> Option<Json> {
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => ("-", digits),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    if !digits.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let digits = digits.trim_start_matches('0');
    let zero = if digits.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
    Json::from_text(format!("{sign}{zero}{digits}")).ok()
}

fn nests_deeper(json: &str, limit: usize) -> bool {
    let mut depth = 0;
    let mut in_string = false;
    let mut escaped = false;
    json.len() > limit
        && json.bytes().any(|byte| {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => in_string = !in_string,
                b'[' | b'{' if !in_string => depth += 1,
                b']' | b'}' if !in_string => depth -= 1,
                _ => {}
            }
            depth > limit
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_schema_types_what_was_typed() {
        let big = "123456789012345678901234567890";
        const FILE: &str = "[7]";
        let text_or = |name| json!({"type": ["string", name]});
        let optional = |name| json!({"anyOf": [{"type": name}, {"type": "null"}]});
        let integers = json!({"type": "array", "items": {"type": "integer"}});
        for (schema, texts, expected) in [
            (json!({"type": "string"}), vec!["007"], r#""007""#),
            (json!({"type": "string"}), vec!["true"], r#""true""#),
            (json!({"type": "integer"}), vec!["007"], "7"),
            (json!({"type": "integer"}), vec![big], big),
            (json!({"type": "integer"}), vec!["seven"], r#""seven""#),
            (json!({"type": "integer"}), vec![""], r#""""#),
            (json!({"type": "number"}), vec!["1.10"], "1.10"),
            (json!({"type": "number"}), vec!["-.5"], "-0.5"),
            (json!({"type": "boolean"}), vec!["True"], "true"),
            (json!({"enum": ["1", "2"]}), vec!["1"], r#""1""#),
            (optional("string"), vec!["null"], r#""null""#),
            (optional("integer"), vec!["null"], "null"),
            (integers.clone(), vec!["[1, 2]"], "[1, 2]"),
            (integers.clone(), vec!["1"], "[1]"),
            (integers, vec!["1", "2"], "[1,2]"),
            (json!({}), vec![r#"{"b":1,"a":2}"#], r#"{"b":1,"a":2}"#),
            (text_or("number"), vec!["1.10"], r#""1.10""#),
            (text_or("number"), vec!["1.5"], "1.5"),
            (text_or("integer"), vec!["1.5"], r#""1.5""#),
            (text_or("integer"), vec!["12345e1"], r#""12345e1""#),
            (text_or("integer"), vec!["12"], "12"),
            (text_or("array"), vec![FILE], r#""[7]""#),
            (json!({"type": "array"}), vec![FILE], "[7]"),
            (json!({}), vec!["007"], r#""007""#),
        ] {
            assert_eq!(
                value(&schema, &schema, &texts, &[FILE]).text(),
                expected,
                "{schema} {texts:?}"
            );
        }
    }

    #[test]
    fn a_dotted_key_goes_inside_an_object_unless_it_is_a_key_itself() {
        let size = json!({"type": "object", "properties": {"width": {"type": "integer"}, "id": {"type": "string"}}});
        let schema = json!({"$defs": {"size": size}, "properties": {
            "size": {"$ref": "#/$defs/size"}, "size.unit": {"type": "string"}, "name": {"type": "string"},
        }});
        let pairs =
            [("size.width", "3"), ("size.id", "7"), ("size.unit", "1"), ("name.first", "a")];
        let pairs = pairs.map(|(key, text)| (key.to_owned(), text.to_owned()));
        let given = Json::from_text(r#"{"size":{"depth":1.10}}"#).unwrap().members();
        assert_eq!(
            typed(&schema, &schema, given, &pairs, &[], DEEPEST_KEY).text(),
            r#"{"size":{"depth":1.10,"width":3,"id":"7"},"size.unit":"1","name.first":"a"}"#
        );
    }

    #[test]
    fn only_strings_that_the_schema_forbids_are_read_as_other_types() {
        let schema = json!({"$defs": {"row": {"type": "object", "properties": {"n": {"type": "number"}}}},
            "properties": {
                "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
                "either": {"type": ["string", "integer"]},
                "any": {},
                "flag": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
                "count": {"type": "integer"},
        }});
        let given =
            r#"{"rows":"[{\"n\":\"1.10\"}]","either":"1","any":"2","flag":"True","count":"few"}"#;
        let expected = r#"{"rows":[{"n":1.10}],"either":"1","any":"2","flag":true,"count":"few"}"#;
        assert_eq!(
            retyped(&schema, &schema, Json::from_text(given).unwrap(), &mut 99).text(),
            expected
        );
    }

    #[test]
    fn a_mistyped_key_is_not_sent() {
        let schema = json!({"properties": {"recursive": {"type": "boolean"}}});
        let pairs = [("recursve".to_owned(), "true".to_owned())];
        assert!(check_keys(&schema, &pairs).unwrap_err().contains("\"recursive\""));
    }

    #[tokio::test]
    async fn no_check_skips_the_checks_and_keeps_the_types() {
        let schema =
            json!({"properties": {"name": {"type": "string"}, "count": {}}, "required": ["count"]});
        let raw = vec![Json::of(&json!({"name": "t", "inputSchema": schema}))];
        let list = crate::upstream::List::new(crate::upstream::Kind::Tools, raw, |_| None);
        let text_arguments = vec![("name".into(), "1".into()), ("cuont".into(), "2".into())];
        let mut params = CallParams { text_arguments, ..CallParams::default() };
        let tool = list.get("t").unwrap();
        assert!(for_tool("s", Some(tool), &params, 8).await.is_err());
        params.no_check = true;
        let sent = for_tool("s", Some(tool), &params, 8).await.unwrap();
        assert_eq!(sent.text(), r#"{"name":"1","cuont":2}"#);
    }

    #[test]
    fn brackets_in_strings_do_not_nest() {
        assert!(!nests_deeper(r#"{"a":["[[\"[["]}"#, 2));
        assert!(nests_deeper(r#"{"a":[[]]}"#, 2));
    }
}
