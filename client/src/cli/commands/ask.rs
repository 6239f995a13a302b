//! `ask`: one agent turn. A pipe gets the final answer and nothing else.

use std::time::Duration;

use swb_protocol::{AskParams, AskResult, CallParams, ChatsAsk, Error, ErrorKind, Result, quoted};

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
  swb ask --chat trip 'And on Sunday?'
  swb ask 'Summarise the guide' --resource guide://mcp
  swb ask --prompt 'learning.explain_topic topic=MCP' --trace";

/// Editors and CI runners leave their children a pipe that nobody will ever write to or close.
const STDIN_TIMEOUT: Duration = Duration::from_secs(2);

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
    /// Open with a server's prompt: 'SERVER.NAME KEY=VALUE ...'
    #[arg(long)]
    prompt: Option<String>,
    /// Wait for stdin, however slow it is to begin
    #[arg(long)]
    stdin: bool,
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
    let streams = !format.json && !args.trace && terminal::stdout_is_terminal();
    let trace = args.trace;
    args.options.profile.apply();
    args.options.session.apply();
    let requoted = args.requoted_prompt();
    let params = args.into_params()?;
    let mut client = CliClient::with_approvals()?;
    let mut turn = TurnView::new(streams, trace);
    let result = client.request_with::<ChatsAsk>(&params, &mut turn);
    let shown = turn.finish(result.as_ref().ok());
    let result = result.map_err(|error| match requoted {
        Some(prompt) if error.kind == ErrorKind::InvalidArguments => {
            error.hint(format!("Quote the prompt and its arguments together: --prompt {prompt}"))
        }
        _ => error,
    })?;
    format.show(&result, |result| {
        if shown.trim() == result.answer.trim() {
            Ok(())
        } else {
            terminal::data_line(&result.answer)
        }
    })?;
    judge(&result)
}

/// Says so if a turn ended without a whole answer.
pub fn judge(result: &AskResult) -> Result<()> {
    match result.finish_reason.as_str() {
        "max_rounds" => {
            return Err(ErrorKind::ModelError
                .error(
                    "the model was still calling tools at the limit on rounds (limits.modelRounds)",
                )
                .hint("Ask for less at once, raise the limit, or see what it did with --trace."));
        }
        "length" => {
            terminal::warn("the answer was cut at the token limit", Some("Raise --max-tokens."))
        }
        "refusal" => terminal::warn("the model declined to answer", None),
        "stop" if result.answer.trim().is_empty() => {
            terminal::warn("the model's answer is empty", None)
        }
        "stop" => {}
        other => return Err(unfinished(other)),
    }
    Ok(())
}

/// The error for a turn that ended with no answer, or with only part of one.
pub fn unfinished(finish_reason: &str) -> Error {
    match finish_reason {
        "repeated_failure" => ErrorKind::ModelError
            .error("the model made the same failing call three times")
            .hint("See the call with --trace. A larger model may do better."),
        other => ErrorKind::ModelError
            .error(format!("the model's reply did not end normally ({other}), so it is not whole"))
            .hint("Ask again."),
    }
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
        let wanted = self.stdin || self.question == ["-"];
        let piped = piped(wanted, has_subject)?.filter(|text| !text.trim().is_empty());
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
            ..self.options.into_params()
        })
    }
}

fn piped(wanted: bool, has_subject: bool) -> Result<Option<String>> {
    if !wanted && !input::stdin_is_piped() {
        return Ok(None);
    }
    if !wanted && has_subject && !input::stdin_is_ready_within(STDIN_TIMEOUT) {
        terminal::warn(
            &format!("nothing came on stdin in {} s, so it is left out", STDIN_TIMEOUT.as_secs()),
            Some("Add --stdin to wait for a slow command, or close stdin not to wait at all."),
        );
        return Ok(None);
    }
    input::stdin().map(Some)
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
