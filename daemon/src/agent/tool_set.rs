//! The tools of one turn, under the names that the model knows them by. When there are too many to
//! show, the model gets the three meta-tools in their place.

use std::collections::HashMap;
use std::sync::Arc;

use swb_protocol::{Error, Json, Object, Problem, Result, Severity};

use super::compaction::tokens;
use super::warning::warning;
use crate::access::names::Names;
use crate::access::{Audience, Naming, Offer, View};
use crate::blocking::{self, ANY_SIZE};
use crate::config::Model;
use crate::model::{self, Aliases, MAX_TOOL_NAME, ToolSpec};
use crate::tools::meta_tools::{self, Dispatched};
use crate::tools::{Item, Listing};

/// Search is no smaller than a list this short, and costs a round.
const ALWAYS_SHOWN: usize = 8;

pub struct ToolSet {
    view: Arc<View>,
    /// `None` in search mode, where the names are the view's.
    names: Option<Names>,
    aliases: HashMap<String, Aliases>,
}

/// What a model's call comes to.
pub enum Resolved<'a> {
    Tool(&'a Offer, Json),
    /// A meta-tool's answer.
    Text(String),
}

impl ToolSet {
    /// Also returns what to show the model, and what to tell the user about the tools left out.
    pub async fn new(
        listing: Listing,
        model: &Model,
        token_budget: usize,
    ) -> (Self, Vec<ToolSpec>, Vec<Problem>) {
        let model = model.clone();
        blocking::compute(ANY_SIZE, move || Self::build(listing, &model, token_budget)).await
    }

    fn build(
        listing: Listing,
        model: &Model,
        token_budget: usize,
    ) -> (Self, Vec<ToolSpec>, Vec<Problem>) {
        let view = Arc::clone(&listing.view);
        let tools = || view.shown_to(Audience::Model).map(|offer| (&*offer.server, &offer.item));
        let mut problems = warnings(listing);
        let count = tools().count();
        // One place is kept for the tool that pages through long results.
        let too_many = count >= model::max_tools(model);
        let size = || tools().map(|(_, tool)| shown_size(tool)).sum::<usize>();
        if too_many || count > ALWAYS_SHOWN && size() > token_budget {
            let tools: Vec<Object> =
                meta_tools::tools().members().read("tools").unwrap_or_default();
            let specs = tools
                .into_iter()
                .map(|tool| spec(&tool.read::<String>("name").unwrap_or_default(), tool));
            let specs = specs.filter_map(|spec| model::fit(model, spec).ok()).collect();
            return (Self { view, names: None, aliases: HashMap::new() }, specs, problems);
        }
        let names =
            Names::new(tools().map(|(server, tool)| (server, tool.key.as_str())), MAX_TOOL_NAME);
        let mut specs = Vec::new();
        let mut aliases = HashMap::new();
        for (server, tool) in tools() {
            let name = names.name(server, &tool.key).expect("every pair was given a name");
            match model::fit(model, spec(name, tool.raw.members())) {
                Ok(mut spec) => {
                    aliases.insert(name.to_owned(), Aliases::apply(model, &mut spec));
                    specs.push(spec);
                }
                Err(why) => problems.push(left_out(server, &tool.key, &why)),
            }
        }
        // A provider's prompt cache then outlives a server's change of order.
        specs.sort_by(|a, b| a.name.cmp(&b.name));
        (Self { view, names: Some(names), aliases }, specs, problems)
    }

    /// The error is worded for the model.
    pub async fn resolve(&self, name: &str, arguments: Json) -> Result<Resolved<'_>> {
        let mut dispatched = None;
        if self.names.is_none() {
            let view = std::future::ready(Ok(Arc::clone(&self.view)));
            dispatched =
                meta_tools::dispatch(name, &arguments.members(), Naming::Merged, view).await;
        }
        let (name, arguments) = match dispatched.transpose()? {
            Some(Dispatched::Text(text)) => return Ok(Resolved::Text(text)),
            Some(Dispatched::Call(name, arguments)) => (name, arguments),
            None => (name.to_owned(), arguments),
        };
        let found = self.view.find_for_model(&name, Naming::Given(self.names()));
        let offer = found.map_err(|error| self.not_run(error))?;
        let arguments = match self.aliases.get(&name) {
            Some(aliases) => aliases.restore(arguments),
            None => arguments,
        };
        Ok(Resolved::Tool(offer, arguments))
    }

    pub fn offers_tools_of(&self, server: &str) -> bool {
        self.view.shown_to(Audience::Model).any(|offer| &*offer.server == server)
    }

    /// The warning for a tool that the provider has refused, by the name that the model had for it.
    pub fn refused(&self, name: &str, why: &str) -> Problem {
        let (server, tool) = self.names().resolve(name).unwrap_or(("switchboard", name));
        left_out(server, tool, why)
    }

    fn names(&self) -> &Names {
        self.names.as_ref().unwrap_or_else(|| self.view.names())
    }

    fn not_run(&self, mut error: Error) -> Error {
        let usual = match self.names {
            Some(_) => "Call only the tools that you were given.",
            None => meta_tools::INSTRUCTIONS,
        };
        error.message = format!("Not run: {}.", error.message);
        error.hint.get_or_insert_with(|| usual.to_owned());
        error
    }
}

fn left_out(server: &str, tool: &str, why: &str) -> Problem {
    warning(
        Some(server),
        format!("{server}.{tool} is left out, since this model cannot take it: {why}"),
        "It still works with `swb call`. excludeTools silences this warning.".into(),
    )
}

fn spec(name: &str, mut tool: Object) -> ToolSpec {
    let parameters = tool.remove("inputSchema").unwrap_or_default();
    ToolSpec { name: name.into(), description: tool.read("description"), parameters }
}

fn shown_size(tool: &Item) -> usize {
    let members = tool.raw.members();
    ["name", "description", "inputSchema"]
        .iter()
        .filter_map(|key| members.get(key))
        .map(|json| tokens(json.text()))
        .sum()
}

/// What the user should know about the tools that the model will not see.
fn warnings(listing: Listing) -> Vec<Problem> {
    let no_tools = listing.view.shown_to(Audience::Model).next().is_none().then(|| {
        warning(
            None,
            "there are no tools, so the model answers without any".into(),
            "See the servers with `swb status`, or add one with `swb add`.".into(),
        )
    });
    let problems = listing.problems.into_iter();
    let problems = problems.map(|problem| Problem { severity: Severity::Warning, ..problem });
    problems.chain(no_tools).collect()
}
