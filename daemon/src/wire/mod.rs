//! JSON-RPC over a byte stream, in both directions, with bounded memory and no waiting on the
//! other side.

mod inbox;
mod outbox;
mod peer;

pub use inbox::Inbox;
pub use outbox::{Outbox, SendError};
pub use peer::Peer;
