//! The `models` section, from its table to a `Model` that can be asked.

pub mod model;
pub mod section;
