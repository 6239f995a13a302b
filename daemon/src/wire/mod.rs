//! JSON-RPC over a byte stream, in both directions, with bounded memory and no waiting on the
//! other side.

mod budget;
mod inbox;
mod outbox;
mod peer;
mod questions;
mod reading;
mod spare;
pub mod spool;

use swb_protocol::Json;

pub use budget::{Share, message_limit, set_limits, unsent_limit};
pub use inbox::{Inbox, Parsed, parse};
pub use outbox::{Outbox, Reader, SendError};
pub use peer::{BEHIND, Peer, with_bugs_as_errors};
pub use questions::Questions;
pub use reading::{ClientWriter, Reading, STALL, until_read};

/// A result, or a JSON-RPC error object.
pub type Outcome = Result<Json, Json>;
