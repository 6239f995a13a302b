//! The config as the rest of the daemon sees it, from real files in a private home.

mod properties;
mod reading;
mod reloading;
mod schema;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{Places, ReloadReport, Result};

use super::*;

use crate::access::Policy;
use crate::access::pins::PinName;

pub struct Home {
    pub root: PathBuf,
    pub settings: Arc<Settings>,
    _folder: tempfile::TempDir,
}

pub const CONFIG: &str = "swb/config.json";

impl Home {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("swb")).unwrap();
        files.iter().for_each(|(path, text)| write(&root.join(path), text));
        let env = Env::from([("HOME".into(), root.display().to_string())]);
        let settings = Settings::open(&Places::within(&root.join("swb")), Arc::new(env));
        Self { root, settings, _folder: folder }
    }

    pub fn of(config: Value) -> Self {
        Self::with(&[(CONFIG, &config.to_string())])
    }

    pub fn write(&self, path: &str, text: &str) {
        write(&self.root.join(path), text);
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn reload(&self) -> ReloadReport {
        self.read_files();
        self.settings.publish(|_, _| None)
    }

    pub fn read_files(&self) {
        let reader = &self.settings.reader;
        reader.read_user(Reread::Always).unwrap();
        reader.read_project(&self.workspace(), Reread::Always);
    }

    pub fn save(&self, path: &str, text: &str) -> ReloadReport {
        self.write(path, text);
        self.reload()
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.join("project")
    }

    pub fn caller(&self, env: &[(&str, &str)]) -> Caller {
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Caller { env: Arc::new(env), workspace: Some(self.workspace()), ..Caller::default() }
    }

    pub fn names(&self) -> Vec<String> {
        let config = self.settings.current();
        config.servers(Some(&self.workspace())).iter().map(|e| e.name.to_string()).collect()
    }

    pub fn entry(&self, name: &str) -> Arc<Entry> {
        self.settings.current().server(name, Some(&self.workspace())).expect(name).clone()
    }

    /// Whether the rules on `server` let a client call `tool`.
    pub fn offers(&self, server: &str, tool: &str) -> bool {
        let (config, entry) = (self.settings.current(), self.entry(server));
        let workspace = self.workspace();
        let standpoint =
            crate::access::Standpoint { workspace: Some(&workspace), ..Default::default() };
        let policy = Policy::new(&config, &self.root, &entry, PinName::of(&entry), standpoint);
        policy.check_server().is_ok() && policy.refusal(tool).is_none()
    }

    pub fn launch(&self, name: &str, env: &[(&str, &str)]) -> Result<Arc<Launch>> {
        self.entry(name).launch(&self.caller(env))
    }

    /// What would run, or why not, on one line with `@` for the home folder.
    pub fn runs(&self, name: &str, env: &[(&str, &str)]) -> String {
        let pair =
            |name: &String, value: &crate::secret::Secret| format!("{name}={}", value.expose());
        let words: Vec<String> = match self.launch(name, env).as_ref().map(|launch| &launch.target)
        {
            Ok(Target::Program(program)) => {
                let program = program.resolved(&Env::default());
                (program.env.iter().map(|(name, value)| pair(name, value)))
                    .chain([program.command.clone()])
                    .chain(program.args.iter().map(|arg| arg.expose().to_owned()))
                    .collect()
            }
            Ok(Target::Remote(remote)) => (remote.transport.iter().map(|kind| format!("{kind:?}")))
                .chain([remote.url.expose().to_owned()])
                .chain(remote.headers.iter().map(|(name, value)| pair(name, value)))
                .collect(),
            Ok(Target::Demo) => vec!["built in".into()],
            Err(error) => vec![error.to_string()],
        };
        self.shorten(&words.join("|"))
    }

    pub fn cwd(&self, name: &str) -> String {
        let launch = self.launch(name, &[]).unwrap();
        let Target::Program(program) = &launch.target else { panic!("{name} is not a program") };
        let program = program.resolved(&Env::default());
        self.shorten(&program.cwd.to_string_lossy())
    }

    pub fn problems(&self) -> String {
        let problems = self.settings.current().problems(Some(&self.workspace())).into_iter();
        let lines = problems.map(|p| format!("{} {}\n", p.message, p.hint.unwrap_or_default()));
        self.shorten(&lines.collect::<String>())
    }

    pub fn shorten(&self, text: &str) -> String {
        text.replace(&*self.root.to_string_lossy(), "@")
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn sample(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/configs");
    fs::read_to_string(folder.join(name)).unwrap()
}

/// A file with one server, `a`.
pub fn running(command: &str) -> String {
    json!({"mcpServers": {"a": {"command": command}}}).to_string()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
