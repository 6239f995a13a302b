//! Everything that a person sees or types. Results go to stdout, all else to stderr.
//!
//! Only [`data`] can write a control character that someone else chose, and only into a pipe or
//! a file. Every other way out takes a [`StyledText`], which escapes what it is given.

mod output;
mod question;
mod spinner;
mod styled;
mod table;

pub use output::*;
pub use question::{ask_hidden, ask_line_while, can_ask, confirm};
pub use spinner::Spinner;
pub use styled::{BAD, BOLD, CAUTION, DIM, GOOD, NAME, PLAIN, StyledText, escape_block};
pub use table::Table;
