//! `login` and `logout`. The daemon does the OAuth; this opens the page and takes a pasted address.

use std::ops::ControlFlow;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use swb_protocol::{
    ErrorKind, LoggedIn, LoginFinishParams, LoginsDelete, LoginsFinish, LoginsStart, Result,
    ServerParams,
};
use url::Url;

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, NAME, StyledText};
use crate::observer::Observer;
use crate::os::interrupt;

pub const HELP: &str = "\
Examples:
  swb login linear                Log in with the browser that $BROWSER names, or the usual one
  swb login linear --no-browser   Over SSH: open the page anywhere, and paste where it leads";

#[derive(clap::Args)]
pub struct Args {
    /// Its name in the config
    server: String,
    /// Only print the page's address, and read the one that it leads to from stdin
    #[arg(long)]
    no_browser: bool,
}

pub fn login(Args { server, no_browser }: Args, format: Format) -> Result<()> {
    let mut client = CliClient::open()?;
    let params = ServerParams { server: server.clone() };
    let started = client.request::<LoginsStart>(&format!("Contacting {server}"), &params)?;
    let Some(page) = started.url else {
        let done = format!("\"{server}\" has a token from its client credentials.");
        return format.done(&LoggedIn::default(), &done);
    };
    let page = Url::parse(&page).ok().filter(|page| matches!(page.scheme(), "http" | "https"));
    let page = page.ok_or_else(|| {
        ErrorKind::NotPermitted.error(format!("the login page of \"{server}\" is not a web page"))
    })?;
    let opened = !no_browser && open(&page);
    terminal::say(if opened {
        "Log in with your browser. If it did not open, go to:"
    } else {
        "Open this page in a browser:"
    });
    terminal::say(StyledText::of(NAME, page.as_str()));
    if !opened {
        terminal::say("If it ends on a page that does not load, paste that page's address here.");
    }
    let login = finish(
        &mut client,
        &server,
        PasteObserver { lines: (!opened).then(stdin_lines), line: None },
    )?;
    let place = login.token_file.as_ref().map_or("the keyring".into(), |it| it.to_string_lossy());
    format.done(&login, &format!("Logged in to \"{server}\". The tokens are in {place}."))
}

pub fn logout(server: String, format: Format) -> Result<()> {
    let params = ServerParams { server: server.clone() };
    let outcome = CliClient::open()?.request::<LoginsDelete>("Logging out", &params)?;
    let done = if outcome.was_logged_in {
        format!("Logged out of \"{server}\".")
    } else {
        format!("There was no login for \"{server}\".")
    };
    format.done(&outcome, &done)
}

/// Breaks off the wait for the browser when a line is pasted.
struct PasteObserver {
    lines: Option<Receiver<String>>,
    line: Option<String>,
}

impl Observer for PasteObserver {
    fn tick(&mut self) -> ControlFlow<()> {
        self.line = self.line.take().or_else(|| self.lines.as_ref()?.try_recv().ok());
        if self.line.is_some() || interrupt::requested() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

fn finish(client: &mut CliClient, server: &str, mut paste: PasteObserver) -> Result<LoggedIn> {
    let params = |redirect| LoginFinishParams { server: server.to_owned(), redirect };
    loop {
        match client.request_with::<LoginsFinish>(&params(None), &mut paste) {
            Err(error) if error.kind == ErrorKind::Cancelled && paste.line.is_some() => {}
            outcome => return outcome,
        }
        match client.request::<LoginsFinish>("Logging in", &params(paste.line.take())) {
            Err(error) if error.kind == ErrorKind::InvalidParams && terminal::can_ask() => {
                terminal::error(&error);
            }
            outcome => return outcome,
        }
    }
}

fn stdin_lines() -> Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(0);
    std::thread::spawn(move || {
        let lines = std::io::stdin().lines().map_while(Result::ok);
        lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| sender.send(line))
    });
    receiver
}

/// Says whether a browser was started. No shell sees the address.
fn open(page: &Url) -> bool {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let Some(browsers) = variable("BROWSER") else {
        let has_screen = match std::env::consts::OS {
            "macos" | "windows" => variable("SSH_CONNECTION").is_none(),
            _ => variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some(),
        };
        return has_screen && webbrowser::open(page.as_str()).is_ok();
    };
    std::env::split_paths(&browsers).filter_map(|it| words(it.to_str()?, page.as_str())).any(
        |words| {
            let mut command = Command::new(&words[0]);
            command
                .args(&words[1..])
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command.spawn().is_ok()
        },
    )
}

/// One item of `$BROWSER`: a program's path, or a command in which `%s` may stand for the page.
fn words(browser: &str, page: &str) -> Option<Vec<String>> {
    let is_path = std::path::Path::new(browser).is_file();
    let mut words =
        if is_path { vec![browser.to_owned()] } else { swb_protocol::split_words(browser)? };
    if !words.get(1..)?.iter().any(|word| word.contains("%s")) {
        words.push("%s".to_owned());
    }
    for word in &mut words[1..] {
        *word = word.replace("%s", page);
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_is_one_argument_wherever_the_browser_wants_it() {
        let page = "https://id.example/?a=$(b)&c='d e'";
        assert_eq!(words("firefox -P work", page).unwrap(), ["firefox", "-P", "work", page]);
        assert_eq!(words("'my browser' %s -n", page).unwrap(), ["my browser", page, "-n"]);
        assert_eq!(words("", page), None);
    }
}
