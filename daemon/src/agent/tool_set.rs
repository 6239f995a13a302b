//! The tools of one turn, under the names that the model knows them by. When there are too many to
//! show, the model gets the three meta-tools in their place.

use std::collections::HashMap;
use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Json, Object, Problem, Result, Severity, ToolCall};

use super::compaction::tokens;
use super::own_tools::{CLIENT, OwnTool};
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
    /// `None` if the turn has no server's tools.
    view: Option<Arc<View>>,
    /// `None` in search mode, where the names are the view's.
    names: Option<Names>,
    own: HashMap<String, OwnTool>,
    aliases: HashMap<String, Aliases>,
}

/// What a model's call comes to.
pub enum Resolved<'a> {
    Tool(&'a Offer, Json),
    Own(&'a OwnTool, Json),
    /// A meta-tool's answer.
    Text(String),
}

impl ToolSet {
    /// Also returns what to show the model, and what to tell the user about the tools left out.
    pub async fn new(
        listing: Option<Listing>,
        own: Vec<OwnTool>,
        model: &Model,
        token_budget: usize,
    ) -> Result<(Self, Vec<ToolSpec>, Vec<Problem>)> {
        let model = model.clone();
        blocking::compute(ANY_SIZE, move || {
            let view = listing.as_ref().map(|listing| Arc::clone(&listing.view));
            let mut set = Self {
                view,
                names: Some(Names::default()),
                own: HashMap::new(),
                aliases: HashMap::new(),
            };
            let mut specs =
                own.into_iter().map(|it| set.add_own(it, &model)).collect::<Result<Vec<_>>>()?;
            let mut problems = Vec::new();
            if let Some(listing) = listing {
                problems = warnings(&listing, specs.is_empty());
                set.add_servers(&listing.view, &model, token_budget, &mut specs, &mut problems);
            }
            // A provider's prompt cache then outlives a server's change of order.
            if set.names.is_some() {
                specs.sort_by(|a, b| a.name.cmp(&b.name));
            }
            Ok((set, specs, problems))
        })
        .await
    }

    fn add_own(&mut self, tool: OwnTool, model: &Model) -> Result<ToolSpec> {
        let name = tool.item.key.clone();
        let spec = self.offer(&name, &tool.item, model).map_err(|why| {
            ErrorKind::InvalidParams
                .error(format!("model {:?} cannot take the tool {name:?}: {why}", model.name))
        })?;
        self.own.insert(name, tool);
        Ok(spec)
    }

    fn add_servers(
        &mut self,
        view: &View,
        model: &Model,
        token_budget: usize,
        specs: &mut Vec<ToolSpec>,
        problems: &mut Vec<Problem>,
    ) {
        let tools = || view.shown_to(Audience::Model).map(|offer| (&*offer.server, &offer.item));
        let count = tools().count();
        // One place is kept for the tool that pages through long results.
        let too_many = count + specs.len() >= model::max_tools(model);
        let size = || tools().map(|(_, tool)| shown_size(tool)).sum::<usize>();
        if too_many || count > ALWAYS_SHOWN && size() > token_budget {
            let tools: Vec<Object> =
                meta_tools::tools().members().read("tools").unwrap_or_default();
            let search = tools
                .into_iter()
                .map(|tool| spec(&tool.read::<String>("name").unwrap_or_default(), tool));
            let search = search.filter(|spec| !self.own.contains_key(&spec.name));
            specs.extend(search.filter_map(|spec| model::fit(model, spec).ok()));
            self.names = None;
            return;
        }
        let names =
            Names::new(tools().map(|(server, tool)| (server, tool.key.as_str())), MAX_TOOL_NAME);
        for (server, tool) in tools() {
            let name = names.name(server, &tool.key).expect("every pair was given a name");
            let offered = match self.own.contains_key(name) {
                true => Err(format!("the client has a tool named {name}")),
                false => self.offer(name, tool, model),
            };
            match offered {
                Ok(spec) => specs.push(spec),
                Err(why) => problems.push(left_out(server, &tool.key, &why)),
            }
        }
        self.names = Some(names);
    }

    fn offer(&mut self, name: &str, tool: &Item, model: &Model) -> Result<ToolSpec, String> {
        let mut spec = model::fit(model, spec(name, tool.raw.members()))?;
        self.aliases.insert(name.to_owned(), Aliases::apply(model, &mut spec));
        Ok(spec)
    }

    /// The error is worded for the model.
    pub async fn resolve(&self, name: &str, arguments: Json) -> Result<Resolved<'_>> {
        if let Some(own) = self.own.get(name) {
            return Ok(Resolved::Own(own, self.restore_keys(name, arguments)));
        }
        let Some(view) = &self.view else {
            return Err(self.not_run(
                ErrorKind::UnknownName.error(format!("there is no tool named {name:?}")),
            ));
        };
        let mut dispatched = None;
        if self.names.is_none() {
            let view = std::future::ready(Ok(Arc::clone(view)));
            dispatched =
                meta_tools::dispatch(name, &arguments.members(), Naming::Merged, view).await;
        }
        let (name, arguments) = match dispatched.transpose()? {
            Some(Dispatched::Text(text)) => return Ok(Resolved::Text(text)),
            Some(Dispatched::Call(name, arguments)) => (name, arguments),
            None => (name.to_owned(), arguments),
        };
        let names = self.names.as_ref().unwrap_or_else(|| view.names());
        let offer = view
            .find_for_model(&name, Naming::Given(names))
            .map_err(|error| self.not_run(error))?;
        Ok(Resolved::Tool(offer, self.restore_keys(&name, arguments)))
    }

    /// The server and the tool that a call is for, to show to people.
    pub fn meaning_of(&self, call: &ToolCall) -> Option<(String, String)> {
        let view = self.view.as_ref().filter(|_| !self.own.contains_key(&call.name))?;
        let (server, tool) = match &self.names {
            Some(names) => names.resolve(&call.name)?,
            None => view.names().resolve(&meta_tools::called_name(call))?,
        };
        Some((server.to_owned(), tool.to_owned()))
    }

    /// The arguments under the tool's own keys, where the provider needed others.
    pub fn restore_keys(&self, name: &str, arguments: Json) -> Json {
        match self.aliases.get(name) {
            Some(aliases) => aliases.restore(arguments),
            None => arguments,
        }
    }

    pub fn offers_tools_of(&self, server: &str) -> bool {
        let mut offers = self.view.iter().flat_map(|view| view.shown_to(Audience::Model));
        offers.any(|offer| &*offer.server == server)
    }

    /// The warning for a tool that the provider has refused, by the name that the model had for it.
    pub fn refused(&self, name: &str, why: &str) -> Problem {
        let owner =
            if self.own.get(name).is_some_and(|it| it.is_clients) { CLIENT } else { "switchboard" };
        let (server, tool) =
            self.names.as_ref().and_then(|it| it.resolve(name)).unwrap_or((owner, name));
        left_out(server, tool, why)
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
fn warnings(listing: &Listing, has_no_others: bool) -> Vec<Problem> {
    let has_none = has_no_others && listing.view.shown_to(Audience::Model).next().is_none();
    let no_tools = has_none.then(|| {
        warning(
            None,
            "there are no tools, so the model answers without any".into(),
            "See the servers with `swb status`, or add one with `swb add`.".into(),
        )
    });
    let problems = listing.problems.iter().cloned();
    let problems = problems.map(|problem| Problem { severity: Severity::Warning, ..problem });
    problems.chain(no_tools).collect()
}
