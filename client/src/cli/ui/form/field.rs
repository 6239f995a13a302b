//! One field of a form: what its schema asks for, and the value that a typed line stands for.

use std::fmt::Display;

use swb_protocol::Json;

use crate::cli::ui::results::JsonView;

pub struct Field {
    pub name: String,
    pub title: String,
    pub description: String,
    pub default: Option<Json>,
    required: bool,
    kind: FieldKind,
    /// The bounds on a number's value, a text's length or the count of choices.
    bounds: [Option<f64>; 2],
}

pub struct Choice {
    pub title: String,
    value: Json,
}

enum FieldKind {
    Text { format: Option<String> },
    Number,
    Integer,
    Boolean,
    One(Vec<Choice>),
    Many(Vec<Choice>),
}

impl Field {
    /// The fields in the schema's order. Fails if a required one cannot be typed on a line.
    pub fn all(schema: &JsonView<'_>) -> Result<Vec<Self>, String> {
        let required = schema.list("required").unwrap_or_default();
        let mut fields = Vec::new();
        for (name, property) in schema.get("properties").iter().flat_map(JsonView::members) {
            let required = required.iter().any(|it| it.as_text().as_deref() == Some(name));
            match Self::of(name, &property, required) {
                None if required => return Err(format!("\"{name}\" does not fit in a form")),
                field => fields.extend(field),
            }
        }
        Ok(fields)
    }

    pub fn choices(&self) -> &[Choice] {
        match &self.kind {
            FieldKind::One(choices) | FieldKind::Many(choices) => choices,
            _ => &[],
        }
    }

    pub fn advice(&self) -> String {
        format!("{}, {}", self.wanted(), if self.required { "required" } else { "optional" })
    }

    /// `None` leaves the field out. An error is a sentence for the person who typed `line`.
    pub fn read(&self, line: &str) -> Result<Option<Json>, String> {
        if line.trim().is_empty() {
            return match (&self.default, self.required) {
                (None, true) => Err("This one is required.".to_owned()),
                (default, _) => Ok(default.clone()),
            };
        }
        self.value(line).map(Some).ok_or_else(|| format!("Expected {}.", self.wanted()))
    }

    fn of(name: &str, schema: &JsonView<'_>, required: bool) -> Option<Self> {
        let (kind, bounds) = match (choices(schema), schema.text("type").as_deref()) {
            (Some(choices), _) => (FieldKind::One(choices), ["minItems", "maxItems"]),
            (_, Some("array")) => {
                (FieldKind::Many(choices(&schema.get("items")?)?), ["minItems", "maxItems"])
            }
            (_, Some("number")) => (FieldKind::Number, ["minimum", "maximum"]),
            (_, Some("integer")) => (FieldKind::Integer, ["minimum", "maximum"]),
            (_, Some("boolean")) => (FieldKind::Boolean, ["minimum", "maximum"]),
            (_, Some("string") | None) => {
                (FieldKind::Text { format: schema.text("format") }, ["minLength", "maxLength"])
            }
            _ => return None,
        };
        Some(Self {
            name: name.to_owned(),
            title: schema.text("title").unwrap_or_else(|| name.to_owned()),
            description: schema.text("description").unwrap_or_default(),
            default: schema.get("default").and_then(|it| Json::from_text(it.raw()).ok()),
            required,
            kind,
            bounds: bounds.map(|key| schema.get(key)?.raw().parse().ok()),
        })
    }

    fn value(&self, line: &str) -> Option<Json> {
        let word = line.trim();
        match &self.kind {
            FieldKind::Text { format: None } => {
                self.holds(line.chars().count() as f64, Json::of(line))
            }
            FieldKind::Text { format: Some(format) } => {
                if !has_format(word, format) {
                    return None;
                }
                self.holds(word.chars().count() as f64, Json::of(word))
            }
            FieldKind::Integer if word.contains(['.', 'e', 'E']) => None,
            FieldKind::Integer | FieldKind::Number => {
                let number = Json::from_text(word).ok()?;
                self.holds(number.parse().ok()?, number)
            }
            FieldKind::Boolean => match word.to_lowercase().as_str() {
                "y" | "yes" | "true" => Some(Json::of(&true)),
                "n" | "no" | "false" => Some(Json::of(&false)),
                _ => None,
            },
            FieldKind::One(choices) => pick(choices, word).cloned(),
            FieldKind::Many(choices) => {
                let mut picked = Vec::new();
                for word in line.split(',').map(str::trim).filter(|word| !word.is_empty()) {
                    let value = pick(choices, word)?;
                    if !picked.contains(&value) {
                        picked.push(value);
                    }
                }
                self.holds(picked.len() as f64, Json::of(&picked))
            }
        }
    }

    fn holds(&self, size: f64, value: Json) -> Option<Json> {
        let [least, most] = self.bounds;
        (least.is_none_or(|it| size >= it) && most.is_none_or(|it| size <= it)).then_some(value)
    }

    fn wanted(&self) -> String {
        let bounded = |what: &dyn Display, unit: &str| match self.bounds {
            [Some(least), Some(most)] => format!("{what}, {least} to {most}{unit}"),
            [Some(least), None] => format!("{what}, at least {least}{unit}"),
            [None, Some(most)] => format!("{what}, at most {most}{unit}"),
            [None, None] => what.to_string(),
        };
        match &self.kind {
            FieldKind::Text { format } => {
                let what = match format.as_deref() {
                    Some("email") => "an email address",
                    Some("uri") => "a URI",
                    Some("date") => "a date as YYYY-MM-DD",
                    Some("date-time") => "a time such as 2030-01-31T09:30:00Z",
                    _ => "text",
                };
                bounded(&what, " characters")
            }
            FieldKind::Number => bounded(&"a number", ""),
            FieldKind::Integer => bounded(&"a whole number", ""),
            FieldKind::Boolean => "yes or no".to_owned(),
            FieldKind::One(_) => "one choice, by number or name".to_owned(),
            FieldKind::Many(_) => bounded(&"choices with commas between", ""),
        }
    }
}

fn choices(schema: &JsonView<'_>) -> Option<Vec<Choice>> {
    let choice = |value: &JsonView<'_>, title: Option<String>| {
        let title = title.or_else(|| value.as_text()).unwrap_or_else(|| value.raw().to_owned());
        Some(Choice { title, value: Json::from_text(value.raw()).ok()? })
    };
    if let Some(values) = schema.list("enum") {
        let mut titles = schema.list("enumNames").into_iter().flatten();
        return values
            .iter()
            .map(|it| choice(it, titles.next().and_then(|t| t.as_text())))
            .collect();
    }
    let titled = schema.list("oneOf").or_else(|| schema.list("anyOf"))?;
    titled.iter().map(|it| choice(&it.get("const")?, it.text("title"))).collect()
}

/// A title wins over a position, so that "2" among the choices 2, 4 and 8 means 2.
fn pick<'a>(choices: &'a [Choice], word: &str) -> Option<&'a Json> {
    let titled = choices.iter().find(|it| it.title == word);
    let numbered = || choices.get(word.parse::<usize>().ok()?.checked_sub(1)?);
    let valued = || choices.iter().find(|it| it.value.parse::<String>().is_ok_and(|v| v == word));
    let alike = || choices.iter().find(|it| it.title.to_lowercase() == word.to_lowercase());
    titled.or_else(numbered).or_else(valued).or_else(alike).map(|choice| &choice.value)
}

/// A loose check that catches typing mistakes. The server does the real validation.
fn has_format(text: &str, format: &str) -> bool {
    let shape: String = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    let joins = |mark| text.split_once(mark).is_some_and(|(a, b)| !a.is_empty() && !b.is_empty());
    match format {
        "email" => joins('@'),
        "uri" => joins(':'),
        "date" => shape == "0000-00-00",
        "date-time" => shape.starts_with("0000-00-00T00:00:00"),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_by_its_schema() {
        let many = r#"{"type":"array","maxItems":2,"items":{"enum":["a","b","c"]}}"#;
        let titled = r##"{"oneOf":[{"const":"#f00","title":"Red"}]}"##;
        for (schema, line, expected) in [
            (r#"{"type":"string"}"#, "007", Some(r#""007""#)),
            (r#"{"type":"string"}"#, "", None),
            (r#"{"type":"string","maxLength":2}"#, "数学", Some(r#""数学""#)),
            (r#"{"type":"string","minLength":3}"#, "数学", None),
            (r#"{"type":"string","format":"email"}"#, "nobody", None),
            (r#"{"type":"string","format":"date"}"#, "2030-01-31 ", Some(r#""2030-01-31""#)),
            (r#"{"type":"number","default":1.10}"#, "", Some("1.10")),
            (r#"{"type":"number"}"#, " 2.50", Some("2.50")),
            (r#"{"type":"number"}"#, "true", None),
            (r#"{"type":"integer"}"#, "2.5", None),
            (r#"{"type":"integer"}"#, "9007199254740993", Some("9007199254740993")),
            (r#"{"type":"integer","minimum":1}"#, "0", None),
            (r#"{"type":"boolean"}"#, "No", Some("false")),
            (r#"{"enum":["a","b"],"enumNames":["One","Two"]}"#, "two", Some(r#""b""#)),
            (r#"{"enum":["a","b"]}"#, "0", None),
            (r#"{"enum":[2,4,8]}"#, "2", Some("2")),
            (titled, "1", Some(r##""#f00""##)),
            (titled, "#f00", Some(r##""#f00""##)),
            (many, "3, a, c", Some(r#"["c","a"]"#)),
            (many, ",", Some("[]")),
            (many, "1,2,3", None),
        ] {
            let json = Json::from_text(schema).unwrap();
            let value =
                Field::of("x", &JsonView::of(&json), true).unwrap().read(line).ok().flatten();
            assert_eq!(value.as_ref().map(Json::text), expected, "{line:?} for {schema}");
        }
    }
}
