//! The error with which a 2025-11-25 server sends its user to a web page before it runs a request.

use rmcp::model::ErrorCode;
use swb_protocol::{Json, Object};

use super::error_code;

const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32042);

/// The params of each URL elicitation that `error` demands, if it is that error.
pub fn demanded_by(error: &Json) -> Option<Vec<Object>> {
    error_code(error).filter(|code| *code == URL_ELICITATION_REQUIRED)?;
    let data: Option<Object> = error.members().read("data");
    Some(data.and_then(|data| data.read("elicitations")).unwrap_or_default())
}

/// The same demand in words, for a caller that cannot be asked.
pub fn in_words(elicitations: &[Object]) -> String {
    let lines = elicitations.iter().map(|params| {
        let text = |key| params.read::<String>(key).unwrap_or_default();
        format!("\n  {}: {}", text("message"), text("url"))
    });
    format!("Open this in a browser, then try again:{}", lines.collect::<String>())
}
