//! JSON-RPC over a byte stream, in both directions, with bounded memory and no waiting on the
//! other side.

mod budget;
mod inbox;
mod outbox;
mod peer;
mod questions;
mod spare;
pub mod spool;

use swb_protocol::Json;

pub use budget::{message_limit, set_limits, unsent_limit};
pub use inbox::{Inbox, Parsed, parse};
pub use outbox::{Outbox, Reader, STALL, SendError, until_read};
pub use peer::{BEHIND, Peer};
pub use questions::Questions;

/// A result, or a JSON-RPC error object.
pub type Outcome = Result<Json, Json>;
