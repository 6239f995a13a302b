//! `swb top`: the daemon, live. It never starts a daemon, and waits for one that is away.
//!
//! The thread that draws waits on one channel and on nothing else. Keys, signals, samples and
//! restarts each come from a thread of their own, so a slow daemon cannot freeze the screen.

mod approvals;
mod feed;
mod screen;
mod servers;
mod state;
mod text;
mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use ratatui::crossterm::event::{self, Event};
use swb_protocol::{Error, ErrorKind, Result};

use self::feed::{StatusPoller, Update};
use self::screen::Screen;
use self::state::{KeyAction, TopState};
use crate::cli::commands::Format;
use crate::cli::input;
use crate::cli::ui::terminal::{self};
use crate::os::signals;

pub const HELP: &str = "\
Keys:
  Up, Down, k, j   Select the daemon or a server, and see its log
  Enter            Give the log the whole screen, or go back
  r                Restart the selected server, after asking
  a                Review the oldest call that waits for approval
  q, Esc           Quit";

pub fn run(format: Format) -> Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if format.json || is_dumb || !io::stdin().is_terminal() || !terminal::stdout_is_terminal() {
        return Err(input::usage("swb top needs a terminal to draw on, and has no JSON form")
            .hint("For a script, use: swb status --json. Through SSH, add -t."));
    }
    let (sender, updates) = mpsc::sync_channel(64);
    let feed = StatusPoller::start(sender.clone())?;
    forward_signals(sender.clone()).map_err(broken)?;
    let mut screen = Screen::enter().map_err(broken)?;
    forward_keys(sender.clone());

    let mut state = TopState::default();
    loop {
        screen.draw(|frame| view::draw(frame, &state)).map_err(broken)?;
        match updates.recv_timeout(feed::INTERVAL) {
            Ok(Update::Key(key)) => match state.press(key) {
                Some(KeyAction::Quit) => return Ok(()),
                Some(KeyAction::Interrupt) => return Err(ErrorKind::Cancelled.error("interrupted")),
                Some(KeyAction::Suspend) => screen = screen.suspend().map_err(broken)?,
                Some(KeyAction::Restart(server)) => feed::restart(*server, sender.clone()),
                Some(KeyAction::Answer(answer)) => feed::answer(answer, sender.clone()),
                None => {}
            },
            Ok(Update::Signal(signal)) => {
                drop(screen);
                return signals::terminate(signal).map_err(broken);
            }
            Ok(Update::Sample(sample)) => state.absorb(sample),
            Ok(Update::Done(outcome)) => state.done(outcome),
            Ok(Update::Lost(error)) => return Err(broken(error)),
            Ok(Update::Resized) | Err(_) => {}
        }
        feed.follow(state.server().map(|server| &*server.name));
    }
}

fn forward_signals(updates: SyncSender<Update>) -> io::Result<()> {
    let mut signals = signals::catch_termination()?;
    thread::spawn(move || signals.try_for_each(|it| updates.send(Update::Signal(it)).ok()));
    Ok(())
}

fn forward_keys(updates: SyncSender<Update>) {
    thread::spawn(move || {
        loop {
            let input = match event::read() {
                Ok(Event::Key(key)) if !key.is_release() => Update::Key(key),
                Ok(Event::Resize(..)) => Update::Resized,
                Ok(_) => continue,
                Err(error) => Update::Lost(error),
            };
            if updates.send(input).is_err() {
                return;
            }
        }
    });
}

fn broken(error: io::Error) -> Error {
    ErrorKind::Internal.error(format!("cannot use the terminal: {error}"))
}
