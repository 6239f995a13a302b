//! The two sides of a confined start: the daemon's, and ours inside the new namespaces.
//!
//! They share three descriptors, and nothing through arguments or variables: this binary, a file that
//! says what to run, and a socket on which the proxy's listener comes out.

#![allow(unsafe_code, clippy::disallowed_methods, reason = "it runs on a worker, or in no daemon")]

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::{env, process};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;
use tokio::net::TcpListener;
use tokio::process::Command;

use super::{Inside, PROXY_ADDRESS};

/// The first argument that makes this binary the inside of a sandbox.
const ENTRY: &str = "--inside-sandbox";

pub struct Handover(UnixStream);

impl Handover {
    /// Completes bubblewrap's command line, so that it ends up running `inside`.
    pub fn prepare(bubblewrap: &mut Command, inside: &Inside) -> io::Result<Self> {
        let mut plan = File::from(memfd_create("swb-sandbox", MemfdFlags::CLOEXEC)?);
        plan.write_all(&serde_json::to_vec(inside)?)?;
        plan.rewind()?;
        let (ours, theirs) = UnixStream::pair()?;
        // By its descriptor, this binary is there even after an upgrade has replaced its file.
        let shared: [OwnedFd; 3] =
            [File::open("/proc/self/exe")?.into(), plan.into(), theirs.into()];
        let numbers = shared.each_ref().map(|it| it.as_raw_fd().to_string());
        bubblewrap.args(["--", &format!("/proc/self/fd/{}", numbers[0]), ENTRY]).args(numbers);
        let pass_on =
            move || shared.iter().try_for_each(|it| Ok(fcntl_setfd(it, FdFlags::empty())?));
        // SAFETY: between fork and exec it makes only system calls.
        unsafe { bubblewrap.pre_exec(pass_on) };
        Ok(Self(ours))
    }

    /// The listener at [`PROXY_ADDRESS`] in the sandbox's own network.
    pub async fn listener(self) -> io::Result<TcpListener> {
        self.0.set_nonblocking(true)?;
        let socket = tokio::net::UnixStream::from_std(self.0)?;
        let receive = || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            recvmsg(
                &socket,
                &mut [IoSliceMut::new(&mut [0])],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )?;
            let Some(RecvAncillaryMessage::ScmRights(mut sent)) = control.drain().next() else {
                return Ok(None);
            };
            Ok(sent.next())
        };
        let received = socket.async_io(Interest::READABLE, receive).await?;
        let listener = std::net::TcpListener::from(received.ok_or(io::ErrorKind::UnexpectedEof)?);
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }
}

/// Becomes the confined server, if that is what this process was started for.
pub fn enter_if_asked() {
    if env::args_os().nth(1).is_some_and(|word| word == ENTRY) {
        let Err(error) = enter();
        eprintln!("swb: cannot run the server in its sandbox: {error}");
        process::exit(126);
    }
}

fn enter() -> io::Result<Infallible> {
    let numbers: Vec<i32> = env::args().skip(2).flat_map(|word| word.parse()).collect();
    let numbers: [i32; 3] = numbers.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    // SAFETY: the daemon passed these on, and nothing else in this process owns them.
    let [binary, plan, daemon] = numbers.map(|number| unsafe { OwnedFd::from_raw_fd(number) });
    let Inside { program, args, cwd, env } =
        serde_json::from_reader(io::BufReader::new(File::from(plan)))?;

    let listener = std::net::TcpListener::bind(PROXY_ADDRESS)?;
    let descriptors = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(&daemon, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    drop((binary, daemon));

    // The server loses any terminal. bubblewrap's own first process stays in the guard's group, and
    // takes every other with it.
    rustix::process::setsid()?;
    Err(process::Command::new(&program).args(args).current_dir(cwd).envs(env).exec())
}
