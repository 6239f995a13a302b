//! Finding, reading, parsing and watching files.

pub mod document;
pub mod dotenv;
pub mod editors;
pub mod outline;
pub mod sources;
pub mod table;
pub mod template;
pub mod watch;
