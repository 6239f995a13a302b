//! Text with `${...}` in it.
//!
//! What the files say is fixed when a template is parsed, so two equal templates give the same
//! text for every caller. A value that is filled in is never expanded again.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf, is_separator};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use swb_protocol::{Error, Problem, Result};

use super::credentials;
use super::document::{Document, FileLimits, Format};
use super::sources::Sources;
use super::table::Table;
use crate::config::files::vault::{self, Vault};
use crate::config::{Caller, Scope, invalid};
use crate::editors::variables::is_variable_name;
use crate::os;
use crate::secret::Secret;

const WORKSPACE_VARIABLES: [&str; 3] =
    ["workspaceFolder", "workspaceRoot", "workspaceFolderBasename"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template(Vec<Part>);

/// What templates may draw on while a file is loaded.
pub struct TemplateContext<'a> {
    pub home: &'a Path,
    /// Where the user's `.env` is, or would be.
    pub env_file: &'a Path,
    pub dotenv: Option<Arc<Document>>,
    pub vault: &'a Arc<Vault>,
    /// The folder that relative paths start from.
    pub folder: PathBuf,
    /// The workspace, if a project's file is being loaded.
    pub project: Option<&'a Path>,
    pub limits: FileLimits,
    /// `None` for an entry that will not run, and so must not have files read for it.
    pub sources: Option<&'a mut Sources>,
    pub problems: &'a mut Vec<Problem>,
}

/// One caller's filling-in of an entry's templates.
pub struct Expansion<'a> {
    pub caller: &'a Caller,
    /// The entry's own `scope`. Those who share an instance must get one `${hostFolder}`.
    pub written_scope: Option<Scope>,
    pub secrets: Vec<Secret>,
    /// The caller's variables that were filled in, apart from those such as `HOME`.
    pub given: Vec<(String, Secret)>,
    /// Whether another caller might have got another result.
    pub varies: bool,
    /// The variables that had no value, and no default but an empty one.
    pub unset: Vec<String>,
    /// Whether a value that is missing is left out, in place of being an error.
    pub is_lenient: bool,
}

impl Template {
    /// The value of `key`, if the table has one.
    pub fn read(table: &Table, key: &str, context: &mut TemplateContext) -> Result<Option<Self>> {
        let parsed = table.text(key)?.map(|text| Self::parse(&text, context));
        parsed.transpose().map_err(|error| table.place(key, error))
    }

    /// As [`Template::read`], with a leading `~` standing for the home folder.
    pub fn read_path(
        table: &Table,
        key: &str,
        context: &mut TemplateContext,
    ) -> Result<Option<Self>> {
        let parsed = table.text(key)?.map(|text| Self::parse_path(&text, context));
        parsed.transpose().map_err(|error| table.place(key, error))
    }

    pub fn parse(text: &str, context: &mut TemplateContext) -> Result<Self> {
        Self::parse_nested(text, context, 0)
    }

    /// As [`Template::parse`], with a leading `~` standing for the home folder.
    pub fn parse_path(text: &str, context: &mut TemplateContext) -> Result<Self> {
        let Some(rest) = after_tilde(text) else { return Self::parse(text, context) };
        let mut template = Self::parse(rest, context)?;
        template.0.insert(0, Part::path(context.home));
        Ok(template)
    }

    pub fn literal(text: &str) -> Self {
        Self(vec![Part::Text(text.into())])
    }

    /// The text, if it is the same for every caller.
    pub fn fixed(&self) -> Option<String> {
        let text = |part: &Part| match part {
            Part::Text(text) | Part::File(text) => Some(text.expose().to_owned()),
            _ => None,
        };
        self.0.iter().map(text).collect()
    }

    pub fn uses_workspace(&self) -> bool {
        self.0.iter().any(|part| match part {
            Part::Workspace { .. } | Part::HostFolder { .. } => true,
            Part::Variable { default: Some(default), .. } => default.uses_workspace(),
            _ => false,
        })
    }

    pub fn uses_host_folder(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::HostFolder { .. }))
    }

    /// Whether it has `${hostFolder:-}`, which does without a folder that is not trusted.
    pub fn host_folder_is_optional(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::HostFolder { is_optional: true, .. }))
    }

    fn parse_nested(mut text: &str, context: &mut TemplateContext, depth: usize) -> Result<Self> {
        let mut parts = Vec::new();
        while let Some((before, after)) = text.split_once("${") {
            parts.push(Part::Text(before.into()));
            if before.ends_with('$') {
                parts.push(Part::Text("{".into()));
                text = after;
                continue;
            }
            let end = closing_brace(after)
                .filter(|_| depth < 8)
                .ok_or_else(|| not_a_variable("a `${` is never closed"))?;
            parts.push(Part::parse(&after[..end], context, depth)?);
            text = &after[end + 1..];
        }
        parts.push(Part::Text(text.into()));
        parts.shrink_to_fit();
        Ok(Self(parts))
    }
}

impl TemplateContext<'_> {
    /// A file that an entry names, or `None` if the entry may not have files read.
    pub fn read(&mut self, path: &str, format: Format) -> Result<Option<Arc<Document>>> {
        let path = resolve(path, self.home, &self.folder);
        let Some(sources) = &mut self.sources else { return Ok(None) };
        let kind = if format == Format::Dotenv { "env file" } else { "file" };
        let (file, limits) = (path.clone(), self.limits);
        let read = move |sources: &mut Sources| sources.read(&file, format, &limits);
        let subject = format!("the {kind} {}", path.display());
        let reading = sources.read_apart(&subject, self.problems, read)?;
        match (&reading.document, &reading.error) {
            (None, Some(error)) => Err(error.clone()),
            (None, None) if !reading.exists => {
                Err(invalid(format!("{} does not exist", path.display())))
            }
            _ => Ok(reading.report(self.problems)),
        }
    }
}

impl<'a> Expansion<'a> {
    pub fn new(caller: &'a Caller) -> Self {
        Self {
            caller,
            written_scope: None,
            secrets: Vec::new(),
            given: Vec::new(),
            varies: false,
            unset: Vec::new(),
            is_lenient: false,
        }
    }

    pub fn fill(&mut self, template: &Template) -> Result<String> {
        let mut text = String::new();
        for part in &template.0 {
            self.push(part, &mut text)
                .or_else(|error| if self.is_lenient { Ok(()) } else { Err(error) })?;
        }
        Ok(text)
    }

    /// Marks `value` to be blanked out of the server's output. A very short one is not, since it
    /// would match ordinary text.
    pub fn hide(&mut self, value: &str) {
        if value.len() >= 6 && !self.secrets.iter().any(|known| known.expose() == value) {
            self.secrets.push(value.into());
        }
    }

    /// Hides the credentials in a variable, a header, or with an empty `name`, any text.
    pub fn hide_credentials(&mut self, name: &str, value: &str) {
        let found = credentials::in_value(name, value);
        // A server may print the password of a connection string by itself.
        let inner = found.iter().flat_map(|whole| credentials::in_value("", whole));
        self.hide_all(inner.chain(found.clone()).collect());
    }

    /// Hides each credential as it is written, and as a URL's reader would decode it.
    pub fn hide_all(&mut self, credentials: Vec<&str>) {
        for credential in credentials {
            self.hide(credential);
            self.hide(&percent_decode_str(credential).decode_utf8_lossy());
        }
    }

    fn push(&mut self, part: &Part, text: &mut String) -> Result<()> {
        const PUBLIC: [&str; 10] = [
            "APPDATA",
            "HOME",
            "LANG",
            "LOCALAPPDATA",
            "PATH",
            "PWD",
            "SHELL",
            "TMPDIR",
            "USER",
            "USERPROFILE",
        ];
        let caller = self.caller;
        self.varies |= !matches!(part, Part::Text(_) | Part::File(_));
        match part {
            Part::Text(literal) => text.push_str(literal.expose()),
            Part::Secret { name, vault, .. } => {
                let value = vault.get(name)?;
                self.hide(value.expose());
                text.push_str(value.expose());
            }
            Part::File(content) => {
                self.hide(content.expose());
                text.push_str(content.expose());
            }
            Part::Workspace { name_only, default } => match (&caller.workspace, default) {
                (Some(workspace), _) => text.push_str(&workspace_text(workspace, *name_only)),
                (None, Some(default)) => text.push_str(&self.fill(default)?),
                (None, None) => return Err(no_workspace()),
            },
            Part::HostFolder { home, .. } => {
                // VS Code starts a bridge in the home folder, whatever project it has open.
                let project = caller.workspace.as_ref().unwrap_or(home);
                let inside = caller.host_folder.as_ref().filter(|it| it.starts_with(project));
                let folder = match self.written_scope {
                    Some(Scope::User) => home,
                    Some(Scope::Workspace) => project,
                    _ => inside.unwrap_or(project),
                };
                text.push_str(&folder.to_string_lossy());
            }
            Part::Variable { name, stored, default, missing } => {
                let given = caller.env.get(&*os::variable_name(name)).map(String::as_str);
                // Gemini CLI forwards an unset variable as an empty one, which is no value.
                let given = given.filter(|value| !value.is_empty() || caller.withholding.is_none());
                let mut values = given.into_iter().chain(stored.as_ref().map(Secret::expose));
                match (values.find(|value| default.is_none() || !value.is_empty()), default) {
                    (Some(value), _) => {
                        if !PUBLIC.contains(&name.as_str()) {
                            self.hide(value);
                            if given == Some(value) {
                                self.given.push((name.clone(), value.into()));
                            }
                        }
                        text.push_str(value);
                    }
                    (None, default) => {
                        let filled = default.as_ref().map(|text| self.fill(text)).transpose()?;
                        let is_declared = caller.env.contains_key(name) || stored.is_some();
                        if !is_declared && filled.as_deref().is_none_or(str::is_empty) {
                            self.unset.push(name.clone());
                        }
                        text.push_str(&filled.ok_or_else(|| Error::clone(missing))?);
                    }
                }
            }
        }
        Ok(())
    }
}

/// A path as typed, with `~` for `home`, relative to `folder`.
pub fn resolve(path: &str, home: &Path, folder: &Path) -> PathBuf {
    let path = match after_tilde(path) {
        Some(rest) => home.join(rest.trim_start_matches(is_separator)),
        None => folder.join(path),
    };
    path.components().collect()
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    HostFolder {
        home: PathBuf,
        is_optional: bool,
    },
    Text(Secret),
    File(Secret),
    Secret {
        name: String,
        revision: Option<u64>,
        vault: Arc<Vault>,
    },
    Workspace {
        name_only: bool,
        default: Option<Template>,
    },
    Variable {
        name: String,
        stored: Option<Secret>,
        default: Option<Template>,
        missing: Box<Error>,
    },
}

impl Part {
    fn parse(inside: &str, context: &mut TemplateContext, depth: usize) -> Result<Self> {
        match inside {
            "userHome" => return Ok(Self::path(context.home)),
            "pathSeparator" | "/" => return Ok(Self::Text(MAIN_SEPARATOR_STR.into())),
            "$" => return Ok(Self::Text("$".into())),
            _ => {}
        }
        if let "hostFolder" | "hostFolder:-" = inside {
            let is_optional = inside.ends_with(":-");
            return Ok(Self::HostFolder { home: context.home.to_owned(), is_optional });
        }
        if let Some(path) = inside.strip_prefix("file:") {
            let file = context.read(path, Format::Text)?;
            let content = file.as_ref().and_then(|file| file.value.as_str());
            return Ok(Self::File(content.unwrap_or_default().into()));
        }
        if let Some(name) = inside.strip_prefix("secret:").map(str::trim) {
            vault::check_name(name)?;
            let revision = context.vault.mention(name);
            let vault = Arc::clone(context.vault);
            return Ok(Self::Secret { name: name.to_owned(), revision, vault });
        }
        if let Some(id) = inside.strip_prefix("input:") {
            let id_in_name = id.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_");
            let what = format!("the input {id:?} has no value");
            return Ok(Self::variable(format!("SWB_INPUT_{id_in_name}"), None, what, context));
        }
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let is_workspace = WORKSPACE_VARIABLES.contains(&name);
        let name = name.strip_prefix("env:").unwrap_or(name).trim();
        if !is_variable_name(name) {
            return Err(not_a_variable(match name.split_once(':') {
                Some(("command" | "config", _)) => "only VS Code can fill in this `${...}`",
                _ => "a `${...}` does not hold a variable's name",
            }));
        }
        let default =
            default.map(|text| Template::parse_nested(text, context, depth + 1)).transpose()?;
        if is_workspace {
            let name_only = name == "workspaceFolderBasename";
            return Ok(match context.project {
                Some(project) => Self::Text(workspace_text(project, name_only).into()),
                None => Self::Workspace { name_only, default },
            });
        }
        let what = format!("the variable {name} is not set");
        Ok(Self::variable(name.to_owned(), default, what, context))
    }

    fn variable(
        name: String,
        default: Option<Template>,
        what: String,
        context: &TemplateContext,
    ) -> Self {
        let stored = context.dotenv.as_ref().and_then(|file| file.value[&name].as_str());
        let hint = format!("Export {name}, or add {name}=... to {}", context.env_file.display());
        let missing = Box::new(invalid(what).hint(hint));
        Self::Variable { stored: stored.map(Secret::from), name, default, missing }
    }

    fn path(path: &Path) -> Self {
        Self::Text(path.to_string_lossy().into())
    }
}

fn after_tilde(text: &str) -> Option<&str> {
    text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(is_separator))
}

fn workspace_text(workspace: &Path, name_only: bool) -> String {
    let name = workspace.file_name().filter(|_| name_only);
    name.unwrap_or(workspace.as_os_str()).to_string_lossy().into_owned()
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    })
}

fn no_workspace() -> Error {
    invalid("${workspaceFolder} is needed, and this client named no project folder").hint(
        "Open a project in the editor, or write ${workspaceFolder:-FOLDER} to give a default. \
         A script sends `cwd` with `initialize`.",
    )
}

fn not_a_variable(what: &str) -> Error {
    invalid(what).hint("Write ${NAME} or ${NAME:-default} for a variable, and $${ for a plain ${.")
}
