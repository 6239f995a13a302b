//! What writes config files.

pub mod edit;
pub mod install;
#[cfg(test)]
mod tests;
