//! The stdio transport: ties a link's life to a process's.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{FusedFuture, FutureExt};
use serde::de::IgnoredAny;
use swb_protocol::{Framing, WIDE_PIPE, widen_pipe};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::link::{Link, Transport};
use super::recovery::Unfinished;
use crate::blocking;
use crate::process::Process;
use crate::wire::{self, Inbox};

/// A dying server's exit, the end of its output and a failed write come in any order. After the
/// first, the others get this long, so that its last reply and its status are not missed.
const SETTLE: Duration = Duration::from_millis(250);

/// Runs until the process and all its descendants are gone.
pub async fn run(link: Arc<Link>, mut process: Process, stdin: ChildStdin, stdout: ChildStdout) {
    let Transport::Stdio(outbox) = &link.transport else { return };
    // It goes on while the server stops, or a last log line would kill that with SIGPIPE.
    let mut reading = AbortOnDropHandle::new(tokio::spawn(read(Arc::clone(&link), stdout))).fuse();
    let ended = async {
        tokio::select! {
            biased;
            _ = link.closed() => false,
            _ = &mut reading => true,
            _ = process.exited() => true,
        }
    };
    let died = tokio::select! {
        biased;
        died = blocking::rare(ended) => died,
        () = outbox.write_to(stdin) => !link.is_closed(),
    };
    if died {
        let settled = async {
            process.exited_and_drained().await;
            if !reading.is_terminated() {
                let _ = (&mut reading).await;
            }
        };
        let _ = timeout(SETTLE, settled).await;
        link.close(match process.exited().now_or_never() {
            Some(exit) => link.exit.get_or_init(|| exit).to_string(),
            None => "closed its stdio".to_owned(),
        });
    }
    process.stop().await;
}

async fn read(link: Arc<Link>, stdout: ChildStdout) {
    let mut inbox = Inbox::new(stdout, Some(Framing::Lines), wire::message_limit());
    let mut unfinished = Unfinished::default();
    let mut wide = false;
    loop {
        if !wide && inbox.decoder.buffer().len() > WIDE_PIPE {
            if let Some(pipe) = inbox.reader() {
                widen_pipe(pipe);
            }
            wide = true;
        }
        // A reply that lacks only its newline would otherwise wait for the next one.
        let stalled = inbox.decoder.buffer().ends_with(b"}");
        match if stalled { timeout(SETTLE, inbox.fill()).await } else { Ok(inbox.fill().await) } {
            Ok(true) => {}
            Ok(false) => return,
            Err(_) if serde_json::from_slice::<IgnoredAny>(inbox.decoder.buffer()).is_ok() => {
                inbox.decoder.finish()
            }
            Err(_) => drop(inbox.fill().await),
        }
        inbox.decoder.set_limit(wire::message_limit());
        while let Some(frame) = inbox.decoder.take_frame() {
            let size = frame.as_ref().map_or(0, |frame| frame.len());
            match frame {
                Ok(Cow::Borrowed(line)) => unfinished.feed(&link, line),
                Ok(Cow::Owned(large)) if !unfinished.is_open() => link.receive_owned(large, None),
                Ok(Cow::Owned(large)) => unfinished.feed(&link, &large),
                Err(error) => link.receive_oversized(&error),
            }
            blocking::share(size).await;
        }
    }
}
