//! The sections that permit and limit: approvals, trust, sampling, limits, history and the HTTP
//! listener. Each is a type that reads itself from its table.

pub mod approvals;
pub mod folder_trust;
pub mod globs;
pub mod history;
pub mod http;
pub mod limits;
pub mod profiles;
pub mod report;
pub mod sampling;
pub mod trust;
