//! Other programs' variables, rewritten in our syntax. What a program left as text stays text.

/// If the text starts with one of a program's variables, that variable. The first argument is the
/// entry's key that the text is under.
pub(super) type Syntax = fn(&str, &str) -> Option<Variable>;

pub(super) struct Variable {
    /// What we write between the braces.
    pub ours: String,
    /// The length of the original.
    pub length: usize,
}

/// `$NAME`, `${NAME}` or `${NAME:-default}`.
pub(super) struct ShellVariable<'a> {
    pub name: &'a str,
    pub default: Option<&'a str>,
    pub written: &'a str,
}

/// Text that reads back as itself.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The text with the program's variables in our syntax, and all else escaped.
pub(super) fn translate(syntax: Syntax, key: &str, text: &str) -> String {
    let mut translated = String::new();
    let mut plain_from = 0;
    let mut at = 0;
    while let Some(offset) = text[at..].find(['$', '{']) {
        at += offset;
        let Some(Variable { ours, length }) = syntax(key, &text[at..]) else {
            at += 1;
            continue;
        };
        let plain = escape(&text[plain_from..at]);
        // A dollar sign just before a variable would escape it.
        match plain.strip_suffix('$') {
            Some(plain) => {
                let kept = plain.trim_end_matches('$');
                translated.extend([kept, &"${$}".repeat(plain.len() - kept.len() + 1)]);
            }
            None => translated.push_str(&plain),
        }
        translated.extend(["${", &ours, "}"]);
        at += length;
        plain_from = at;
    }
    translated + &escape(&text[plain_from..])
}

/// A variable between `opening` and `}`. `read` turns its inside into ours.
pub(super) fn braced(
    text: &str,
    opening: &str,
    read: impl FnOnce(&str) -> Option<String>,
) -> Option<Variable> {
    let (inside, _) = text.strip_prefix(opening)?.split_once('}')?;
    Some(Variable { ours: read(inside)?, length: opening.len() + inside.len() + 1 })
}

/// The name in `env:NAME`.
pub(super) fn env_name(inside: &str) -> Option<String> {
    inside.strip_prefix("env:").filter(|name| is_variable_name(name)).map(str::to_owned)
}

/// `NAME` or `NAME:-default`, which mean the same to us.
pub(super) fn plain(inside: &str) -> Option<String> {
    is_variable_name(inside.split_once(":-").map_or(inside, |(name, _)| name))
        .then(|| inside.into())
}

/// The variables that VS Code and its forks fill in themselves, as we do.
pub(super) fn of_vscode(inside: &str) -> Option<String> {
    const NAMES: [&str; 5] =
        ["userHome", "workspaceFolder", "workspaceFolderBasename", "pathSeparator", "/"];
    NAMES.contains(&inside).then(|| inside.into())
}

/// A variable that starts with one of the `prefixes`, and means the same to us.
pub(super) fn prefixed(inside: &str, prefixes: &[&str]) -> Option<String> {
    prefixes.iter().any(|prefix| inside.starts_with(prefix)).then(|| inside.into())
}

impl<'a> ShellVariable<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix('$')?;
        let (inside, length) = match rest.strip_prefix('{') {
            Some(braced) => braced.split_once('}').map(|(inside, _)| (inside, inside.len() + 3))?,
            None => {
                let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
                (name, name.len() + 1)
            }
        };
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, it)| (name, Some(it)));
        let variable = Self { name, default, written: &text[..length] };
        (is_variable_name(name) && !inside.contains('{')).then_some(variable)
    }

    /// With no default, the text that it has when unset is `unset`. `None` makes that an error.
    pub fn or_else(&self, unset: Option<&str>) -> Variable {
        // To these programs `workspaceFolder` is a variable like any other.
        let prefix = if self.name.starts_with("workspace") { "env:" } else { "" };
        let default = self.default.map(str::to_owned).or(unset.map(escape));
        let default = default.map(|text| format!(":-{text}")).unwrap_or_default();
        Variable { ours: format!("{prefix}{}{default}", self.name), length: self.written.len() }
    }

    /// If it is unset, it stays as it is written.
    pub fn or_as_written(&self) -> Variable {
        self.or_else(Some(self.written))
    }
}
