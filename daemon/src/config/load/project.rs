//! One workspace's layer: the project's own file, what the user keeps for the project, and the
//! rules that editors have there.

use std::path::Path;
use std::sync::Arc;

use swb_protocol::{Json, Problem, Severity, TrustEntry};

use super::{Loader, declarations};
use crate::config::files::disk::read_text;
use crate::config::files::document::{Document, Format};
use crate::config::files::outline::{self, Declaration, TOP_LEVEL_KEYS};
use crate::config::files::table::Table;
use crate::config::policy::trust::{self, TrustStore};
use crate::config::projects::{self, Kept, ProjectFolders};
use crate::config::servers::adjustment;
use crate::config::servers::imports::Subject;
use crate::config::servers::restriction::{Followed, FollowedServer, Limit, Restriction};
use crate::config::servers::tool_rules::ToolRules;
use crate::config::{Config, Entry, Layer, PROJECT_FILE, ServerName, invalid, warning};

/// A layer while it is being read.
struct Reading<'a> {
    project: ProjectFolders,
    adjustments: Vec<&'a Kept>,
    trust: TrustStore,
    warns_of_untrusted: bool,
    layer: Layer,
}

impl Config {
    /// Whether any file has something to say of the workspace. It looks at the disk.
    #[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
    pub(in crate::config) fn may_have_layer_for(&self, workspace: &Path, home: &Path) -> bool {
        let project = ProjectFolders::of(workspace, home);
        project.file().exists()
            || self.kept.iter().any(|kept| project.is_covered_by(&kept.project))
            || self.followed.iter().any(|editor| editor.rules.may_bear_on(&project))
    }
}

impl Loader<'_> {
    /// `None` if no file has anything to say of the workspace.
    pub fn project(&mut self, workspace: &Path) -> Option<Layer> {
        self.read_project(workspace, true)
    }

    /// As [`Loader::project`], without a warning for each entry that is not trusted.
    pub fn project_for_review(&mut self, workspace: &Path) -> Option<Layer> {
        self.read_project(workspace, false)
    }

    fn read_project(&mut self, workspace: &Path, warns_of_untrusted: bool) -> Option<Layer> {
        let user = Arc::clone(&self.user);
        let project = ProjectFolders::of(workspace, &self.folders.home);
        let kept = user.kept.iter().filter(|kept| project.is_covered_by(&kept.project));
        let (adjustments, servers): (Vec<_>, Vec<_>) = kept.partition(|it| {
            it.fault.is_none() && adjustment::is_adjustment_for_project(&it.declared.body)
        });
        let mut layer = Layer::default();
        for editor in user.followed.iter() {
            let rules = self.importer().project_rules(&editor.rules, &project, &mut layer.problems);
            layer.restrictions.extend(editor.in_project(&project, &rules));
            let on_file = self.servers_of_project_file(editor, &project, &servers);
            layer
                .restrictions
                .extend(on_file.iter().flat_map(|it| it.in_project(&project, &rules)));
        }
        layer
            .restrictions
            .extend(adjustments.iter().flat_map(|it| restrictions(it, &mut layer.problems)));

        let file = project.file();
        let found = self.sources.read(&file, Format::Servers, &self.limits.for_files());
        let has_file = found.exists || found.document.is_some();
        if !has_file && servers.is_empty() && layer.restrictions.is_empty() {
            return None;
        }
        let trust = self.trust_store(&mut layer.problems);
        let mut reading = Reading { project, adjustments, trust, warns_of_untrusted, layer };
        if has_file {
            // The rules of an editor may have been looked for in this file too.
            reading
                .layer
                .problems
                .retain(|it| found.error.as_ref().is_none_or(|own| own.message != it.message));
            let fault = found.error.clone();
            let document = found.report(&mut reading.layer.problems);
            self.guess_names(&file, document.as_deref(), fault, &mut reading);
            document.inspect(|document| self.read_project_file(document, &mut reading));
        }
        // As in Claude Code, the user's own entry takes the place of the project's.
        for Kept { key, declared, document, fault, .. } in servers {
            if let Some(fault) = fault {
                let mut entry = Entry::unreadable(&declared.name, &document.path, fault.clone());
                entry.project = Some(workspace.to_owned());
                reading.layer.insert(entry);
            } else if let Some(mut entry) =
                self.project_entry(declared, document, true, &mut reading)
            {
                entry.kept_under = Some(key.clone());
                reading.layer.insert(entry);
            }
        }
        Some(reading.layer)
    }

    /// If the editor reads a project's `.mcp.json` too, its rules hold for the servers there.
    fn servers_of_project_file(
        &mut self,
        Followed { rules, .. }: &Followed,
        project: &ProjectFolders,
        replaced: &[&Kept],
    ) -> Option<Followed> {
        let reads_it = rules.editor.project_files.contains(&PROJECT_FILE);
        let root = project.around.as_ref().filter(|_| reads_it)?;
        let file = ProjectFolders::of(root, &self.folders.home).file();
        let document =
            self.sources.read(&file, Format::Servers, &self.limits.for_files()).document?;
        let mut declared = outline::servers(&document).0;
        declared.retain(|it| replaced.iter().all(|kept| kept.declared.name != it.name));
        let follow = |Declaration { name, body, .. }| FollowedServer {
            name: ServerName::from(String::clone(&name)),
            subject: Subject { name, entry: body, is_in_project_file: true },
            project: Some(root.clone()),
            entry_limits: Vec::new(),
        };
        let servers = declared.into_iter().map(follow).collect();
        Some(Followed {
            rules: rules.clone(),
            servers,
            spares_sharing_hosts: false,
            are_shared: false,
        })
    }

    fn trust_store(&mut self, problems: &mut Vec<Problem>) -> TrustStore {
        let path = trust::path(self.places);
        self.sources.track(&path);
        TrustStore::read(&path).unwrap_or_else(|error| {
            self.sources.note_fault(&error);
            problems.push(Problem::new(Severity::Error, None, error));
            TrustStore::default()
        })
    }

    /// Calls for the servers that a broken file seems to have must not go to the user's of the same
    /// names.
    fn guess_names(
        &self,
        file: &Path,
        document: Option<&Document>,
        fault: Option<swb_protocol::Error>,
        reading: &mut Reading,
    ) {
        if document.is_some_and(|it| !outline::servers(it).0.is_empty()) {
            return;
        }
        let fault = fault
            .unwrap_or_else(|| invalid(format!("its entry in {} cannot be read", file.display())));
        let text = read_text(file, self.limits.config_bytes).ok().flatten().unwrap_or_default();
        let approved = reading.trust.approved(&reading.project.workspace);
        let had = approved.keys().filter(|_| document.is_none() || text.trim().is_empty());
        for name in had.map(String::as_str).chain(outline::likely_names(&text)) {
            reading.layer.insert(Entry::unreadable(name, file, fault.clone()));
        }
    }

    fn read_project_file(&mut self, document: &Document, reading: &mut Reading) {
        let root = Table::root(document);
        let reserved =
            TOP_LEVEL_KEYS.iter().filter(|key| !matches!(**key, "mcpServers" | "servers"));
        for key in
            reserved.filter(|key| root.get(key).is_some_and(|v| !outline::is_bare_entry(key, v)))
        {
            let error = root.error(key, format_args!("a project's file cannot set `{key}`"));
            let hint = format!("Move it to {}", self.places.config.display());
            reading.layer.problems.push(warning(None, error.hint(hint)));
        }
        let approved = reading.trust.approved(&reading.project.workspace);
        for declared in declarations(document, &mut reading.layer.problems) {
            let Declaration { name, body, .. } = &declared;
            let trusted = reading.trust.approves(&reading.project, name, body);
            let Some(mut entry) = self.project_entry(&declared, document, trusted, reading) else {
                continue;
            };
            entry.was_approved = approved.contains_key(name);
            if reading.warns_of_untrusted && !trusted && !entry.disabled {
                let why = match entry.was_approved {
                    true => "it has changed since it was trusted",
                    false => "it is not trusted yet",
                };
                let error = declared.table(document).error("", why).hint(trust::HINT);
                reading.layer.problems.push(warning(Some(name), error));
            }
            reading.layer.insert(entry);
            let (file, hash) = (document.path.clone(), trust::hash(name, body));
            reading.layer.for_review.push(TrustEntry {
                name: name.clone(),
                file,
                entry: Json::of(body),
                hash,
                trusted,
                replaces: self.user.user.get(name).is_some(),
            });
        }
    }

    /// An entry that runs in the workspace, with the user's adjustments.
    fn project_entry(
        &mut self,
        declared: &Declaration,
        document: &Document,
        trusted: bool,
        reading: &mut Reading,
    ) -> Option<Entry> {
        let mut declared = declared.clone();
        for own in reading.adjustments.iter().filter(|own| own.declared.name == declared.name) {
            adjustment::apply(&own.declared.body, &mut declared.body);
        }
        let workspace = &reading.project.workspace;
        let timeouts = self.limits.timeouts;
        let mut context = self.context(document, Some(workspace), &mut reading.layer.problems);
        let mut entry = Entry::read(
            &declared.name,
            &declared.table(document),
            trusted,
            timeouts,
            &mut context,
        )?;
        entry.always_allowed = reading.trust.always_allowed(workspace, &declared.name);
        Some(entry)
    }
}

/// What an adjustment rules out, whichever file declares its server.
fn restrictions(
    Kept { declared, document, key, .. }: &Kept,
    problems: &mut Vec<Problem>,
) -> Vec<Restriction> {
    let table = declared.table(document);
    let place = format!("`{}` for {key} in {}", projects::KEY, document.path.display());
    let mut limits = Vec::new();
    match ToolRules::read(&table, Entry::KEYS)
        .and_then(|rules| Ok((rules, table.flag("disabled")?)))
    {
        Ok((rules, disabled)) => {
            limits.extend(
                Some(rules).filter(|it| !it.is_empty()).map(|it| Limit::Tools(Arc::new(it))),
            );
            limits.extend((disabled == Some(true)).then_some(Limit::Off(place)));
        }
        Err(error) => {
            problems.push(Problem::new(Severity::Error, Some(&declared.name), error));
            limits.push(Limit::Off(place));
        }
    }
    let restrict = |limit| Restriction {
        server: declared.name.as_str().into(),
        limit,
        spares_sharing_hosts: false,
    };
    limits.into_iter().map(restrict).collect()
}
