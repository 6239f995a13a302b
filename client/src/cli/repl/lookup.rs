//! The names that the daemon offers to a chat: models, prompts, resources and tools.

use swb_protocol::{
    ListParams, Listed, ModelListParams, ModelStatus, ModelsList, PromptsList, ResourcesList,
    Result, ToolListParams, ToolsList,
};

use crate::cli::client::CliClient;
use crate::cli::ui::results::JsonView;

/// Every model, or the one that `name` stands for.
pub fn models(client: &mut CliClient, name: Option<&str>) -> Result<Vec<ModelStatus>> {
    let params = ModelListParams { name: name.map(Into::into), check: false };
    Ok(client.request::<ModelsList>("Listing models", &params)?.models)
}

pub fn default_model(client: &mut CliClient) -> Result<Option<String>> {
    Ok(models(client, None)?.into_iter().find(|model| model.default).map(|model| model.name))
}

/// What may follow `command`. It is asked for at each Tab, so it is never stale, and with no
/// spinner, which would overwrite the line that is being edited.
pub fn names(command: &str) -> Result<Vec<String>> {
    let mut client = CliClient::open()?.into_inner();
    let all = ListParams::default();
    let spelled = |items: Vec<Listed>, spell: fn(&JsonView<'_>) -> Option<String>| {
        items.iter().filter_map(|item| spell(&JsonView::of(item))).collect()
    };
    Ok(match command {
        "/model" => {
            let models = client.request::<ModelsList>(&ModelListParams::default())?.models;
            models.into_iter().map(|model| model.name).collect()
        }
        "/prompt" => spelled(client.request::<PromptsList>(&all)?.prompts, |prompt| {
            Some(format!("{}.{} ", prompt.text("server")?, prompt.text("name")?))
        }),
        "/resource" => {
            spelled(client.request::<ResourcesList>(&all)?.resources, |it| it.text("uri"))
        }
        "/tools" => spelled(client.request::<ToolsList>(&ToolListParams::default())?.tools, |it| {
            it.text("name")
        }),
        _ => Vec::new(),
    })
}
