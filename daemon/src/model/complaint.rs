//! Reads a provider's refusal: its own words, and what in the request they are about.
//!
//! No two providers word one alike, so these rules go by what is named, and know no hosts.

use serde_json::Value;

use super::ToolSpec;

/// How much of a refusal is searched. Some quote the whole request.
const SEARCHED_BYTES: usize = 8 << 10;
const DEEPEST_WRAPPING: usize = 4;

/// Phrases that can only mean that a request overflows the context.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size",
    "string_above_max_length",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "context length of only",
    "model's context length",
    "reduce the length of the messages",
    "max_new_tokens` must be <=",
    "`inputs` must have less than",
];
/// Any other overflow names one of the first and one of the second, and none of the third.
const SIZES: &[&str] =
    &["context", "prompt", "input", "token", "conversation", "上下文", "长度", "输入"];
const EXCESSES: &[&str] = &[
    "exceed",
    "too long",
    "too large",
    "too many",
    "longer than",
    "larger than",
    "greater than",
    "over the limit",
    "overflow",
    "not fit",
    "is full",
    "range of input length",
    "超",
    "过长",
];
const OTHER_LIMITS: &[&str] = &[
    "per min",
    "per day",
    "rate limit",
    "rate_limit",
    "quota",
    "deadline",
    "timeout",
    "timed out",
    "please wait",
    "image",
    "schema",
    "input[",
    "input should",
    "too many requests",
    "too many tools",
    "credit",
];
const OUTPUT_CAPS: &[&str] =
    &["max_tokens", "max_completion_tokens", "max_output_tokens", "maximum tokens you requested"];
/// These are about a call that the model wrote, and not about the tool that it names.
const OF_A_CALL: &[&str] = &[
    "tool_use_failed",
    "failed_generation",
    "failed to parse",
    "parsing tool call",
    "messages.",
    "messages[",
    "input[",
];

const FILTERS: &[&str] = &[
    "content_filter",
    "content filter",
    "content exists risk",
    "content_policy_violation",
    "data_inspection_failed",
    "invalid_prompt",
    "bio_policy",
    "cyber_policy",
    "was flagged",
    "been flagged",
];

/// How a member is said to be unknown, as against having a wrong value.
const UNKNOWN: &[&str] = &[
    "unsupported",
    "not support",
    "unknown",
    "invalid parameter",
    "unrecogni",
    "unexpected",
    "extra",
    "not permitted",
    "not allowed",
    "additional propert",
    "no longer",
    "deprecated",
    "cannot find field",
];
/// Where a tool's place in the list is given. Gemini's lies inside `tools[0]`.
const TOOL_LISTS: [&str; 3] = ["function_declarations", "functiondeclarations", "tools"];

/// What a provider has against a request, in lower case.
pub struct Complaint {
    /// Its words alone.
    said: String,
    /// The start of its body, with any codes and the name of the parameter.
    body: String,
}

impl Complaint {
    pub fn new(body: &str) -> Self {
        let start = |text: &str| text[..text.floor_char_boundary(SEARCHED_BYTES)].to_lowercase();
        Self { said: start(&said(body).unwrap_or_else(|| body.to_owned())), body: start(body) }
    }

    /// Whether a word starts with one of `words`, so that "provisioned" is not about vision.
    pub fn is_about(&self, words: &[&str]) -> bool {
        let starts_word = |at: usize| !self.body[..at].ends_with(char::is_alphabetic);
        words.iter().any(|word| self.body.match_indices(word).any(|(at, _)| starts_word(at)))
    }

    pub fn is_overflow(&self) -> bool {
        let says = |words: &[&str]| words.iter().any(|word| self.said.contains(word));
        let is_of_output = says(OUTPUT_CAPS) && !says(&["context", "prompt", "input"]);
        OVERFLOW.iter().any(|phrase| self.body.contains(phrase))
            || says(SIZES) && says(EXCESSES) && !says(OTHER_LIMITS) && !is_of_output
    }

    /// Whether the request has too many bytes or images, as against too many tokens.
    pub fn is_too_large(&self) -> bool {
        let says = |words: &[&str]| words.iter().any(|word| self.said.contains(word));
        self.is_about(&["request_too_large", "too many images", "too much media", "many-image"])
            || says(&["image"]) && says(&["image(s) may be", "number of images", "total image"])
            || says(&["request", "payload", "body", "entity", "content size"])
                && (says(&["too large", "too big"])
                    || says(&["size", "bytes", "length limit"]) && says(EXCESSES))
                && !says(&["token", "context"])
    }

    /// The path of the part of the history that it is about, such as `messages.2.content.0`.
    pub fn place(&self) -> Option<&str> {
        let start =
            ["messages.", "messages[", "input["].iter().find_map(|it| self.body.find(it))?;
        self.body[start..].split(|c: char| !c.is_ascii_alphanumeric() && !"._[]".contains(c)).next()
    }

    /// Whether a content filter turned the prompt away, before any reply.
    pub fn is_filtered(&self) -> bool {
        self.is_about(FILTERS) || self.said.contains("敏感内容")
    }

    /// The first of `members` that it calls unknown.
    pub fn unknown_member<'a>(&self, members: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        if !UNKNOWN.iter().any(|word| self.body.contains(word)) {
            return None;
        }
        let place = |member| find_name(&self.said, member).or(self.parameter(member));
        members.filter_map(|member| Some((place(member)?, member))).min().map(|(_, member)| member)
    }

    /// The highest cap on output that it allows, if it finds `sent` too high.
    pub fn output_cap(&self, sent: u32) -> Option<u32> {
        OUTPUT_CAPS.iter().find_map(|name| find_name(&self.said, name))?;
        let numbers = self.said.split([' ', ',', '[', ']', '(', ')', '`']);
        let numbers = numbers.filter_map(|word| word.trim_end_matches('.').parse().ok());
        numbers.filter(|cap| (1024..sent).contains(cap)).max()
    }

    /// The tool whose definition it refuses, by its name or by its place in `sent`.
    pub fn refused_tool<'a>(&self, sent: &[&'a ToolSpec]) -> Option<&'a ToolSpec> {
        if self.is_about(OF_A_CALL) {
            return None;
        }
        let is_named =
            |tool: &&&ToolSpec| find_name(&self.said, &tool.name.to_lowercase()).is_some();
        let named = sent.iter().find(is_named).filter(|_| self.is_about(&["schema", "parameters"]));
        let placed = || {
            let texts = TOOL_LISTS.iter().flat_map(|list| [(&self.said, list), (&self.body, list)]);
            texts.into_iter().find_map(|(text, list)| sent.get(index_after(text, list)?))
        };
        named.or_else(placed).copied()
    }

    /// OpenAI names the parameter in a member of its own.
    fn parameter(&self, member: &str) -> Option<usize> {
        let value = self.body.split_once("\"param\"")?.1.split('"').nth(1)?;
        find_name(value, member).map(|_| usize::MAX)
    }
}

/// The message in an error's body, with that of the provider behind it if a router has wrapped one.
pub fn said(body: &str) -> Option<String> {
    words_of(&serde_json::from_str(body).ok()?, 0)
}

/// Gemini wraps its error in an array, mlx_lm sends a bare string, and FastAPI a list of faults.
fn words_of(error: &Value, depth: usize) -> Option<String> {
    let inner = |value: &Value| words_of(value, depth + 1).filter(|words| !words.is_empty());
    match error {
        _ if depth > 2 * DEEPEST_WRAPPING => None,
        Value::String(text) => {
            let wrapped = serde_json::from_str(text).ok().filter(|it: &Value| !it.is_string());
            wrapped.as_ref().and_then(inner).or_else(|| Some(text.clone()))
        }
        Value::Array(errors) => inner(errors.first()?),
        Value::Object(_) if let Some(path) = error["loc"].as_array() => {
            let steps =
                path.iter().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
            Some(format!("{}: {}", steps.collect::<Vec<_>>().join("."), inner(&error["msg"])?))
        }
        Value::Object(_) => {
            let keys = ["error", "response", "choices", "message", "detail", "errors"];
            let words = keys.iter().find_map(|key| inner(&error[key]));
            let both = words.into_iter().chain(inner(&error["metadata"]["raw"]));
            both.reduce(|outer, behind| format!("{outer}: {behind}"))
        }
        _ => None,
    }
}

/// Where `name` stands in `text` as a whole name, and not as part of a longer one.
fn find_name(text: &str, name: &str) -> Option<usize> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let mut places = text.match_indices(name).map(|(at, _)| at);
    places
        .find(|&at| !text[..at].ends_with(in_name) && !text[at + name.len()..].starts_with(in_name))
}

/// The number in `list.3`, `list[3]` or `list/3`.
fn index_after(text: &str, list: &str) -> Option<usize> {
    text.match_indices(list).find_map(|(at, _)| {
        let rest = text[at + list.len()..].strip_prefix(['.', '[', '/'])?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrapped_providers_own_words_are_kept() {
        let behind = json!({"error": {"message": "bad schema"}}).to_string();
        for (body, expected) in [
            (json!({"error": {"message": "Oh", "metadata": {"raw": behind}}}), "Oh: bad schema"),
            (json!({"error": {"message": behind}}), "bad schema"),
            (json!([{"error": {"message": "no"}}]), "no"),
            (json!({"detail": [{"loc": ["body", "a", 1], "msg": "Extra"}]}), "body.a.1: Extra"),
            (json!({"choices": [{"error": {"message": "cut"}}]}), "cut"),
        ] {
            assert_eq!(said(&body.to_string()).unwrap(), expected);
        }
    }

    #[test]
    fn a_member_is_unknown_only_if_the_words_say_so_of_that_very_name() {
        for (words, expected) in [
            ("Unsupported parameter: 'max_tokens'. Use 'reasoning' instead.", Some("max_tokens")),
            ("'messages.1' : property 'reasoning' is unsupported", Some("reasoning")),
            (
                r#"{"error":{"message":"Unknown parameter.","param":"reasoning"}}"#,
                Some("reasoning"),
            ),
            ("Unrecognized request argument supplied: reasoning_effort", None),
            ("max_tokens must be at most 8192", None),
        ] {
            let members = ["reasoning", "max_tokens"].into_iter();
            assert_eq!(Complaint::new(words).unknown_member(members), expected, "{words}");
        }
    }

    #[test]
    fn a_tool_is_found_by_its_name_or_its_place() {
        let spec = |name: &str| ToolSpec {
            name: name.into(),
            description: None,
            parameters: Default::default(),
        };
        let tools = [spec("a_get"), spec("a_getAll")];
        for (words, expected) in [
            ("Invalid schema for function 'a_getAll': bad", Some("a_getAll")),
            ("tools.1.custom.input_schema: JSON schema is invalid", Some("a_getAll")),
            ("* tools[0].function_declarations[1].parameters: bad", Some("a_getAll")),
            (r#"{"error":{"message":"Bad.","param":"tools[0].parameters"}}"#, Some("a_get")),
            ("tool_use_failed: parameters for tool a_get did not match schema", None),
            (r#"Failed to parse input at pos 0: {"name": "a_get", "parameters": {"#, None),
            ("this model does not support tools", None),
        ] {
            let found = Complaint::new(words).refused_tool(&[&tools[0], &tools[1]]);
            assert_eq!(found.map(|tool| tool.name.as_str()), expected, "{words}");
        }
    }

    #[test]
    fn a_refusal_by_size_or_by_a_filter_is_known_in_each_wording() {
        for words in [
            "At most 2 image(s) may be provided in one prompt",
            "Exceeded maximum number of images (2)",
            "Total image size is 52.1MB, which exceeds the limit",
            "Maximum content size limit (26214400) exceeded",
            "Failed to buffer the request body: length limit exceeded",
        ] {
            assert!(Complaint::new(words).is_too_large(), "{words}");
        }
        for words in
            ["Output blocked by content filtering policy", "Content Exists Risk", "包含敏感内容"]
        {
            assert!(Complaint::new(words).is_filtered(), "{words}");
        }
    }

    #[test]
    fn a_cap_that_is_too_high_gives_way_to_the_one_that_is_named() {
        let words = "max_tokens: 32000 > 8192, which is the maximum for claude-3-5-haiku-20241022";
        assert_eq!(Complaint::new(words).output_cap(32_000), Some(8192));
        assert!(!Complaint::new(words).is_overflow());
        let words = "The maximum tokens you requested exceeds the model limit of 4096";
        assert_eq!(Complaint::new(words).output_cap(32_000), Some(4096));
        for words in
            [words, "Too many tokens, please wait.", "Timeout exceeded for the first token"]
        {
            assert!(!Complaint::new(words).is_overflow(), "{words}");
        }
    }
}
