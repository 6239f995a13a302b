//! Runs programs under a deadline. A failed expectation shows the command and all that it printed.

use std::ffi::OsStr;
use std::fmt;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::process::{self, Signal};
use super::{DEADLINE, Value, assert_mentions, poll};

/// A command that has not started. Its stdin is empty unless the test says otherwise.
pub struct Cli(Command);

/// A started command, which is killed if it is dropped.
pub struct Running {
    command: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

pub struct Output {
    command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Cli {
    /// Runs `program` with no variables.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command)
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// Keeps stdin open for [`Running::write`].
    pub fn piped(mut self) -> Self {
        self.0.stdin(Stdio::piped());
        self
    }

    pub fn spawn(mut self) -> Running {
        let words = [self.0.get_program()].into_iter().chain(self.0.get_args());
        let command = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let mut child = self.0.spawn().unwrap_or_else(|error| panic!("{command}: {error}"));
        let stdout = Capture::start(child.stdout.take().unwrap());
        let stderr = Capture::start(child.stderr.take().unwrap());
        Running { command, child, stdout, stderr }
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().finish()
    }

    #[track_caller]
    pub fn feed(self, input: &str) -> Output {
        let mut running = self.piped().spawn();
        running.write(input);
        running.end_input()
    }
}

impl Running {
    pub fn write(&mut self, input: &str) {
        self.child.stdin.as_mut().expect("stdin is not piped").write_all(input.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn end_input(mut self) -> Output {
        self.child.stdin.take();
        self.finish()
    }

    pub fn signal(&self, signal: Signal) {
        process::signal(self.child.id(), signal);
    }

    /// Waits for `text` on either stream, and returns what follows it.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let rest = |stream: &Capture| Some(stream.text().split_once(text)?.1.to_owned());
        let found = poll(DEADLINE, || rest(&self.stdout).or_else(|| rest(&self.stderr)));
        let Some(rest) = found else { panic!("no {text:?} from {}", self.output(None)) };
        rest
    }

    /// Waits for the exit and for both streams to close, which a daemon that kept them would block.
    #[track_caller]
    pub fn finish(self) -> Output {
        self.try_finish().unwrap_or_else(|output| panic!("never finished: {output}"))
    }

    pub(super) fn try_finish(mut self) -> Result<Output, Output> {
        let status = poll(DEADLINE, || {
            let closed = self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
            self.child.try_wait().unwrap().filter(|_| closed)
        });
        status.map(|status| self.output(status.code())).ok_or_else(|| self.output(None))
    }

    fn output(&self, code: Option<i32>) -> Output {
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        Output { command: self.command.clone(), code, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Output {
    /// Expects success, and returns stdout without its last line break.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.code, Some(0), "{self}");
        self.stdout.strip_suffix('\n').unwrap_or(&self.stdout).to_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(value) = serde_json::from_str(&self.ok()) else { panic!("not JSON: {self}") };
        value
    }

    /// Expects this exit code, and each of `parts` on stderr.
    #[track_caller]
    pub fn fails(&self, code: i32, parts: &[&str]) {
        assert_eq!(self.code, Some(code), "{self}");
        assert_mentions(&self.stderr, parts);
    }

    /// Both streams, for when either may carry a message.
    pub fn both(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        write!(f, "{command:.500}\nexit: {code:?}\nstdout: {stdout:.4000}\nstderr: {stderr:.4000}")
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut chunk = [0; 16 * 1024];
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}
