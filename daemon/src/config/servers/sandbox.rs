//! An entry's `sandbox`: what its server may see and reach. Any fault in it spoils the entry, since
//! a key that is ignored could leave the server free.

use std::path::{Path, PathBuf};

use serde_json::Value;
use swb_protocol::{Result, suggest};

use crate::config::files::table::Table;
use crate::config::files::template::{Expansion, Template, TemplateContext};
use crate::config::policy::approvals::reject_misspelling;
use crate::config::{Caller, invalid};

const KEY: &str = "sandbox";
/// VS Code's switch. Releases that have no sandbox refuse an entry that has it.
pub const ENABLED: &str = "sandboxEnabled";
const PATH_LISTS: [&str; 4] = ["allowRead", "allowWrite", "denyRead", "denyWrite"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sandbox {
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    pub deny_read: Vec<PathBuf>,
    pub deny_write: Vec<PathBuf>,
    pub domains: Vec<String>,
    /// The folder of the file that declares it.
    pub declared_in: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SandboxTemplate {
    /// In the order of [`PATH_LISTS`].
    paths: Vec<Vec<Template>>,
    domains: Vec<String>,
    folder: PathBuf,
    /// The home folder, as written and as it really is.
    homes: Vec<PathBuf>,
}

/// Whether the entry seems to ask for a sandbox, however it is spelt.
pub fn is_wanted(entry: &Table) -> bool {
    let asks = |(key, value): (&String, &Value)| {
        suggest(key, [KEY, ENABLED]).is_some() && !value.is_null() && *value != false
    };
    entry.map.iter().any(asks)
}

impl SandboxTemplate {
    pub fn read(entry: &Table, context: &mut TemplateContext) -> Result<Option<Self>> {
        reject_misspelling(entry, KEY, &[KEY, ENABLED])?;
        reject_misspelling(entry, ENABLED, &[KEY, ENABLED])?;
        let policy = match (entry.flag(KEY), entry.flag(ENABLED)?) {
            (Ok(None | Some(false)), None | Some(false)) => return Ok(None),
            (Ok(_), _) => Table::at(entry.document, Vec::new(), &Value::Null),
            (Err(_), _) => entry.table(KEY)?,
        };
        let files = policy.table("filesystem")?;
        let network = policy.table("network")?;
        for (table, keys) in [
            (&policy, &["filesystem", "network"][..]),
            (&files, &PATH_LISTS),
            (&network, &["allowedDomains"]),
        ] {
            if let Some(unknown) = table.unknown_key_errors(|_| false, keys, "in `sandbox`").pop() {
                return Err(unknown);
            }
        }
        let mut read_paths = |key: &&str| -> Result<Vec<Template>> {
            let paths = files.list(key)?.unwrap_or_default();
            if let Some(pattern) =
                paths.iter().find(|path| path.contains('*') || path.trim().is_empty())
            {
                return Err(files.error(
                    key,
                    format_args!("`{key}` takes files and folders, and {pattern:?} is neither"),
                ));
            }
            paths.iter().map(|path| Template::parse_path(path, context)).collect()
        };
        let paths = PATH_LISTS.iter().map(&mut read_paths).collect::<Result<_>>()?;
        let domains = network.list("allowedDomains")?.unwrap_or_default();
        if let Some(url) = domains.iter().find(|domain| domain.contains(['/', ' ', '@'])) {
            return Err(network.error(
                "allowedDomains",
                format_args!("{url:?} must be a host, as in \"api.example.com\""),
            ));
        }
        #[allow(clippy::disallowed_methods, reason = "entries are read on a worker")]
        let homes = dunce::canonicalize(context.home)
            .into_iter()
            .chain([context.home.to_owned()])
            .collect();
        Ok(Some(Self { paths, domains, folder: context.folder.clone(), homes }))
    }

    pub fn uses_workspace(&self) -> bool {
        self.paths.iter().flatten().any(Template::uses_workspace)
    }

    pub fn fill(&self, expansion: &mut Expansion) -> Result<Sandbox> {
        let is_in_a_project = self.has_workspace(expansion.caller);
        let homeless = Caller { workspace: None, ..expansion.caller.clone() };
        let mut fill = |path: &Template| {
            if is_in_a_project || !(path.uses_workspace() || path.uses_host_folder()) {
                return expansion.fill(path);
            }
            expansion.varies = true;
            let default = Expansion::new(&homeless).fill(path).ok();
            default.filter(|_| !path.uses_host_folder()).ok_or_else(|| {
                invalid("its sandbox needs a project, and the home folder, its hidden folders and / never count as one")
                    .hint("Use it from a project's folder, or name the folders that it may have.")
            })
        };
        let mut list = |at: usize| -> Result<Vec<PathBuf>> {
            self.paths[at].iter().map(|path| Ok(self.folder.join(fill(path)?))).collect()
        };
        Ok(Sandbox {
            allow_read: list(0)?,
            allow_write: list(1)?,
            deny_read: list(2)?,
            deny_write: list(3)?,
            domains: self.domains.iter().map(|domain| domain.to_lowercase()).collect(),
            declared_in: self.folder.clone(),
        })
    }

    /// Whether the caller has a workspace, and one that neither holds the home folder nor is among
    /// its settings.
    fn has_workspace(&self, caller: &Caller) -> bool {
        let mut homes = self.homes.iter().map(PathBuf::as_path).chain(caller.home());
        let Some(folder) = &caller.workspace else { return false };
        let is_among_settings = |home: &Path| {
            let inner = folder.strip_prefix(home).unwrap_or(Path::new("")).to_string_lossy();
            // Agents keep their worktrees there.
            inner.starts_with('.') && !inner.contains("worktree")
        };
        !homes.any(|home| home.starts_with(folder) || is_among_settings(home))
    }
}
