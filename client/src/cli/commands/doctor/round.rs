//! One real tool round. The model is offered a private copy of the demo server and nothing else,
//! so whatever it calls has no effect on the user's servers.

use serde_json::json;
use swb_protocol::{
    AskParams, AskResult, AttachParams, ChatsAsk, ErrorKind, Object, Result, Role, ServersAttach,
};

use super::report::{Check, Stage};
use crate::cli::client::CliClient;

const SERVER: &str = "doctor";
const QUESTION: &str =
    "Use the add tool to add 317 and 425, then answer with the result in digits.";
const SUM: &str = "742";

pub fn check(client: &mut CliClient, model: &str) -> Result<Check> {
    let check = |detail: &str| Check::new(Stage::Round, Some(model), detail);
    match ask(client, model).and_then(|turn| judge(&turn)) {
        Ok(()) => Ok(check("the model called a tool and used its result")),
        Err(error) if error.kind == ErrorKind::Cancelled => Err(error),
        Err(error) => Ok(check("").error([error])),
    }
}

fn ask(client: &mut CliClient, model: &str) -> Result<AskResult> {
    let label = format!("Trying a tool round with {model}");
    let demo = json!({"command": "swb", "args": ["demo-server"], "includeTools": ["add"]});
    let servers = Object::default().with(SERVER, &demo);
    client.request::<ServersAttach>(&label, &AttachParams { servers })?;
    let params = AskParams {
        question: QUESTION.into(),
        model: Some(model.into()),
        servers: vec![SERVER.into()],
        allow: vec![format!("{SERVER}.add")],
        ..AskParams::default()
    };
    client.request::<ChatsAsk>(&label, &params)
}

fn judge(AskResult { answer, messages, finish_reason, .. }: &AskResult) -> Result<()> {
    let fault = |what: String, fix: &str| Err(ErrorKind::ModelError.error(what).hint(fix));
    let results: Vec<_> = messages.iter().filter(|message| message.role == Role::Tool).collect();
    let ran = results.iter().any(|result| !result.is_error);
    match results.last() {
        Some(_) if ran && answer.contains(SUM) => Ok(()),
        _ if finish_reason == "length" => fault(
            "the model ran out of tokens before it had finished".into(),
            "Raise its maxTokens, or give it a larger context.",
        ),
        None => fault(
            format!("the model did not call the tool, and answered: {answer:.200}"),
            "Use a model that supports tools, and turn them on in its server: --jinja for \
             llama-server, --enable-auto-tool-choice and --tool-call-parser for vLLM.",
        ),
        Some(last) if !ran => fault(
            format!("the model's tool call failed: {:.300}", last.content),
            "Try a larger model, or check its server's chat template.",
        ),
        Some(_) => fault(
            format!("the model did not arrive at {SUM} with the tool, and answered: {answer:.200}"),
            "Check that its server's chat template passes tool results on, or try a larger model.",
        ),
    }
}
