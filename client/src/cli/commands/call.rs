//! `call`, `read` and `prompt`: one request to one server, and its result.

use std::time::Duration;

use swb_protocol::{
    CallParams, PromptsGet, ReadParams, ResourceParams, ResourcesRead, ResourcesSubscribe, Result,
    ToolsCall,
};

use super::call_output::Output;
use super::once::Once;
use super::{Format, catalog};
use crate::cli::client::{CliClient, ProfileOption};
use crate::cli::input;
use crate::cli::ui::observer::TerminalObserver;
use crate::cli::ui::results::{self, JsonView};
use crate::os::exit_when_stdout_closes;

pub const TOOL_HELP: &str = "\
Values are typed by the tool's schema, so id=007 stays a string where a string is wanted. A repeated \
key builds an array, and size.width=3 sets a member of an object. Images, audio and blobs are saved in this folder, and their paths printed.

Examples:
  swb call demo.add a=18 b=24
  swb call add a=1 b=2 --once 'python server.py' --trace
  swb call demo.add --args '{\"a\": 18, \"b\": 24}' --json
  swb call files.write_file path=/tmp/copy.md content=@notes.md
  swb call browser.browser_navigate url=https://example.com --session work";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("instance").args(["once", "session"]))]
pub struct ToolArgs {
    /// The tool, as `swb tools` lists it
    #[arg(value_name = "SERVER.TOOL", required_unless_present = "help")]
    name: Option<String>,
    #[command(flatten)]
    given: CallArguments,
    /// Send the arguments without checking them against the tool's schema
    #[arg(long)]
    no_check: bool,
    #[command(flatten)]
    output: Output,
    /// Give up after this long, as in 30s or 5m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Show the messages to and from the server on stderr, with secrets blanked
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    profile: ProfileOption,
    #[command(flatten)]
    once: Once,
    /// Describe the tool, or without one this command
    #[arg(short, long)]
    help: bool,
}

#[derive(clap::Args)]
pub struct PromptArgs {
    /// The prompt, as `swb prompts` lists it
    #[arg(value_name = "SERVER.NAME")]
    name: String,
    #[command(flatten)]
    given: CallArguments,
}

#[derive(clap::Args)]
pub struct ResourceArgs {
    /// The server that has it
    server: String,
    /// Its URI, or a template's with the blanks filled in
    uri: String,
    /// Read it again each time it changes, until Ctrl-C
    #[arg(long, conflicts_with = "session")]
    watch: bool,
    /// Use the instance that is kept under this name, or a host's from `swb sessions`
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
}

#[derive(clap::Args)]
struct CallArguments {
    /// An argument. KEY=@FILE reads a file, KEY=@- reads stdin, and @@ is a literal @
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// All arguments as one object: JSON, @FILE, or - for stdin
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// Use the instance that is kept under this name, or a host's from `swb sessions`
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
}

impl ToolArgs {
    pub fn names_no_tool(&self) -> bool {
        self.name.is_none()
    }
}

pub fn tool(args: ToolArgs, format: Format) -> Result<()> {
    let ToolArgs { name, given, no_check, output, timeout, trace, profile, once, help } = args;
    let name = once.qualify(name).unwrap_or_default();
    profile.apply();
    once.around(&mut CliClient::with_questions()?, |client| {
        if help {
            return catalog::describe(client, &name, format);
        }
        output.check()?;
        let timeout_seconds = timeout.map(|timeout| timeout.as_secs_f64());
        let params = CallParams { no_check, timeout_seconds, trace, ..given.into_params(&name)? };
        let result = client.request::<ToolsCall>(&format!("Calling {name}"), &params)?;
        output.deliver(&name, &result, format)
    })
}

pub fn prompt(PromptArgs { name, given }: PromptArgs, format: Format) -> Result<()> {
    let params = given.into_params(&name)?;
    let result = CliClient::with_questions()?
        .request::<PromptsGet>(&format!("Rendering {name}"), &params)?;
    format.show(&result, |result| results::show(results::of_prompt(&JsonView::of(result))))
}

pub fn resource(args: ResourceArgs, format: Format) -> Result<()> {
    let ResourceArgs { server, uri, watch, session } = args;
    let label = format!("Reading {uri}");
    let mut client = CliClient::with_questions()?;
    if watch {
        let subject = ResourceParams { server: server.clone(), uri: uri.clone() };
        client.request::<ResourcesSubscribe>(&label, &subject)?;
        exit_when_stdout_closes();
    }
    let params = ReadParams { server, uri, session };
    loop {
        let mut observer = TerminalObserver::new(&label);
        let result = client.request_with::<ResourcesRead>(&params, &mut observer);
        observer.spinner.clear();
        let result = match result {
            Err(refusal) if client.is_folder_trusted_now(&refusal)? => continue,
            result => result?,
        };
        format
            .show(&result, |result| results::show(results::of_resource(&JsonView::of(result))))?;
        match (watch, observer.outdated) {
            (false, _) => return Ok(()),
            (true, false) => client.await_update()?,
            (true, true) => {}
        }
    }
}

/// A bare number is seconds, as for `curl` and `timeout`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration.filter(|it| !it.is_zero()).ok_or("expected a duration above zero, such as 30s or 5m")
}

impl CallArguments {
    fn into_params(self, name: &str) -> Result<CallParams> {
        let unnamed = self.pairs.first().filter(|word| !word.contains(['=', '{', ' ']));
        if let Some(word) = unnamed.filter(|_| !name.contains('.')) {
            return Err(input::usage(format!("\"{name} {word}\" is not SERVER.NAME"))
                .hint(format!("Did you mean {name}.{word}?")));
        }
        Ok(CallParams {
            name: name.to_owned(),
            arguments: self.args.map(|args| input::json_object(&args, "--args")).transpose()?,
            text_arguments: input::pairs(&self.pairs)?,
            file_arguments: input::files_among(&self.pairs),
            session: self.session,
            ..CallParams::default()
        })
    }
}
