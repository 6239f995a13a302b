//! The `models` section.

pub mod model;
pub mod section;
