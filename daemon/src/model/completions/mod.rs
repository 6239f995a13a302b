//! OpenAI's Chat Completions API, and the many servers that imitate it.

mod decode;
mod request;

use serde::{Deserialize, Serialize};
use swb_protocol::Object;

pub use self::decode::Decoder;
pub use self::request::build;

/// The members of a reply that only its provider understands, under the names they came with.
/// DeepSeek refuses a history without its reasoning, and Gemini one without its signatures.
///
/// This is a stored format.
#[derive(Default, Serialize, Deserialize)]
struct State {
    message: Object,
    /// One for each tool call.
    calls: Vec<Object>,
}
