//! `models`: adds a model, or lists them, and checks that each one's server answers.

use swb_protocol::{
    ErrorKind, ModelAddParams, ModelList, ModelListParams, ModelStatus, ModelsAdd, ModelsList,
    Object, Result, Severity,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::input::usage;
use crate::cli::ui::terminal::{self, BAD, CAUTION, DIM, GOOD, NAME, StyledText, Table};

pub const USAGE: &str =
    "swb models [NAME]\n       swb models add <NEW> --url <URL> --model <ID> [OPTIONS]";
pub const HELP: &str = "\
Examples:
  swb models
  swb models add local --url http://127.0.0.1:11434/v1 --model qwen3
  swb models add router --url https://openrouter.ai/api/v1 --model x/y --key-env OPENROUTER_API_KEY";

#[derive(clap::Args)]
pub struct Args {
    /// Check this model only
    name: Option<String>,
    /// After `add`: the name to give the model
    new: Option<String>,
    /// Its API's address, which usually ends in /v1
    #[arg(long, requires = "new")]
    url: Option<String>,
    /// The provider's name for it [default: NEW]
    #[arg(long, value_name = "ID", requires = "new")]
    model: Option<String>,
    /// The API that it speaks [default: by its address]
    #[arg(long, value_parser = ["chat", "responses", "messages"], requires = "new")]
    api: Option<String>,
    /// The variable that holds its key
    #[arg(long, value_name = "VARIABLE", value_parser = variable, requires = "new")]
    key_env: Option<String>,
    /// Replace a model of that name
    #[arg(long, requires = "new")]
    replace: bool,
}

pub fn run(
    Args { name, new, url, model, api, key_env, replace }: Args,
    format: Format,
) -> Result<()> {
    let Some(new) = new else { return check(name, format) };
    if name.as_deref() != Some("add") {
        return Err(usage("name one model to check, or write: swb models add NAME --url URL"));
    }
    let key = key_env.map(|name| format!("${{{name}}}"));
    let given = [("api", api), ("baseUrl", url), ("model", model), ("apiKey", key)];
    let mut entry = Object::default();
    for (key, value) in given.iter().filter(|(_, value)| value.is_some()) {
        entry.set(key, value);
    }
    let params = ModelAddParams { name: new.clone(), entry: entry.to_json(), replace };
    let file = CliClient::open()?.request::<ModelsAdd>("Adding the model", &params)?.file;
    terminal::say(format!("Added the model {new:?} to {}", file.display()));
    check(Some(new), format)
        .map_err(|error| error.hint("The entry stays. To correct it, pass --replace."))
}

/// A key that is pasted here by mistake must not be written to the config as a variable's name.
fn variable(name: &str) -> Result<String, &'static str> {
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_key =
        name.len() >= 24 && name.contains(char::is_lowercase) && name.contains(char::is_numeric);
    (is_name && !is_key)
        .then(|| name.to_owned())
        .ok_or("expected a variable's name, such as OPENAI_API_KEY")
}

fn check(name: Option<String>, format: Format) -> Result<()> {
    let params = ModelListParams { name, check: true };
    let list = CliClient::open()?.request::<ModelsList>("Checking models", &params)?;
    format.show(&list, print)?;
    terminal::problems(list.models.iter().filter_map(|model| model.problem.as_ref()));
    match list.models.iter().filter(|model| severity(model) == Some(Severity::Error)).count() {
        0 => Ok(()),
        failed => Err(ErrorKind::ModelError
            .error(format!("{failed} of {} failed the check", list.models.len()))),
    }
}

fn print(ModelList { models }: &ModelList) -> Result<()> {
    let mut table = Table::with_header(&["NAME", "CHECK", "API", "MODEL", "URL"]);
    for model in models {
        let mut name = StyledText::of(NAME, &model.name);
        if model.default {
            name = name.styled(DIM, " (default)");
        }
        let check = match severity(model) {
            None => StyledText::of(GOOD, "ok"),
            Some(Severity::Warning) => StyledText::of(CAUTION, "unlisted"),
            Some(_) => StyledText::of(BAD, "failed"),
        };
        let facts = [&model.api, &model.model, &model.base_url];
        let facts = facts.map(|fact| StyledText::from(fact.as_deref().unwrap_or("-")));
        table.row([name, check].into_iter().chain(facts));
    }
    table.print()
}

fn severity(model: &ModelStatus) -> Option<Severity> {
    model.problem.as_ref().map(|problem| problem.severity)
}
