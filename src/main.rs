//! `swb`: a client of the daemon, unless it is asked to be the daemon or its demo server.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::SUCCESS
}
