//! `models`: lists the configured models and checks that each one's server answers.

use swb_protocol::{
    ErrorKind, ModelList, ModelListParams, ModelStatus, ModelsList, Result, Severity,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, BAD, CAUTION, DIM, GOOD, NAME, StyledText, Table};

pub fn run(name: Option<String>, format: Format) -> Result<()> {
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
