//! Runs a command over and over with no shell, and prints its median wall time in milliseconds.
//!
//! Usage: `spawn SECONDS EXPECTED COMMAND...`. Every run must succeed and print EXPECTED.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [seconds, expected, program, arguments @ ..] = &words[..] else {
        return Err("usage: spawn SECONDS EXPECTED COMMAND...".into());
    };
    let (seconds, start) = (seconds.parse()?, Instant::now());
    let mut times = Vec::new();
    while times.is_empty() || start.elapsed().as_secs_f64() < seconds {
        let spawned = Instant::now();
        let output = Command::new(program).args(arguments).output()?;
        times.push(spawned.elapsed());
        if !output.status.success() || str::from_utf8(&output.stdout)?.trim() != expected {
            return Err(format!("{program} did not print {expected:?}: {output:?}").into());
        }
    }
    times.sort();
    println!("{}", times[times.len() / 2].as_secs_f64() * 1e3);
    Ok(())
}
