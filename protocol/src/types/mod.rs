//! Params and results, by subject.

/// Gives each struct the derives and the camelCase keys that all wire types share.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[serde_with::skip_serializing_none]
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

mod catalog;
mod chat;
mod check;
mod config;
mod connection;
mod history;
mod install;
mod login;
mod models;
mod registry;
mod safety;
mod servers;
mod status;
mod usage;

pub use catalog::*;
pub use chat::*;
pub use check::*;
pub use config::*;
pub use connection::*;
pub use history::*;
pub use install::*;
pub use login::*;
pub use models::*;
pub use registry::*;
pub use safety::*;
pub use servers::*;
pub use status::*;
pub use usage::*;

wire! {
    /// The params or result of a method that has none.
    pub struct Empty {}

    pub struct ServerParams {
        pub server: String,
    }

    /// Something that is wrong without stopping the request that reports it.
    pub struct Problem {
        pub severity: Severity,
        pub server: Option<String>,
        /// Names the file, line and column where they are known.
        pub message: String,
        /// The next step.
        pub hint: Option<String>,
    }

    #[derive(Copy, Eq)]
    #[non_exhaustive]
    pub enum Severity {
        Warning,
        #[default]
        #[serde(other)]
        Error,
    }
}

impl Problem {
    pub fn new(severity: Severity, server: Option<&str>, error: crate::Error) -> Self {
        Self {
            severity,
            server: server.map(str::to_owned),
            message: error.message,
            hint: error.hint,
        }
    }
}
