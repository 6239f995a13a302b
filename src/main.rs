//! `swb`: a client of the daemon, unless it is asked to be the daemon or its demo server.

use std::process::ExitCode;

use swb_client::Outcome;

fn main() -> ExitCode {
    swb_daemon::enter_sandbox_if_asked();
    match swb_client::run_cli() {
        Outcome::Exit(code) => code,
        Outcome::RunDaemon { places, detach } => swb_daemon::run(places, detach),
        Outcome::RunDemoServer => swb_daemon::demo_server(),
    }
}
