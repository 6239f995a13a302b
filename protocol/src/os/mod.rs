//! What differs between operating systems: where things are kept, and who may reach the socket.

mod buffers;
mod places;
mod unix;

pub use self::buffers::{WIDE_PIPE, widen_pipe, widen_socket};
pub use self::places::Places;
pub use self::unix::is_own_user;
