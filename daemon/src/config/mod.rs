//! The config files, read into immutable snapshots.

mod launch;

pub use launch::*;
