//! OpenAI's Responses API, used without any state on the provider's side.

mod decode;
mod request;

pub use self::decode::Decoder;
pub use self::request::build;
