//! What the command line hands back to the binary, which alone can run the daemon.

use std::process::ExitCode;

use swb_protocol::Places;

/// What is left for the binary to do once the command line has been dealt with.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a process makes one")]
pub enum Outcome {
    Exit(ExitCode),
    /// `swb daemon run`. With `detach`, a client has started it and waits to hear that it is ready.
    RunDaemon {
        places: Places,
        detach: bool,
    },
    RunDemoServer,
}
