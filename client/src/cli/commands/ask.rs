//! `ask`: one agent turn. A pipe gets the final answer and nothing else.

use std::path::PathBuf;
use std::time::Duration;

use swb_protocol::{
    AskParams, AskResult, CallParams, ChatsAsk, ChatsName, Empty, Error, ErrorKind, Result, quoted,
    swb_command,
};

use super::Format;
use crate::cli::client::{CliClient, ProfileOption, SessionOption};
use crate::cli::input::{self, usage};
use crate::cli::ui::terminal;
use crate::cli::ui::turn::TurnView;

pub const HELP: &str = "\
Piped input is context for the question, or the question itself if none is given. A tool that is not \
marked read-only needs approval: a question on a terminal, or --allow or --yes.

Examples:
  swb ask 'What is (3 + 5) x 12?' --allow 'math.*'
  git diff | swb ask 'Write a commit message for this'
  swb ask --file invoice.pdf --schema invoice.json --no-tools 'Read this invoice'
  swb ask --detach 'Tidy up the open issues'
  swb ask --chat trip 'And on Sunday?'
  swb ask 'Summarise the guide' --resource guide://mcp
  swb ask --prompt 'learning.explain_topic topic=MCP' --trace";

/// Editors and CI runners may leave a pipe that nobody will write to, so a wait is explained.
const SILENT_WAIT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// What to ask
    question: Vec<String>,
    /// Continue the stored chat of this name, or create it
    #[arg(long, value_name = "NAME")]
    chat: Option<String>,
    #[command(flatten)]
    options: AgentOptions,
    /// Attach a resource (repeatable)
    #[arg(long, value_name = "[SERVER:]URI")]
    resource: Vec<String>,
    /// Attach a text file, an image or a PDF (repeatable)
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Answer with a value that fits the JSON Schema in this file, and print that alone
    #[arg(long, value_name = "FILE")]
    schema: Option<String>,
    /// Offer the model no tools
    #[arg(long, conflicts_with = "server")]
    no_tools: bool,
    /// Give up after this long, such as 90s or 5m
    #[arg(long, value_name = "DURATION", value_parser = super::call::duration)]
    timeout: Option<Duration>,
    /// Leave the turn running in a stored chat, and print that chat's name
    #[arg(long)]
    detach: bool,
    /// Open with a server's prompt: 'SERVER.NAME KEY=VALUE ...'
    #[arg(long)]
    prompt: Option<String>,
    /// Read stdin even if it is a terminal
    #[arg(long)]
    stdin: bool,
    /// Do not read stdin, even if it is a pipe
    #[arg(long, conflicts_with = "stdin")]
    no_stdin: bool,
    /// Show each message, call id, finish reason and token count on stderr
    #[arg(long)]
    trace: bool,
}

// What `ask` and `chat` share. A doc comment here would replace their summaries in the help.
#[derive(clap::Args)]
pub struct AgentOptions {
    /// A key of "models" in the config, or a model's own name
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// The sampling temperature
    #[arg(long, value_name = "NUMBER", value_parser = temperature, allow_negative_numbers = true)]
    temperature: Option<f64>,
    /// The most tokens in each reply of the model
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// Offer only this server's tools (repeatable)
    #[arg(long, value_name = "NAME")]
    server: Vec<String>,
    #[command(flatten)]
    pub profile: ProfileOption,
    #[command(flatten)]
    pub session: SessionOption,
    /// Approve every tool that no rule denies
    #[arg(short, long)]
    yes: bool,
    /// Approve the tools whose SERVER.TOOL matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
}

pub fn run(args: Args, format: Format) -> Result<()> {
    let streams =
        !format.json && args.schema.is_none() && !args.trace && terminal::stdout_is_terminal();
    let trace = args.trace;
    args.options.profile.apply();
    args.options.session.apply();
    let requoted = args.requoted_prompt();
    let mut params = args.into_params()?;
    let mut client = CliClient::with_approvals()?;
    if params.detach && params.chat.is_none() {
        params.chat = Some(client.request::<ChatsName>("Naming the chat", &Empty {})?.chat);
    }
    let mut turn = TurnView::new(streams, trace);
    let result = client.request_with::<ChatsAsk>(&params, &mut turn);
    let shown = turn.finish(result.as_ref().ok());
    if let Some(turn) = result.as_ref().err().and_then(|error| error.turn.as_ref()) {
        format.show(turn, |_| Ok(()))?;
    }
    let result = result.map_err(|error| match requoted {
        Some(prompt) if error.kind == ErrorKind::InvalidArguments => {
            error.hint(format!("Quote the prompt and its arguments together: --prompt {prompt}"))
        }
        _ => error,
    })?;
    if let Some(chat) = &result.chat {
        format.show(&result, |_| terminal::data_line(chat))?;
        let attach = swb_command("chats attach", &[chat]);
        terminal::say(format!(
            "The turn goes on. Follow it with `{attach}`, and answer its questions with `swb approvals`."
        ));
        return Ok(());
    }
    // Whoever asked for a value reads stdout as one, so words that are no such value stay out of it.
    let lacks_value = params.output_schema.is_some() && result.output.is_none();
    format.show(&result, |result| {
        if lacks_value || shown.trim() == result.answer.trim() {
            Ok(())
        } else {
            terminal::data_line(&result.answer)
        }
    })?;
    judge(&result)
}

/// Fails if a turn ended without a whole answer.
pub fn judge(result: &AskResult) -> Result<()> {
    match result.finish_reason.as_str() {
        "stop" => Ok(()),
        other => Err(unfinished(other, result.finish_detail.as_deref())),
    }
}

/// The error for a turn that ended with no answer, or with only part of one.
pub fn unfinished(finish_reason: &str, detail: Option<&str>) -> Error {
    let abnormal =
        format!("the model's reply did not end normally ({finish_reason}), so it is not whole");
    let is_out_of_room =
        detail.is_some_and(|it| it.contains("context") || it.contains("model_length"));
    let (what, hint) = match finish_reason {
        "max_rounds" => (
            "the model was still calling tools at the limit on rounds (limits.modelRounds)",
            "Ask for less at once, raise the limit, or see what it did with --trace.",
        ),
        "repeated_failure" => (
            "the model made the same failing call three times",
            "See the call with --trace. A larger model may do better.",
        ),
        "length" if is_out_of_room => (
            "the answer was cut, because the model's context is full",
            "Send less, or give the model a larger context.",
        ),
        "length" => ("the answer was cut at the token limit", "Raise --max-tokens."),
        "refusal" => ("the model or its filter declined to answer", "Ask in another way."),
        "unparsed_call" => (
            "the model left a call in its text or its thinking, so that call did not run",
            "Have the model's server parse calls, or use a larger model.",
        ),
        "error" | "timeout" | "invalid_output" => ("the turn failed", "Ask again."),
        "empty" => ("the model's answer is empty", "Ask again, or see what it did with --trace."),
        _ => (&*abnormal, "Ask again."),
    };
    let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
    ErrorKind::ModelError.error(format!("{what}{detail}")).hint(hint)
}

impl AgentOptions {
    pub fn into_params(self) -> AskParams {
        AskParams {
            model: self.model,
            system: self.system,
            temperature: self.temperature,
            max_tokens: self.max_tokens,
            servers: self.server,
            yes: self.yes,
            allow: self.allow,
            ..AskParams::default()
        }
    }
}

impl Args {
    /// `--prompt` with the `key=value` words that ended up in the question, if there are any.
    fn requoted_prompt(&self) -> Option<String> {
        let is_pair = |word: &&String| word.split_once('=').is_some_and(|(k, _)| !k.contains(' '));
        let pairs: Vec<_> = self.question.iter().filter(is_pair).map(|it| quoted(it)).collect();
        let prompt = self.prompt.as_ref().filter(|_| !pairs.is_empty())?;
        Some(quoted(&format!("{prompt} {}", pairs.join(" "))))
    }

    fn into_params(self) -> Result<AskParams> {
        let example = r#"--prompt 'server.name key="two words"'"#;
        let prompt =
            self.prompt.as_deref().map(|it| prompt(it, "--prompt", example)).transpose()?;
        let typed = Some(self.question.join(" ")).filter(|it| !matches!(it.trim(), "" | "-"));
        let has_subject = typed.is_some() || prompt.is_some();
        let files = self.file.iter().map(|path| input::attachment(path)).collect::<Result<_>>()?;
        let output_schema = self.schema.as_deref().map(input::schema).transpose()?;
        let wanted = self.stdin || self.question == ["-"];
        let is_read = wanted || !self.no_stdin && input::stdin_is_piped();
        let piped = is_read.then(read_stdin).transpose()?.filter(|text| !text.trim().is_empty());
        let (question, context) = match (typed, piped) {
            (typed, piped) if has_subject => (typed.unwrap_or_default(), piped),
            (_, Some(piped)) => (piped, None),
            (_, None) => {
                return Err(usage("there is no question")
                    .hint("Give one, or pipe it in: swb ask 'What is 18 + 24?'"));
            }
        };
        Ok(AskParams {
            question,
            context,
            resources: self.resource,
            prompt,
            chat: self.chat,
            files,
            output_schema,
            no_tools: self.no_tools,
            timeout_seconds: self.timeout.map(|limit| limit.as_secs_f64()),
            detach: self.detach,
            ..self.options.into_params()
        })
    }
}

fn read_stdin() -> Result<String> {
    if input::stdin_is_piped() && !input::stdin_is_ready_within(SILENT_WAIT) {
        terminal::say("Waiting for input on stdin. To ask without it, add --no-stdin.");
    }
    input::stdin()
}

/// Reads `SERVER.NAME KEY=VALUE ...`, which was given to `what`.
pub fn prompt(given: &str, what: &str, example: &str) -> Result<CallParams> {
    let words = swb_protocol::split_words(given).unwrap_or_default();
    let (name, pairs) = words.split_first().ok_or_else(|| {
        usage(format!("{what} is empty or has an unclosed quote"))
            .hint(format!("Write it as: {example}"))
    })?;
    Ok(CallParams {
        name: name.clone(),
        text_arguments: input::pairs(pairs)?,
        ..Default::default()
    })
}

fn temperature(given: &str) -> Result<f64, &'static str> {
    let number = given.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a number from 0 up, such as 0.7")
}
