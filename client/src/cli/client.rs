//! The library's [`Client`] as the commands use it: with a spinner, warnings and Ctrl-C.

use std::sync::OnceLock;

use clap::builder::NonEmptyStringValueParser;
use swb_protocol::{ConfigTrust, Error, Event, Method, Result, TrustParams};

use super::ui::observer::TerminalObserver;
use super::ui::terminal;
use crate::client::{Client, ClientBuilder};
use crate::dial::{self, AutoStart};
use crate::observer::Observer;
use crate::os::interrupt;

pub struct CliClient(Client);

/// The command line's `--profile`, which holds for every connection that the command makes.
static PROFILE: OnceLock<String> = OnceLock::new();

#[derive(clap::Args, Default)]
pub struct ProfileOption {
    /// Use only the tools of this key of "profiles" in the config
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
}

impl ProfileOption {
    pub fn apply(&self) {
        if let Some(name) = &self.profile {
            let _ = PROFILE.set(name.clone());
        }
    }
}

/// The `--session` of a command whose every request goes to that session.
static SESSION: OnceLock<String> = OnceLock::new();

#[derive(clap::Args, Default)]
pub struct SessionOption {
    /// Use the instances that are kept under this name, or a host's from `swb sessions`
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub session: Option<String>,
}

impl SessionOption {
    pub fn apply(&self) {
        if let Some(name) = &self.session {
            let _ = SESSION.set(name.clone());
        }
    }
}

impl CliClient {
    /// A client that starts the daemon, if need be, with its first request.
    pub fn open() -> Result<Self> {
        builder().build().map(Self)
    }

    /// As [`CliClient::open`], and a server's questions are put to the user if there is one to ask.
    pub fn with_questions() -> Result<Self> {
        builder().elicitation(terminal::can_ask()).build().map(Self)
    }

    /// As [`CliClient::with_questions`], and the user is asked to approve a model's tool calls too.
    pub fn with_approvals() -> Result<Self> {
        let can_ask = terminal::can_ask();
        builder().elicitation(can_ask).approvals(can_ask).build().map(Self)
    }

    /// A client of a daemon that is already running. It never starts one.
    pub fn attach() -> Result<Option<Self>> {
        let mut client = builder().auto_start(AutoStart::Never).build()?;
        Ok(client.attach()?.then_some(Self(client)))
    }

    /// `label` is what the spinner says if the wait is long.
    pub fn request<M: Method>(&mut self, label: &str, params: &M::Params) -> Result<M::Result> {
        let outcome = self.request_with::<M>(params, &mut TerminalObserver::new(label));
        match outcome {
            Err(refusal) if self.is_folder_trusted_now(&refusal)? => {
                self.request_with::<M>(params, &mut TerminalObserver::new(label))
            }
            outcome => outcome,
        }
    }

    /// Offers to trust this folder, if that is why a request was refused and a person is there.
    pub fn is_folder_trusted_now(&mut self, refusal: &Error) -> Result<bool> {
        if !refusal.needs_folder_trust || !terminal::can_ask() {
            return Ok(false);
        }
        terminal::warn(&refusal.message, None);
        if !terminal::confirm("Trust this folder?") {
            return Ok(false);
        }
        let approval = TrustParams { approve_folder: true, ..TrustParams::default() };
        self.request::<ConfigTrust>("Trusting the folder", &approval).map(|_| true)
    }

    /// The first Ctrl-C is left for `observer` to notice, so that it can cancel the request.
    pub fn request_with<M: Method>(
        &mut self,
        params: &M::Params,
        observer: &mut dyn Observer,
    ) -> Result<M::Result> {
        let _deferred = interrupt::defer();
        self.0.request_with::<M>(params, observer)
    }

    /// Returns when a resource that this client subscribes to has changed.
    pub fn await_update(&mut self) -> Result<()> {
        loop {
            let event = self.0.next_event().ok_or_else(dial::not_running)?;
            if matches!(event, Event::ResourceUpdated { .. }) {
                return Ok(());
            }
        }
    }

    pub fn into_inner(self) -> Client {
        self.0
    }
}

fn builder() -> ClientBuilder {
    builder_named("swb")
}

pub fn builder_named(name: &str) -> ClientBuilder {
    let mut builder = Client::builder(name).auto_start(AutoStart::ThisProgram);
    if let Some(name) = PROFILE.get() {
        builder = builder.profile(name);
    }
    if let Some(name) = SESSION.get() {
        builder = builder.session(name);
    }
    builder
}
