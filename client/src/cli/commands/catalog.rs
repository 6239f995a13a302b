//! `tools`, `resources` and `prompts`: what the servers offer, one line each.
//!
//! A list says on stderr what it leaves out, and an empty one says what to do next.

use std::num::NonZeroUsize;

use swb_protocol::{
    ErrorKind, ListParams, Listed, Problem, PromptsList, ResourcesList, Result, ToolListParams,
    ToolName, ToolsGet, ToolsList, swb_command,
};

use super::Format;
use super::once::Once;
use crate::cli::client::{CliClient, ProfileOption};
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, BOLD, DIM, NAME, PLAIN, StyledText, Table};

#[derive(clap::Args, Default)]
pub struct ToolsArgs {
    /// Only this server's tools, or this one tool
    #[arg(value_name = "SERVER[.TOOL]")]
    pub name: Option<String>,
    /// Only the tools that match these words, best first
    #[arg(long, value_name = "WORDS", num_args = 1..)]
    pub search: Vec<String>,
    /// Show at most this many
    #[arg(long, value_name = "COUNT")]
    pub limit: Option<NonZeroUsize>,
    #[command(flatten)]
    pub profile: ProfileOption,
    #[command(flatten)]
    pub once: Once,
}

pub fn tools(args: ToolsArgs, format: Format) -> Result<()> {
    let ToolsArgs { name, search, limit, profile, once } = args;
    profile.apply();
    let name = once.qualify(name);
    let search = (!search.is_empty()).then(|| search.join(" "));
    let params = ToolListParams { server: name, search, limit: limit.map(usize::from) };
    once.around(&mut CliClient::open()?, |client| list_tools(client, params, format))
}

fn list_tools(client: &mut CliClient, params: ToolListParams, format: Format) -> Result<()> {
    let list = match (client.request::<ToolsList>("Listing tools", &params), &params.server) {
        (Err(error), Some(name)) if error.kind == ErrorKind::UnknownName && name.contains('.') => {
            return describe(client, name, format);
        }
        (list, _) => list?,
    };
    format.show(&list, |list| print_rows(&list.tools, |tool| vec![tool_signature(tool)]))?;
    if let Some(words) = params.search.as_ref().filter(|_| list.tools.is_empty()) {
        terminal::say(format!("No tool matches \"{words}\". To see them all, run: swb tools"));
    }
    footnotes(
        "tools",
        &ListParams { server: params.server },
        list.tools.is_empty() && params.search.is_none(),
        &list.pending,
        &list.problems,
    );
    Ok(())
}

/// Shows one tool in full.
pub fn describe(client: &mut CliClient, name: &str, format: Format) -> Result<()> {
    let name = ToolName { server: None, name: name.to_owned() };
    let tool = client.request::<ToolsGet>("Listing tools", &name)?;
    format.show(&tool, |tool| terminal::print(in_full(&JsonView::of(tool))))
}

pub fn resources(server: Option<String>, format: Format) -> Result<()> {
    let params = ListParams { server };
    let list = CliClient::open()?.request::<ResourcesList>("Listing resources", &params)?;
    let all = || list.resources.iter().chain(&list.resource_templates);
    format.show(&list, |_| {
        print_rows(all(), |resource| {
            let uri = resource.text("uri").or_else(|| resource.text("uriTemplate"));
            vec![field(resource, "server").into(), StyledText::of(NAME, uri.unwrap_or_default())]
        })
    })?;
    footnotes("resources", &params, all().next().is_none(), &list.pending, &list.problems);
    Ok(())
}

pub fn prompts(server: Option<String>, format: Format) -> Result<()> {
    let params = ListParams { server };
    let list = CliClient::open()?.request::<PromptsList>("Listing prompts", &params)?;
    format
        .show(&list, |list| print_rows(&list.prompts, |prompt| vec![prompt_signature(prompt)]))?;
    footnotes("prompts", &params, list.prompts.is_empty(), &list.pending, &list.problems);
    Ok(())
}

fn print_rows<'a>(
    items: impl IntoIterator<Item = &'a Listed>,
    cells: impl Fn(&JsonView<'_>) -> Vec<StyledText>,
) -> Result<()> {
    let mut table = Table::described();
    for item in items.into_iter().map(JsonView::of) {
        table.row(cells(&item).into_iter().chain([StyledText::of(DIM, summary(&item))]));
    }
    table.print()
}

fn footnotes(
    what: &str,
    asked: &ListParams,
    empty: bool,
    pending: &[String],
    problems: &[Problem],
) {
    terminal::problems(problems);
    if !pending.is_empty() {
        let message = format!("still starting, so not listed: {}", pending.join(", "));
        terminal::warn(
            &message,
            Some(&format!("To wait for one, name it: {}", swb_command(what, &[&pending[0]]))),
        );
    } else if empty {
        terminal::say(match &asked.server {
            Some(server) => format!(
                "Server \"{server}\" offers no {what}. If it should, see: {}",
                swb_command("logs", &[server])
            ),
            None => format!(
                "No server offers {what}. Check them with `swb status`, or add one with `swb add`."
            ),
        });
    }
}

fn field(item: &JsonView<'_>, key: &str) -> String {
    item.text(key).unwrap_or_default()
}

fn full_name(item: &JsonView<'_>) -> StyledText {
    StyledText::of(NAME, format!("{}.{}", field(item, "server"), field(item, "name")))
}

fn tool_signature(tool: &JsonView<'_>) -> StyledText {
    let signature = field(tool, "signature");
    full_name(tool).plain(signature.strip_prefix(&field(tool, "name")).unwrap_or(&signature))
}

fn prompt_signature(prompt: &JsonView<'_>) -> StyledText {
    let spell =
        |it: &JsonView<'_>| field(it, "name") + if it.is_true("required") { "" } else { "?" };
    let arguments: Vec<_> = prompt.list("arguments").iter().flatten().map(spell).collect();
    full_name(prompt).plain(format!("({})", arguments.join(", ")))
}

/// The first line of the description, or failing that the title.
fn summary(item: &JsonView<'_>) -> String {
    let first_line = |key| Some(item.text(key)?.trim().lines().next()?.replace('\t', " "));
    first_line("description").or_else(|| first_line("title")).unwrap_or_default()
}

fn in_full(tool: &JsonView<'_>) -> Vec<StyledText> {
    let mut lines = vec![tool_signature(tool)];
    for text in ["title", "description"].into_iter().filter_map(|key| tool.text(key)) {
        lines.extend([StyledText::default(), StyledText::default().block(PLAIN, text.trim())]);
    }
    for (title, key) in
        [("Input", "inputSchema"), ("Output", "outputSchema"), ("Annotations", "annotations")]
    {
        if let Some(json) = tool.get(key) {
            lines.extend([
                StyledText::default(),
                StyledText::of(BOLD, title).plain(" ").block(PLAIN, json.pretty()),
            ]);
        }
    }
    lines
}
