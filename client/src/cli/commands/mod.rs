//! The commands, by subject. Each reads its arguments, makes its requests and prints the result.

pub mod add;
pub mod approvals;
pub mod ask;
pub mod call;
pub mod catalog;
pub mod chats;
pub mod completions;
pub mod config;
pub mod daemon;
pub mod doctor;
pub mod history;
pub mod info;
pub mod install;
pub mod login;
pub mod logs;
pub mod manual;
pub mod models;
pub mod review;
pub mod secret;
pub mod servers;
pub mod status;
pub mod trust;
pub mod usage;

mod call_output;
mod once;

use serde::Serialize;
use swb_protocol::Result;

use crate::cli::ui::terminal;

/// How results are printed.
#[derive(Clone, Copy)]
pub struct Format {
    pub json: bool,
}

impl Format {
    /// Prints `result` as JSON if that was asked for, and otherwise leaves it to `for_people`.
    fn show<T: Serialize>(
        self,
        result: &T,
        for_people: impl FnOnce(&T) -> Result<()>,
    ) -> Result<()> {
        if self.json { terminal::json(result) } else { for_people(result) }
    }

    /// For a command whose result is its effect: people get a word on stderr.
    fn done(self, result: &impl Serialize, message: &str) -> Result<()> {
        self.show(result, |_| {
            terminal::say(message);
            Ok(())
        })
    }
}
