//! JSON-RPC error objects: those that we write, and the code of those that we are sent.

use rmcp::model::{ErrorCode, ErrorData};
use serde_json::Value;
use swb_protocol::Json;

pub fn rpc_error(code: ErrorCode, message: &str) -> Json {
    Json::of(&ErrorData::new(code, message.to_owned(), None))
}

pub fn rpc_error_with(code: ErrorCode, message: &str, data: Value) -> Json {
    Json::of(&ErrorData::new(code, message.to_owned(), Some(data)))
}

pub fn error_code(error: &Json) -> Option<ErrorCode> {
    error.members().read("code")
}
