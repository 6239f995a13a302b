//! Finds, reads, parses and watches files, and gives typed access to what is in them.
//!
//! Every error names its file and, where it can, its line. None quotes the file's text.

mod bulk;
pub mod credentials;
pub mod disk;
pub mod document;
pub mod dotenv;
pub mod http_fields;
pub mod outline;
pub mod path_facts;
pub mod source;
pub mod sources;
pub mod stored;
pub mod table;
pub mod template;
pub mod vault;
pub mod watch;
