//! `--once`: a server that is not in the config, for the length of one command.

use swb_protocol::{
    AttachParams, Error, ErrorKind, Object, Result, ServersAttach, ShellContext, is_url,
};

use crate::cli::client::CliClient;

/// What the server is called in lists, logs and the history.
const NAME: &str = "once";

#[derive(clap::Args, Default)]
pub struct Once {
    /// Use this server, which is not in the config, and stop it afterwards
    #[arg(long, value_name = "COMMAND|URL")]
    once: Option<String>,
}

impl Once {
    /// Gives `client` the server, if there is one. It runs as it would from this shell.
    fn attach(&self, client: &mut CliClient) -> Result<()> {
        let Some(target) = self.once.as_deref().map(str::trim) else { return Ok(()) };
        let entry = match is_url(target) {
            true => Object::default().with("url", target),
            false => {
                let here = ShellContext::current(Some(".".into()));
                let entry = here.command_entry(&[target.to_owned()])?;
                entry.with("cwd", &here.working_folder(".")?).with("inheritEnv", &true)
            }
        };
        let params = AttachParams { servers: Object::default().with(NAME, &entry) };
        let attached = client.request::<ServersAttach>("Starting the server", &params)?;
        let fault = attached.problems.into_iter().next();
        fault.map_or(Ok(()), |problem| Err(Error::new(ErrorKind::Config, problem.message)))
    }

    /// Runs `job` with the server, if there is one, and returns once the server's process is gone.
    pub fn around<T>(
        &self,
        client: &mut CliClient,
        job: impl FnOnce(&mut CliClient) -> Result<T>,
    ) -> Result<T> {
        self.attach(client)?;
        let outcome = job(client);
        let is_interrupted =
            outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Cancelled);
        if self.once.is_some() && !is_interrupted {
            // A daemon that has gone meanwhile took the server with it.
            let _ =
                client.request::<ServersAttach>("Stopping the server", &AttachParams::default());
        }
        outcome
    }

    /// The full name of what the user called `name`, which with `--once` is a tool or nothing.
    pub fn qualify(&self, name: Option<String>) -> Option<String> {
        match (&self.once, name) {
            (None, name) => name,
            (Some(_), None) => Some(NAME.to_owned()),
            (Some(_), Some(tool)) => {
                Some(format!("{NAME}.{}", tool.strip_prefix("once.").unwrap_or(&tool)))
            }
        }
    }
}
