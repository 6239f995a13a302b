//! Server entries.

pub mod attach;
pub mod command;
pub mod dialect;
pub mod entry;
pub mod imports;
pub mod launch;
pub mod launch_template;
pub mod oauth;
