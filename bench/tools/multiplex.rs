//! The least that sharing a server could cost: give each request an id of its own, and send the
//! requests that are ready together in one write.
//!
//! Usage: `multiplex SOCKET COMMAND...`. Ids are found by name and not by parsing, notifications are
//! dropped and writes block, which will do for the benchmark's own small messages only.

use std::collections::HashMap;
use std::ffi::{c_int, c_short, c_ulong};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};

const POLLIN: c_short = 1;

fn main() -> io::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [socket, program, arguments @ ..] = &words[..] else {
        return Err(io::Error::other("usage: multiplex SOCKET COMMAND..."));
    };
    let mut server = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut requests = server.stdin.take().expect("stdin is piped");
    let mut replies = Lines::new(server.stdout.take().expect("stdout is piped"));
    let listener = UnixListener::bind(socket)?;

    let mut clients: HashMap<RawFd, Lines<UnixStream>> = HashMap::new();
    // Who asked, and under which id, by the id that the server was given.
    let mut askers: HashMap<u64, (RawFd, u64)> = HashMap::new();
    let mut last_id = 0;
    let mut gathered = Vec::new();
    let mut reply = Vec::new();
    loop {
        let own = [listener.as_raw_fd(), replies.source.as_raw_fd()];
        for ready in readable(own.into_iter().chain(clients.keys().copied()))? {
            if ready == listener.as_raw_fd() {
                let client = listener.accept()?.0;
                clients.insert(client.as_raw_fd(), Lines::new(client));
            } else if let Some(client) = clients.get_mut(&ready) {
                let forwarded = client.read(|before, id, after| {
                    last_id += 1;
                    askers.insert(last_id, (ready, id));
                    write!(gathered, "{before}{last_id}{after}")
                });
                if forwarded.is_err() {
                    clients.remove(&ready);
                }
            } else {
                replies.read(|before, id, after| {
                    let Some((asker, id)) = askers.remove(&id) else { return Ok(()) };
                    reply.clear();
                    write!(reply, "{before}{id}{after}")?;
                    clients.get_mut(&asker).map_or(Ok(()), |asker| asker.source.write_all(&reply))
                })?;
            }
        }
        requests.write_all(&gathered)?;
        gathered.clear();
    }
}

struct Lines<R> {
    source: R,
    buffer: Vec<u8>,
    filled: usize,
}

impl<R: Read> Lines<R> {
    fn new(source: R) -> Self {
        Self { source, buffer: vec![0; 64 * 1024], filled: 0 }
    }

    /// Reads once, and shows `visit` each whole line that has an id, cut around that id.
    fn read(&mut self, mut visit: impl FnMut(&str, u64, &str) -> io::Result<()>) -> io::Result<()> {
        match self.source.read(&mut self.buffer[self.filled..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => self.filled += count,
        }
        let read = &self.buffer[..self.filled];
        let whole = read.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        for line in str::from_utf8(&read[..whole]).map_err(io::Error::other)?.split_inclusive('\n')
        {
            let Some(key) = line.find("\"id\":") else { continue };
            let (before, rest) = line.split_at(key + "\"id\":".len());
            let rest = rest.trim_start();
            let (id, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            visit(before, id.parse().map_err(io::Error::other)?, after)?;
        }
        self.buffer.copy_within(whole..self.filled, 0);
        self.filled -= whole;
        Ok(())
    }
}

/// Waits until some of `descriptors` can be read, and returns those.
#[allow(unsafe_code, reason = "the tools are built without any crate, and std has no poll")]
fn readable(descriptors: impl Iterator<Item = RawFd>) -> io::Result<Vec<RawFd>> {
    #[repr(C)]
    struct PollFd {
        fd: c_int,
        events: c_short,
        revents: c_short,
    }
    unsafe extern "C" {
        fn poll(fds: *mut PollFd, count: c_ulong, timeout: c_int) -> c_int;
    }

    let mut watched: Vec<_> =
        descriptors.map(|fd| PollFd { fd, events: POLLIN, revents: 0 }).collect();
    // SAFETY: the pointer and the count describe `watched`, which outlives the call.
    if unsafe { poll(watched.as_mut_ptr(), watched.len() as c_ulong, -1) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(watched.iter().filter(|it| it.revents != 0).map(|it| it.fd).collect())
}
