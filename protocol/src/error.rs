//! The one error that crosses the socket. Its kind is stable; its wording is for people.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AskResult, Json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What happened, to which thing, and what to do next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Wire", into = "Wire")]
#[non_exhaustive]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
    /// For [`ErrorKind::ServerError`], the server's JSON-RPC error object as it was sent.
    pub upstream: Option<Json>,
    /// Whether the request was refused only because the caller's folder is not trusted.
    pub needs_folder_trust: bool,
    /// For a turn that failed after it began: its messages and usage so far.
    pub turn: Option<Box<AskResult>>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The message was not JSON, or its frame was broken.
    Parse,
    /// The message was JSON but not JSON-RPC.
    InvalidRequest,
    UnknownMethod,
    InvalidParams,
    /// No server, tool, prompt, model or session has that name.
    UnknownName,
    /// The arguments do not fit the tool's schema. Nothing was sent.
    InvalidArguments,
    Config,
    /// Refused by a rule, by the user, or for want of trust.
    NotPermitted,
    /// Past a configured limit. Nothing was sent.
    Limit,
    /// Nothing was sent, so a retry is safe.
    Unreachable,
    /// The server wants a login, or one with more scopes. Nothing ran.
    NeedsLogin,
    /// The request was sent and no usable reply came. A retry may repeat its effect.
    OutcomeUnknown,
    /// The server answered with a JSON-RPC error.
    ServerError,
    /// The model's API answered with an error.
    ModelError,
    /// Another turn is running in that chat. Nothing was sent.
    Busy,
    /// The database cannot be read or written.
    Storage,
    Cancelled,
    /// Also stands for any kind that a later release adds.
    #[default]
    #[serde(other)]
    Internal,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
            upstream: None,
            needs_folder_trust: false,
            turn: None,
        }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl ErrorKind {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(self, message)
    }

    /// The kind as it is written on the wire.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The JSON-RPC error code. Programs should branch on the kind, which says more.
    pub fn code(self) -> i64 {
        match self {
            Self::Parse => -32700,
            Self::InvalidRequest => -32600,
            Self::UnknownMethod => -32601,
            Self::InvalidParams | Self::UnknownName | Self::InvalidArguments => -32602,
            Self::Internal => -32603,
            Self::Cancelled => -32800,
            _ => -32000,
        }
    }

    /// The status that `swb` exits with.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::ServerError | Self::ModelError | Self::Storage | Self::Internal => 1,
            Self::Unreachable | Self::NeedsLogin | Self::Busy => 3,
            Self::OutcomeUnknown => 4,
            Self::Cancelled => 130,
            _ => 2,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(hint) = &self.hint {
            write!(f, "\n{hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

#[derive(Serialize, Deserialize)]
struct Wire {
    code: i64,
    message: String,
    #[serde(default)]
    data: Data,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Data {
    kind: ErrorKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<Json>,
    #[serde(rename = "needsFolderTrust", skip_serializing_if = "std::ops::Not::not")]
    needs_folder_trust: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<Box<AskResult>>,
}

impl From<Error> for Wire {
    fn from(Error { kind, message, hint, upstream, needs_folder_trust, turn }: Error) -> Self {
        Self {
            code: kind.code(),
            message,
            data: Data { kind, hint, upstream, needs_folder_trust, turn },
        }
    }
}

impl From<Wire> for Error {
    fn from(
        Wire { message, data: Data { kind, hint, upstream, needs_folder_trust, turn }, .. }: Wire,
    ) -> Self {
        Self { kind, message, hint, upstream, needs_folder_trust, turn }
    }
}
