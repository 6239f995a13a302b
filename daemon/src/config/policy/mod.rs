//! The sections that permit and limit.

pub mod approvals;
pub mod history;
pub mod http;
pub mod limits;
pub mod sampling;
pub mod trust;
