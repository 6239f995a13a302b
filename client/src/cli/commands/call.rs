//! `call`, `read` and `prompt`: one request to one server, and its result.

use swb_protocol::{
    CallParams, Error, ErrorKind, PromptsGet, ReadParams, ResourceParams, ResourcesRead,
    ResourcesSubscribe, Result, ToolsCall,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::input;
use crate::cli::ui::observer::TerminalObserver;
use crate::cli::ui::results::{self, JsonView};
use crate::os::exit_when_stdout_closes;

pub const TOOL_HELP: &str = "\
Values are typed by the tool's schema, so id=007 stays a string where a string is wanted. A repeated \
key builds an array. Images, audio and blobs are saved in this folder, and their paths printed.

Examples:
  swb call demo.add a=18 b=24
  swb call demo.add --args '{\"a\": 18, \"b\": 24}' --json
  swb call files.write_file path=/tmp/copy.md content=@notes.md
  swb call browser.browser_navigate url=https://example.com --session work";

#[derive(clap::Args)]
pub struct ToolArgs {
    /// The tool, as `swb tools` lists it
    #[arg(value_name = "SERVER.TOOL")]
    name: String,
    #[command(flatten)]
    given: CallArguments,
    /// Send the arguments without checking them against the tool's schema
    #[arg(long)]
    no_check: bool,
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
    /// Use a private instance of the server, kept under this name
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
    /// Use a private instance of the server, kept under this name
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
}

pub fn tool(ToolArgs { name, given, no_check }: ToolArgs, format: Format) -> Result<()> {
    let params = CallParams { no_check, ..given.into_params(&name)? };
    let result = CliClient::with_questions()?
        .request::<ToolsCall>(&format!("Calling {name}"), &params)
        .map_err(explain_older_daemon)?;
    let view = JsonView::of(&result);
    format.show(&result, |_| results::show(results::of_tool(&view)))?;
    if view.is_true("isError") {
        Err(ErrorKind::ServerError.error(format!("{name} answered with an error")))
    } else {
        Ok(())
    }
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
        let result = client.request_with::<ResourcesRead>(&params, &mut observer)?;
        observer.spinner.clear();
        format
            .show(&result, |result| results::show(results::of_resource(&JsonView::of(result))))?;
        match (watch, observer.outdated) {
            (false, _) => return Ok(()),
            (true, false) => client.await_update()?,
            (true, true) => {}
        }
    }
}

/// A daemon refuses a parameter that it does not know, by its name on the wire.
fn explain_older_daemon(mut error: Error) -> Error {
    if !error.message.contains("there is no \"noCheck\"") {
        return error;
    }
    error.message = "the running daemon is too old for --no-check".to_owned();
    error.hint("Run `swb stop`, and the next command starts a new one.")
}

impl CallArguments {
    fn into_params(self, name: &str) -> Result<CallParams> {
        let unnamed = self.pairs.first().filter(|word| !word.contains(['=', '{', ' ']));
        if let Some(word) = unnamed.filter(|_| !name.contains('.')) {
            return Err(input::usage(format!("\"{name} {word}\" is not SERVER.NAME"))
                .hint(format!("Did you mean {name}.{word}?")));
        }
        Ok(CallParams {
            server: None,
            name: name.to_owned(),
            arguments: self.args.map(|args| input::json_object(&args, "--args")).transpose()?,
            text_arguments: input::pairs(&self.pairs)?,
            no_check: false,
            session: self.session,
        })
    }
}
