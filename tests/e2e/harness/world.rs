//! One test's private machine: a home, an `SWB_HOME`, a working folder and a clean environment.
//! Dropping it stops the daemon and fails the test if any process outlives that.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::command::Output;
use super::process::{self, Signal};
use super::{Cli, Client, Fixture, Framing, Value, json, pins, poll, wait_for};

const SWB: &str = env!("CARGO_BIN_EXE_swb");

pub struct World {
    root: PathBuf,
    _folder: TempDir,
}

impl World {
    /// A world with no config file. Its folders are `home`, `swb` (`SWB_HOME`) and `work`.
    pub fn new() -> Self {
        // Not under TMPDIR, which can be too long for a socket's path.
        let folder = tempfile::Builder::new().prefix("swb-").tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["home", "work"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        Self { root, _folder: folder }
    }

    /// A world whose one server is a fixture named `fx`.
    pub fn with_fixture() -> (Self, Fixture) {
        Self::with_custom_fixture(|fixture| fixture)
    }

    pub fn with_custom_fixture(change: impl FnOnce(Fixture) -> Fixture) -> (Self, Fixture) {
        let world = Self::new();
        let fixture = change(world.fixture("fx"));
        world.servers(json!({"fx": fixture.entry()}));
        (world, fixture)
    }

    /// A fixture server that logs under this name and answers `tag` with it.
    pub fn fixture(&self, name: &str) -> Fixture {
        Fixture::new(self.path(&format!("{name}.log"))).flags(["--tag", name])
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// Saves a file in one step, by renaming, and makes its folder.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let draft = self.path(&format!("draft-{:?}", std::thread::current().id()));
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn config(&self, config: Value) {
        self.write("swb/config.json", format!("{config:#}"));
    }

    pub fn servers(&self, servers: Value) {
        self.config(json!({"mcpServers": servers}));
    }

    /// Any program, in this world's environment and working folder.
    pub fn command(&self, program: impl AsRef<Path>) -> Cli {
        let command = Cli::new(program.as_ref()).cwd(self.path("work"));
        self.environment().into_iter().fold(command, |cli, (name, value)| cli.env(name, value))
    }

    pub fn swb(&self, args: &[&str]) -> Cli {
        self.command(SWB).args(args)
    }

    /// `swb` on a pseudo-terminal, whose screen is stdout and whose keyboard is stdin.
    pub fn terminal(&self, args: &[&str]) -> Cli {
        let script =
            "import os,pty,sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        self.command(&*pins::PYTHON)
            .args(["-Sc", script, SWB])
            .args(args)
            .env("TERM", "xterm")
            .piped()
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.swb(args).run()
    }

    /// What `swb call TOOL` prints. It must succeed.
    #[track_caller]
    pub fn call(&self, tool: &str) -> String {
        self.run(&["call", tool]).ok()
    }

    /// A client that has said `initialize` from the working folder. Starts the daemon if need be.
    pub fn client(&self) -> Client {
        self.client_in("work")
    }

    pub fn client_in(&self, folder: &str) -> Client {
        let mut client = self.connect(Framing::Lines);
        client.request("initialize", json!({"cwd": self.path(folder)}));
        client
    }

    /// A connection on which nothing has been said. Starts the daemon if need be.
    pub fn connect(&self, framing: Framing) -> Client {
        Client::connect(&self.socket(), framing).unwrap_or_else(|_| {
            self.run(&["daemon", "start"]).ok();
            Client::connect(&self.socket(), framing).unwrap()
        })
    }

    pub fn socket(&self) -> PathBuf {
        self.path("swb/swb.sock")
    }

    pub fn status(&self) -> Value {
        self.client().request("daemon/status", json!({}))
    }

    pub fn daemon_pid(&self) -> u32 {
        self.status()["daemon"]["pid"].as_u64().unwrap() as u32
    }

    /// The server's first row in the status, or null.
    pub fn server(&self, name: &str) -> Value {
        let status = self.status();
        let row = status["servers"].as_array().unwrap().iter().find(|row| row["name"] == name);
        row.cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_state(&self, name: &str, state: &str) -> Value {
        let what = format!("{name} to be {state}");
        wait_for(&what, || Some(self.server(name)).filter(|row| row["state"] == state))
    }

    /// Waits for the status to report a problem that mentions `text`.
    #[track_caller]
    pub fn wait_for_problem(&self, text: &str) -> String {
        let problems = || Some(self.status()["problems"].to_string());
        wait_for(&format!("a problem with {text:?}"), || problems().filter(|p| p.contains(text)))
    }

    /// Runs git in the working folder, with an author for commits.
    pub fn git(&self, args: &[&str]) {
        let author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
        self.command("git").args(author).args(args).run().ok();
    }

    /// Every live process that descends from a command run in this world.
    pub fn processes(&self) -> Vec<u32> {
        process::marked(&format!("{}/", self.root.display()))
    }

    pub fn environment(&self) -> [(&'static str, PathBuf); 5] {
        [
            ("HOME", self.path("home")),
            ("SWB_HOME", self.path("swb")),
            ("TMPDIR", self.path("home")),
            ("PATH", format!("{}:/usr/bin:/bin", self.path("home/bin").display()).into()),
            ("LANG", "C.UTF-8".into()),
        ]
    }

    fn print_logs(&self) {
        for entry in fs::read_dir(self.path("swb/logs")).into_iter().flatten().flatten() {
            let log = fs::read_to_string(entry.path()).unwrap_or_default();
            eprintln!("--- the end of {}", entry.path().display());
            let lines: Vec<_> = log.lines().collect();
            lines[lines.len().saturating_sub(15)..]
                .iter()
                .for_each(|line| eprintln!("{line:.300}"));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // A guard's environment may be empty, so the daemon's children are noted first.
        let children: Vec<u32> = self.processes().into_iter().flat_map(process::children).collect();
        let stop = self.swb(&["daemon", "stop"]).spawn().try_finish();
        let left = || {
            let mut left = self.processes();
            left.extend(children.iter().filter(|pid| process::is_alive(**pid)));
            left
        };
        let panicking = std::thread::panicking();
        poll(Duration::from_secs(if panicking { 1 } else { 30 }), || {
            left().is_empty().then_some(())
        });
        let strays: Vec<_> = left().into_iter().map(process::command_line).collect();
        left().into_iter().for_each(|pid| process::signal(pid, Signal::KILL));
        if panicking {
            return self.print_logs();
        }
        stop.unwrap_or_else(|output| panic!("never finished: {output}")).ok();
        assert!(strays.is_empty(), "processes outlived the daemon: {strays:#?}");
    }
}
