//! The library's [`Client`] as the commands use it: with a spinner, warnings and Ctrl-C.

use swb_protocol::{Event, Method, Result};

use super::ui::observer::TerminalObserver;
use super::ui::terminal;
use crate::client::{Client, ClientBuilder};
use crate::dial::{self, AutoStart};
use crate::observer::Observer;
use crate::os::interrupt;

pub struct CliClient(Client);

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
        self.request_with::<M>(params, &mut TerminalObserver::new(label))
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
    Client::builder("swb").auto_start(AutoStart::ThisProgram)
}
