//! `swb top`: the daemon, live. It never starts a daemon, and waits for one that is away.
//!
//! The thread that draws waits on one channel and on nothing else. Keys, signals, samples and
//! restarts each come from a thread of their own, so a slow daemon cannot freeze the screen.

mod feed;
mod screen;
mod servers;
mod state;
mod text;
mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use ratatui::crossterm::event::{self, Event, KeyEvent};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use swb_protocol::{Error, ErrorKind, Result};

use self::feed::{Feed, Sample};
use self::screen::Screen;
use self::state::{Action, State};
use crate::cli::commands::Format;
use crate::cli::input;
use crate::cli::ui::terminal::{self};
use crate::os::interrupt;

pub const HELP: &str = "\
Keys:
  Up, Down, k, j   Select the daemon or a server, and see its log
  Enter            Give the log the whole screen, or go back
  r                Restart the selected server, after asking
  q, Esc           Quit";

enum Input {
    Key(KeyEvent),
    Resized,
    Signal(i32),
    Sample(Result<Box<Sample>>),
    Restarted(String, Result<()>),
    Lost(io::Error),
}

pub fn run(format: Format) -> Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if format.json || is_dumb || !io::stdin().is_terminal() || !terminal::stdout_is_terminal() {
        return Err(input::usage("swb top needs a terminal to draw on, and has no JSON form")
            .hint("For a script, use: swb status --json. Through SSH, add -t."));
    }
    let (sender, inputs) = mpsc::sync_channel(64);
    let feed = Feed::start(sender.clone())?;
    forward_signals(sender.clone()).map_err(broken)?;
    let mut screen = Screen::enter().map_err(broken)?;
    forward_keys(sender.clone());

    let mut state = State::default();
    loop {
        screen.draw(|frame| view::draw(frame, &state)).map_err(broken)?;
        match inputs.recv_timeout(feed::INTERVAL) {
            Ok(Input::Key(key)) => match state.press(key) {
                Some(Action::Quit) => return Ok(()),
                Some(Action::Interrupt) => return Err(ErrorKind::Cancelled.error("interrupted")),
                Some(Action::Suspend) => screen = screen.suspend().map_err(broken)?,
                Some(Action::Restart(server)) => feed::restart(*server, sender.clone()),
                None => {}
            },
            Ok(Input::Signal(signal)) => {
                drop(screen);
                return signal_hook::low_level::emulate_default_handler(signal).map_err(broken);
            }
            Ok(Input::Sample(sample)) => state.absorb(sample),
            Ok(Input::Restarted(server, outcome)) => state.restarted(&server, outcome),
            Ok(Input::Lost(error)) => return Err(broken(error)),
            Ok(Input::Resized) | Err(_) => {}
        }
        feed.follow(state.server().map(|server| &*server.name));
    }
}

fn forward_signals(inputs: SyncSender<Input>) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    interrupt::survive();
    thread::spawn(move || signals.forever().try_for_each(|it| inputs.send(Input::Signal(it)).ok()));
    Ok(())
}

fn forward_keys(inputs: SyncSender<Input>) {
    thread::spawn(move || {
        loop {
            let input = match event::read() {
                Ok(Event::Key(key)) => Input::Key(key),
                Ok(Event::Resize(..)) => Input::Resized,
                Ok(_) => continue,
                Err(error) => Input::Lost(error),
            };
            if inputs.send(input).is_err() {
                return;
            }
        }
    });
}

fn broken(error: io::Error) -> Error {
    ErrorKind::Internal.error(format!("cannot use the terminal: {error}"))
}
