//! A day's work without editing JSON.

mod authors;
mod profiles;
mod registry;
mod scripts;
mod switches;
