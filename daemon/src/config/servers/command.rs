//! The part of a launch template that runs a program: its command line, variables and working
//! folder.
//!
//! No shell is involved, and a filled-in value is always exactly one word.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::files::credentials;
use swb_protocol::{Result, split_words};

use super::inheritance::Inheritance;
use super::launch::Program;
use super::sandbox::SandboxTemplate;
use crate::config::files::document::Format;
use crate::config::files::path_facts::PathFacts;
use crate::config::files::table::Table;
use crate::config::files::template::{Expansion, Template, TemplateContext};
use crate::os::variable_name;
use crate::secret::Secret;

#[derive(Clone, Debug, PartialEq)]
pub struct ProgramTemplate {
    command: Template,
    /// `command` as a shell would split it. It is split before variables are filled in, so that
    /// a variable's value stays one word.
    split: Option<(Template, Vec<Template>)>,
    args: Vec<Template>,
    env: BTreeMap<String, Template>,
    inheritance: Inheritance,
    cwd: Template,
    folder: PathBuf,
    runs_in_workspace: bool,
    pub(super) sandbox: Option<SandboxTemplate>,
}

impl ProgramTemplate {
    pub fn read(table: &Table, context: &mut TemplateContext) -> Result<Self> {
        let written = table.text("command").map_err(|error| {
            error.hint("Give the program as `command` and the other words as `args`.")
        })?;
        let written = written.as_deref().unwrap_or_default().trim();
        if written.is_empty() {
            return Err(table.error("command", "`command` is empty"));
        }
        let words = words(table);
        let mut parse_all = |words: &[String]| -> Result<Vec<Template>> {
            words.iter().map(|word| Template::parse_path(word, context)).collect()
        };
        let args = match table.get("args").and_then(|args| args.as_str()) {
            Some(line) => split_words(line)
                .ok_or_else(|| table.error("args", "a quote in `args` is never closed"))?,
            None => table.list("args")?.unwrap_or_default(),
        };
        let args = parse_all(&args).map_err(|error| table.place("args", error))?;
        let split = split_words(written)
            .filter(|words| *words != [written])
            .and_then(|words| parse_all(&words).ok())
            .and_then(|words| words.split_first().map(|(one, rest)| (one.clone(), rest.to_vec())));
        let command = Template::parse_path(written, context)
            .map_err(|error| table.place("command", error))?;
        let cwd = Template::read_path(table, "cwd", context)?;
        let runs_in_workspace = cwd.is_none()
            && context.project.is_none()
            && table.choice("scope", &[("workspace", ())]).is_ok_and(|scope| scope.is_some())
            && !words.iter().any(|word| is_file_in(&context.folder, word));
        Ok(Self {
            command,
            split,
            args,
            env: read_env(table, context)?,
            inheritance: Inheritance::read(table)?,
            cwd: cwd.unwrap_or_default(),
            folder: context.folder.clone(),
            runs_in_workspace,
            sandbox: SandboxTemplate::read(table, context)?,
        })
    }

    pub fn uses_workspace(&self) -> bool {
        let mut all =
            [&self.command, &self.cwd].into_iter().chain(&self.args).chain(self.env.values());
        all.any(Template::uses_workspace)
            || self.sandbox.iter().any(SandboxTemplate::uses_workspace)
    }

    pub fn takes_callers_folder(&self) -> bool {
        self.cwd.uses_host_folder()
    }

    pub fn can_do_without_folder(&self) -> bool {
        self.cwd.host_folder_is_optional()
    }

    pub fn program(&self, expansion: &mut Expansion) -> Result<Program> {
        expansion.varies |= self.runs_in_workspace;
        let cwd: PathBuf = match &expansion.caller.workspace {
            Some(workspace) if self.runs_in_workspace => workspace.clone(),
            _ => self.folder.join(expansion.fill(&self.cwd)?).components().collect(),
        };
        let whole = expansion.fill(&self.command)?;
        let (command, leading, unsplit) = match &self.split {
            Some((first, rest)) => {
                (expansion.fill(first)?, &rest[..], Some((whole.into(), rest.len())))
            }
            None => (whole, &[][..], None),
        };
        let args =
            leading.iter().chain(&self.args).map(|arg| expansion.fill(arg).map(Secret::from));
        let args: Vec<Secret> = args.collect::<Result<_>>()?;
        let words = || args.iter().map(Secret::expose);
        for (previous, word) in [""].into_iter().chain(words()).zip(words()) {
            expansion.hide_all(credentials::in_argument(previous, word));
        }
        let mut env = BTreeMap::new();
        for (name, value) in &self.env {
            let value = expansion.fill(value)?;
            expansion.hide_credentials(name, &value);
            env.insert(name.clone(), Secret::from(value));
        }
        let sandbox = self.sandbox.as_ref().map(|sandbox| sandbox.fill(expansion)).transpose()?;
        Ok(Program {
            command,
            unsplit,
            args,
            env,
            inheritance: self.inheritance.clone(),
            cwd,
            takes_callers_folder: self.takes_callers_folder(),
            sandbox,
        })
    }
}

/// The command and its arguments as written, with a one-line command split.
pub fn words(table: &Table) -> Vec<String> {
    let command = table.text("command").ok().flatten().unwrap_or_default();
    let is_whole = || {
        let facts = Path::new(&command).is_absolute().then(|| PathFacts::of(command.as_ref()));
        facts.is_some_and(|facts| facts.is_file || facts.is_program)
    };
    let mut words = match split_words(&command) {
        Some(words) if words == [&*command] || !is_whole() => words,
        _ => vec![command],
    };
    words.extend(table.list("args").ok().flatten().unwrap_or_default());
    words
}

fn is_file_in(folder: &Path, word: &str) -> bool {
    Path::new(word).is_relative() && PathFacts::of(&folder.join(word)).is_file
}

fn read_env(entry: &Table, context: &mut TemplateContext) -> Result<BTreeMap<String, Template>> {
    let mut env = BTreeMap::new();
    if let Some(path) = Template::read_path(entry, "envFile", context)? {
        let path = path.fixed().ok_or_else(|| {
            entry
                .error("envFile", "`envFile` cannot depend on the caller's variables or workspace")
                .hint("Give a plain path, or move the entry to the project's .mcp.json.")
        })?;
        let file = context.read(&path, Format::Dotenv);
        let file = file.map_err(|error| entry.place("envFile", error))?;
        for (name, value) in file.iter().filter_map(|file| file.value.as_object()).flatten() {
            env.insert(
                variable_name(name).into(),
                Template::literal(value.as_str().unwrap_or_default()),
            );
        }
    }
    let table = entry.table("env")?;
    for name in table.map.keys() {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(table.error(name, "this is not a valid name for a variable"));
        }
        let value = Template::read_path(&table, name, context)?;
        env.extend(value.map(|value| (variable_name(name).into(), value)));
    }
    Ok(env)
}
