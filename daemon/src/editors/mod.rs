//! What we know of each editor and agent: its files, its variables, its rules and the folder that
//! it runs servers in. `import`, `imports` and `install` all read an editor through this.
//!
//! Each program has one file, which says how it differs from [`Editor::USUAL`]. Nothing here reads
//! a file or knows our own config.

mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod folders;
mod gemini;
mod mcporter;
mod opencode;
mod qwen;
mod rewrite;
pub mod rules;
pub mod variables;
mod vscode;
mod windsurf;
mod zed;

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::claude_code::CLAUDE_CODE;
pub use self::folders::UserFolders;
use self::rewrite::{Rewrite, Timeout};
pub use self::rewrite::{Translation, fold, for_each_text, is_empty_value};
use self::rules::Rule;
use self::variables::Syntax;
pub use self::vscode::VSCODE;

pub static ALL: [&Editor; 13] = [
    &claude_desktop::CLAUDE_DESKTOP,
    &CLAUDE_CODE,
    &cursor::CURSOR,
    &VSCODE,
    &windsurf::WINDSURF,
    &zed::ZED,
    &codex::CODEX,
    &gemini::GEMINI,
    &cline::CLINE,
    &opencode::OPENCODE,
    &qwen::QWEN,
    &copilot::COPILOT,
    &mcporter::MCPORTER,
];

/// The tool that an editor's hook calls to say which of its agents is about to make a call. Editors'
/// settings have this name, so it must not change.
pub const REPORT_TOOL: &str = "switchboard-report-call";

pub struct Editor {
    pub name: &'static str,
    /// The user-level files of servers that it may have. The first is the usual one.
    files: fn(&UserFolders) -> Vec<PathBuf>,
    /// Whether a file is its own, by the name of the file's folder and of the file.
    owns: fn(&str, &str) -> bool,
    /// Whether a file is its own, by something in it that no other program writes.
    recognises: fn(&Value) -> bool,
    /// Another build of the program, if that reads this one of its files by other rules.
    build_for: fn(&Path) -> Option<&'static Editor>,
    /// Whether it merges its files key by key, so that the last has the final word.
    pub merges_files: bool,
    /// Whether `swb install` may write to this one of its files.
    pub is_for_install: fn(&Path) -> bool,
    /// Its files of servers within a project.
    pub project_files: &'static [&'static str],
    /// Whether its user-level file has servers and rules for single projects, under `projects`.
    pub has_project_records: bool,
    /// The objects that hold servers by name. A new entry goes in the first, or in a later one
    /// that the file has.
    pub containers: &'static [&'static [&'static str]],

    pub folder: WorkingFolder,
    /// Whether a server gets all of its variables. Otherwise it gets a few, as ours do.
    pub passes_all_variables: bool,
    pub withholding: Option<Withholding>,
    syntax: Syntax,
    /// Puts what is particular to its entries under the usual keys. The error is why an entry
    /// cannot be carried over.
    rewrite: fn(&mut Rewrite) -> Result<(), String>,
    timeouts: &'static [Timeout],
    /// The redirect address of a client that was registered for it, given any `callbackPort`.
    redirect: fn(Option<u64>) -> Option<String>,

    pub settings: SettingsFiles,
    pub rules: &'static [Rule],
    pub trust: Option<TrustRecord>,
    /// Whether these settings approve the server of this name in a project's file.
    pub approves: fn(&Value, &str) -> bool,
    /// The keys that `approves` reads.
    approval_keys: &'static [&'static str],
    /// How it can tell us which agent makes each call, or why it cannot.
    pub reporting: Result<Reporting, &'static str>,

    /// Makes an entry run a command line.
    pub write_command: fn(&mut Value, &[String]),
    /// The key of an entry's variables.
    pub env_key: &'static str,
    /// Makes an entry pass a variable on to its program, if it would not do so anyway.
    pub forward: fn(&mut Value, &Forwarded),
}

/// Where a program runs a server of its user-level file, if the entry does not say.
#[derive(Clone, Copy, PartialEq)]
pub enum WorkingFolder {
    /// Wherever the program itself was started.
    Project,
    Home,
    BesideFile,
    /// It promises no folder.
    Unspecified,
}

/// Where a program keeps rules about its servers. A path may be a folder of such files.
pub struct SettingsFiles {
    /// The folder of its `user` settings, given its usual file and the home folder.
    pub folder: fn(&Path, &Path) -> PathBuf,
    pub user: &'static [&'static str],
    /// An administrator's, by their absolute paths on each system.
    pub managed: &'static [&'static str],
    pub project: &'static [&'static str],
    /// Folders of agents' descriptions, which may name tools: the user's, then a project's.
    pub agents: [&'static [&'static str]; 2],
}

/// Where a program records the folders whose code the user trusts.
pub struct TrustRecord {
    /// A file beside its usual one.
    pub file: &'static str,
    pub folders: fn(&Value) -> Vec<&str>,
}

/// The hooks by which a program reports on each call before it makes it.
pub struct Reporting {
    /// Their file, within the folder of its user-level settings.
    pub file: &'static str,
    /// The keys that lead to their list.
    pub list: [&'static str; 2],
    /// The item of that list for the calls to one server.
    pub hook: fn(&str) -> Value,
    /// The settings that, if true, keep the user's hooks from running.
    pub off_switches: &'static [&'static str],
}

/// How a program keeps variables from the servers that it starts, our bridge included.
pub struct Withholding {
    /// The name that it gives in `clientInfo`.
    pub client_name: &'static str,
    pub withholds: fn(&str) -> bool,
    /// The edit of an entry that lets a variable through, in words.
    pub remedy: fn(&str) -> String,
}

/// A variable that a shared server needs from its editor.
pub struct Forwarded<'a> {
    pub name: &'a str,
    /// Whether the shell that installs has it.
    pub is_set: bool,
    /// Whether our `.env` has it.
    pub is_stored: bool,
}

impl Editor {
    /// What most programs do.
    const USUAL: Self = Self {
        name: "",
        files: |_| Vec::new(),
        owns: |_, _| false,
        recognises: |_| false,
        build_for: |_| None,
        merges_files: false,
        is_for_install: |_| true,
        project_files: &[],
        has_project_records: false,
        containers: &[&["mcpServers"]],
        folder: WorkingFolder::Project,
        passes_all_variables: true,
        withholding: None,
        syntax: |_, _| None,
        rewrite: |_| Ok(()),
        timeouts: &[],
        redirect: |_| None,
        settings: SettingsFiles::NONE,
        rules: &[],
        trust: None,
        approves: |_, _| false,
        approval_keys: &[],
        reporting: Err("it has no hook that names the agent behind a call"),
        write_command: write_plain_command,
        env_key: "env",
        forward: |_, _| {},
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        let name = Some(name).filter(|name| !name.contains(['/', '.'])).map(fold)?;
        let stems = [Some(&*name), name.strip_suffix("cli"), name.strip_suffix("code")];
        ALL.into_iter().find(|editor| stems.contains(&Some(&fold(editor.name))))
    }

    /// Whose file this is, by its path or its content.
    pub fn of(path: &Path, content: &Value) -> Option<&'static Self> {
        Self::at(path).or_else(|| ALL.into_iter().find(|editor| (editor.recognises)(content)))
    }

    pub fn at(path: &Path) -> Option<&'static Self> {
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_str()?;
        let file = path.file_name()?.to_str()?;
        ALL.into_iter().find(|editor| (editor.owns)(folder, file))
    }

    /// The build of this program that reads `file`.
    pub fn reading(&'static self, file: &Path) -> &'static Self {
        (self.build_for)(file).unwrap_or(self)
    }

    pub fn files(&self, folders: &UserFolders) -> Vec<PathBuf> {
        // With the system's own separators.
        (self.files)(folders).iter().map(|file| file.components().collect()).collect()
    }

    /// The project that `file` belongs to, if it is where this program keeps a project's servers.
    pub fn project_of<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        let own = self.project_files.iter().map(Path::new).filter(|own| file.ends_with(own));
        file.ancestors().nth(own.map(|own| own.components().count()).max()?)
    }

    /// An entry in our keys. The error is why it cannot be carried over.
    pub fn translate(&self, entry: &Value) -> Result<Translation, String> {
        Rewrite::run(self, entry)
    }

    /// The top-level keys of any program's file that bear on its servers.
    pub fn needed_keys() -> impl Iterator<Item = &'static str> {
        ALL.into_iter().flat_map(|editor| {
            let of_rules = editor.rules.iter().filter_map(|rule| rule.path.split('.').next());
            editor
                .containers
                .iter()
                .map(|container| container[0])
                .chain(of_rules)
                .chain(editor.approval_keys.iter().copied())
        })
    }
}

impl SettingsFiles {
    const NONE: Self = Self {
        folder: |file, _| file.with_file_name(""),
        user: &[],
        managed: &[],
        project: &[],
        agents: [&[], &[]],
    };
}

/// Two builds of a program are the same program.
impl PartialEq for Editor {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Editor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

fn write_plain_command(entry: &mut Value, words: &[String]) {
    entry["command"] = words[0].as_str().into();
    entry["args"] = words[1..].into();
}

fn write_typed_command(entry: &mut Value, words: &[String]) {
    entry["type"] = "stdio".into();
    write_plain_command(entry, words);
}

/// Gives an entry's `env` a reference to a variable, unless the entry sets that variable.
fn refer_to(entry: &mut Value, name: &str, reference: String) {
    if !entry["env"].is_object() {
        entry["env"] = serde_json::json!({});
    }
    if entry["env"].get(name).is_none() {
        entry["env"][name] = reference.into();
    }
}

/// The keys of `records` whose values pass the test.
fn keys_where(records: &Value, test: fn(&Value) -> bool) -> Vec<&str> {
    let records = records.as_object().into_iter().flatten();
    records.filter(|(_, record)| test(record)).map(|(key, _)| key.as_str()).collect()
}
