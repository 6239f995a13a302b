//! A full-screen program has no signals to handle here: it reads Ctrl-C as a key, and a console that
//! closes needs no restoring.

use std::{io, iter};

pub fn catch_termination() -> io::Result<impl Iterator<Item = i32>> {
    Ok(iter::empty())
}

/// Windows has no job control.
pub fn suspend() -> io::Result<()> {
    Ok(())
}
