//! Servers from other files, linked by `imports` or copied by `swb import`.
//!
//! Both take the same steps, so a copy means what the link meant.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};
use swb_protocol::{ErrorKind, ImportParams, ImportResult, Imported, Problem, Result, Severity};

use super::dialect::{self, for_each_text, is_nothing};
use super::{command, entry};
use crate::config::files::document::{Document, Format};
use crate::config::files::editors::App;
use crate::config::files::outline::{self, Declared};
use crate::config::files::table::{Table, with_suggestion};
use crate::config::files::template::{escape, resolve};
use crate::config::load::Loader;
use crate::config::{Caller, Entry, Settings, invalid, workspace_of};

impl Settings {
    /// Copies servers into the user's file. Follow it with a reload.
    pub fn import(&self, params: ImportParams, caller: &Caller) -> Result<ImportResult> {
        let mut draft = self.draft()?;
        let mut catalog = Catalog::of(&outline::servers(&draft.document).0, &draft.document);
        let mut result = ImportResult { file: self.places.config.clone(), ..Default::default() };
        let folder = caller.workspace.as_deref().unwrap_or(draft.document.folder()).to_owned();
        self.inspect(|loader| -> Result<()> {
            let problems = &mut result.problems;
            let mut found = Vec::new();
            for source in &params.sources {
                found.extend(read(loader, source, &folder, problems)?);
            }
            for app in App::ALL.iter().filter(|_| params.sources.is_empty()) {
                // Most of them are not installed.
                found.extend(read(loader, app.name(), &folder, problems).unwrap_or_default());
            }
            for server in found {
                let mut name = server.declared.name.clone();
                // One project's server becomes everyone's only when it is asked for from there.
                let elsewhere = server.project.as_ref().filter(|project| {
                    params.sources.is_empty() || caller.workspace != Some(workspace_of(project))
                });
                let mut skipped = server.skipped.clone().or(elsewhere.map(|project| {
                    let project = project.display();
                    format!(
                        "it is for {project} alone; to copy it, run there: swb import claude-code"
                    )
                }));
                match skipped.is_none().then(|| catalog.place(&server)) {
                    None => {}
                    Some(Placement::Same { name, .. }) => {
                        skipped = Some(format!("it is already there as {name:?}"));
                    }
                    Some(Placement::New(free)) => {
                        name = free;
                        problems.extend(server.warnings(&name));
                        let mut context = loader.context(&server.document, None, problems);
                        let table = server.declared.table(&server.document);
                        Entry::read(&name, &table, true, &mut context);
                        draft.set(&name, &server.declared.body);
                    }
                }
                result.servers.push(Imported {
                    name,
                    source: server.document.path.clone(),
                    skipped,
                });
            }
            Ok(())
        })?;
        if !params.dry_run && result.servers.iter().any(|server| server.skipped.is_none()) {
            draft.save()?;
            result.problems.extend(self.loss_of_demo());
        }
        Ok(result)
    }
}

/// A server from another file, in our keys and with its paths made absolute.
pub struct Found {
    pub declared: Declared,
    pub document: Arc<Document>,
    /// Why it cannot be used.
    pub skipped: Option<String>,
    /// The one project that its program keeps it for, if any.
    pub project: Option<PathBuf>,
    /// The program's name or the file's, for telling apart two servers of one name.
    origin: String,
    dropped: Vec<String>,
}

/// The names that are taken, each with what it runs.
pub struct Catalog(IndexMap<String, Value>);

pub enum Placement {
    New(String),
    /// It is already there as `name`, and now also answers to `alias`.
    Same {
        name: String,
        alias: Option<String>,
    },
}

/// The servers of a program or a file. It fails if there is no such thing.
pub fn read(
    loader: &mut Loader,
    source: &str,
    folder: &Path,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Found>> {
    let app = App::named(source);
    let home = &loader.machine.home;
    let files = match app {
        Some(app) => app.files(loader.machine),
        None => vec![resolve(source.trim(), home, folder)],
    };
    let mut found: Vec<Found> = Vec::new();
    let mut is_there = false;
    for file in &files {
        let reading = loader.sources.read(file, Format::Servers, &loader.limits);
        is_there |= reading.exists || reading.document.is_some();
        let Some(document) = reading.report(problems) else { continue };
        let app = app.or_else(|| App::of(&document));
        for declared in dialect::servers(app, &document) {
            if app == Some(App::Opencode) {
                found.retain(|earlier| earlier.declared.name != declared.name);
            }
            found.push(Found::new(app, declared, &document, loader));
        }
        if app == Some(App::ClaudeCode) {
            found.extend(local_servers(&document, loader));
        }
    }
    if is_there {
        return Ok(found);
    }
    let path = files[0].display();
    Err(match app {
        Some(app) => invalid(format!("{} has no config file at {path}", app.name())),
        None => {
            let names = App::ALL.map(App::name);
            let error = ErrorKind::UnknownName
                .error(format!("{source:?} is not a known program, and {path} does not exist"))
                .hint(format!("The programs are: {}", names.join(", ")));
            with_suggestion(error, source, names)
        }
    })
}

impl Found {
    /// What was lost on the way to becoming the entry `name`.
    pub fn warnings(&self, name: &str) -> Vec<Problem> {
        let table = self.declared.table(&self.document);
        let mut errors: Vec<_> = (self.dropped.iter())
            .map(|key| table.error(key, format_args!("{key:?} is not imported")))
            .collect();
        if let Some(project) = &self.project {
            let what =
                format!("it was for {} alone, but a copy serves every folder", project.display());
            errors.push(table.error("", what));
        }
        if name != self.declared.name {
            let what = format!("a different server has that name, so this one is {name:?}");
            errors.push(table.error("", what));
        }
        errors.into_iter().map(|error| Problem::new(Severity::Warning, Some(name), error)).collect()
    }

    fn new(
        app: Option<App>,
        declared: Declared,
        document: &Arc<Document>,
        loader: &Loader,
    ) -> Self {
        let stem = document.path.file_stem().unwrap_or_default().to_string_lossy();
        let mut found = Self {
            declared,
            document: document.clone(),
            skipped: None,
            project: None,
            origin: app.map_or(stem.trim_matches('.'), |app| app.name()).to_owned(),
            dropped: Vec::new(),
        };
        match dialect::translate(app, &found.declared.body) {
            Ok(translation) => {
                found.declared.body = anchor(translation.body, document);
                found.dropped = translation.dropped;
            }
            Err(why) => found.skipped = Some(why.to_owned()),
        }
        if entry::is_own_bridge(&found.declared.table(document), loader.places.config.parent()) {
            found.skipped = Some("it is Switchboard's own bridge".to_owned());
        }
        found
    }
}

impl Catalog {
    pub fn of(own: &[Declared], document: &Document) -> Self {
        let identify = |declared: &Declared| {
            let body = declared.body.as_object().cloned().unwrap_or_default();
            (declared.name.clone(), identity(&anchor(body, document)))
        };
        Self(own.iter().map(identify).collect())
    }

    pub fn place(&mut self, server: &Found) -> Placement {
        let wanted = &server.declared.name;
        let identity = identity(&server.declared.body);
        let same = self.0.iter().find(|(_, known)| **known == identity).map(|(n, _)| n.clone());
        let is_free = !self.0.contains_key(wanted);
        if let Some(name) = same {
            self.0.entry(wanted.clone()).or_insert(identity);
            return Placement::Same { name, alias: is_free.then(|| wanted.clone()) };
        }
        let mut name = wanted.clone();
        let mut attempt = 0;
        while self.0.contains_key(&name) {
            attempt += 1;
            name = match attempt {
                1 => format!("{wanted}-{}", server.origin),
                _ => format!("{wanted}-{}-{attempt}", server.origin),
            };
        }
        self.0.insert(name.clone(), identity);
        Placement::New(name)
    }
}

/// Claude Code's servers for single projects. Each runs in its project's folder.
fn local_servers(document: &Arc<Document>, loader: &Loader) -> Vec<Found> {
    let mut found = Vec::new();
    for project in document.value["projects"].as_object().into_iter().flat_map(Map::keys) {
        for declared in outline::members(document, &["projects", project]) {
            let mut server = Found::new(Some(App::ClaudeCode), declared, document, loader);
            if server.declared.body.get("command").is_some() {
                server.declared.body["cwd"] = escape(project).into();
            }
            found.push(Found { project: Some(project.into()), ..server });
        }
    }
    found
}

/// The entry without the differences of spelling that programs have between them.
pub fn identity(body: &Value) -> Value {
    let mut body = body.as_object().cloned().unwrap_or_default();
    body.retain(|key, value| match key.as_str() {
        "type" | "transport" => *value == "sse",
        "description" => false,
        "includeTools" => true,
        _ => !is_nothing(value),
    });
    let mut body = Value::from(body);
    for_each_text(&mut body, &|text| {
        if !text.contains("$${") {
            *text = text.replace("${env:", "${");
        }
    });
    body
}

/// Makes the entry independent of the file that it is in. Its folder is pinned only if it is
/// needed, or no two editors' entries would ever be the same.
fn anchor(mut body: Map<String, Value>, document: &Document) -> Value {
    let folder = document.folder();
    let base = escape(&folder.to_string_lossy());
    let is_relative = |path: &str| !path.starts_with(['/', '~', '$']);
    for key in ["cwd", "envFile"] {
        if let Some(Value::String(path)) =
            body.get_mut(key).filter(|p| p.as_str().is_some_and(is_relative))
        {
            *path = Path::new(&base)
                .join(&*path)
                .components()
                .collect::<PathBuf>()
                .display()
                .to_string();
        }
    }
    let mut body = Value::Object(body);
    for_each_text(&mut body, &|text| anchor_files(text, &base));
    let table = Table::at(document, Vec::new(), &body);
    if table.get("command").is_some() && table.get("cwd").is_none() && needs_folder(&table, folder)
    {
        body["cwd"] = base.into();
    }
    body
}

fn anchor_files(text: &mut String, base: &str) {
    const OPENING: &str = "${file:";
    let starts: Vec<_> = text.rmatch_indices(OPENING).map(|(start, _)| start).collect();
    for start in starts {
        let path = start + OPENING.len();
        if !text[..start].ends_with('$') && !text[path..].starts_with(['/', '~']) {
            text.insert_str(path, &format!("{base}/"));
        }
    }
}

/// Whether the command seems to use something in `folder`: a path, a module or a project.
fn needs_folder(entry: &Table, folder: &Path) -> bool {
    let words = command::words(entry);
    let env = entry.get("env").and_then(Value::as_object).into_iter().flat_map(Map::values);
    let values = words.iter().flat_map(|word| word.split('=')).chain(env.filter_map(Value::as_str));
    let is_there = |word: &str| {
        let package = word.split('.').next().filter(|package| !package.is_empty());
        let forms = [word, &format!("{word}.py"), package.unwrap_or(word)];
        word.starts_with("./")
            || word.starts_with("../")
            || forms.iter().any(|f| folder.join(f).exists())
    };
    ["package.json", "pyproject.toml", "Cargo.toml"]
        .into_iter()
        .chain(values)
        .any(|word| !word.is_empty() && !word.starts_with('/') && is_there(word))
}
