//! What depends on the operating system.

pub mod interrupt;
pub mod pipe;
