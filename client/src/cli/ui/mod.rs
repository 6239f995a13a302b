//! What a person sees and answers. Nothing here makes a request or knows of a command.

pub mod export;
pub mod form;
pub mod markdown;
pub mod observer;
pub mod results;
pub mod terminal;
pub mod trace;
pub mod turn;
