//! The least that a daemon could do: copy bytes between a Unix socket and a server's stdio.
//!
//! Usage: `relay SOCKET COMMAND...`. It reads no message, so it serves one client at a time.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

fn main() -> io::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [socket, program, arguments @ ..] = &words[..] else {
        return Err(io::Error::other("usage: relay SOCKET COMMAND..."));
    };
    let mut server = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut requests = server.stdin.take().expect("stdin is piped");
    let replies = server.stdout.take().expect("stdout is piped");

    let current = Arc::new(Mutex::new(None::<UnixStream>));
    let listening = current.clone();
    thread::spawn(move || {
        pump(replies, |bytes| {
            if let Some(client) = &mut *listening.lock().expect("no holder panics") {
                // A client that has left is no reason to stop serving the next one.
                let _ = client.write_all(bytes);
            }
            Ok(())
        })
    });
    for client in UnixListener::bind(socket)?.incoming() {
        let client = client?;
        *current.lock().expect("no holder panics") = Some(client.try_clone()?);
        pump(client, |bytes| requests.write_all(bytes))?;
    }
    Ok(())
}

fn pump(mut from: impl Read, mut to: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        to(&buffer[..length])?;
    }
    Ok(())
}
