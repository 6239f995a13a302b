//! The built-in `demo` server. It is an ordinary MCP server on stdio, run as a child process, so
//! the first command takes the same path as every later one.

use std::process::ExitCode;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::handler::server::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult,
    ListResourcesResult, PaginatedRequestParams, Prompt, PromptArgument, PromptMessage,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, Role, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

const GUIDE_URI: &str = "demo://guide";
const GUIDE: &str = "\
Switchboard runs each MCP server once and shares it between all your shells, editors and agents.
Run `swb call demo.counter` in two terminals: both advance the same count.
Add a server of your own with `swb add`.";

/// Serves until stdin closes.
pub fn run() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("the demo server stopped: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        Demo::default().serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    });
    // A read of stdin cannot be cancelled, and dropping the runtime would wait for it.
    runtime.shutdown_background();
    outcome
}

#[derive(Default)]
struct Demo {
    count: AtomicU64,
}

#[derive(Deserialize, JsonSchema)]
struct Operands {
    a: f64,
    b: f64,
}

#[tool_router]
impl Demo {
    #[tool(description = "Add two numbers", annotations(read_only_hint = true))]
    fn add(&self, Parameters(Operands { a, b }): Parameters<Operands>) -> String {
        (a + b).to_string()
    }

    #[tool(description = "Multiply two numbers", annotations(read_only_hint = true))]
    fn multiply(&self, Parameters(Operands { a, b }): Parameters<Operands>) -> String {
        (a * b).to_string()
    }

    #[tool(
        description = "Advance a counter that all clients share, and return it",
        annotations(read_only_hint = false, destructive_hint = false)
    )]
    fn counter(&self) -> String {
        (self.count.fetch_add(1, Ordering::Relaxed) + 1).to_string()
    }
}

/// Built once: by default the handler would build the router again for every call.
static TOOLS: LazyLock<ToolRouter<Demo>> = LazyLock::new(Demo::tool_router);

#[tool_handler(router = TOOLS)]
impl ServerHandler for Demo {
    fn get_info(&self) -> ServerConfig {
        let offers = ServerCapabilities::builder().enable_tools().enable_resources();
        ServerConfig::new(offers.enable_prompts().build())
            .with_server_info(Implementation::new("swb-demo", swb_protocol::VERSION))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let guide = Resource::new(GUIDE_URI, "guide")
            .with_description("What to try next")
            .with_mime_type("text/plain");
        Ok(ListResourcesResult::with_all_items(vec![guide]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != GUIDE_URI {
            let message = format!("no resource {}; the only one is {GUIDE_URI}", request.uri);
            return Err(ErrorData::resource_not_found(message, None));
        }
        Ok(ReadResourceResult::new(vec![ResourceContents::text(GUIDE, GUIDE_URI)]).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let topic = PromptArgument::new("topic").with_required(true);
        let explain =
            Prompt::new("explain", Some("Ask for a short explanation"), Some(vec![topic]));
        Ok(ListPromptsResult::with_all_items(vec![explain]))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let topic = request.arguments.as_ref().and_then(|given| given.get("topic")?.as_str());
        let ("explain", Some(topic)) = (request.name.as_str(), topic) else {
            return Err(ErrorData::invalid_params("the only prompt is explain(topic)", None));
        };
        let text = format!("Explain {topic} in three sentences, with one example.");
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).into())
    }
}
