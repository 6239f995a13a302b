//! Anthropic's Messages API, and the servers that imitate it.

mod decode;
mod request;

pub use self::decode::Decoder;
pub use self::request::{build, max_tokens};
