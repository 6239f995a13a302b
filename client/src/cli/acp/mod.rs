//! `swb acp`: the daemon's agent for editors, over version 1 of the Agent Client Protocol.
//!
//! The protocol's handlers hold its dispatch loop, so none of them waits: each session has a thread
//! that does. This is the only command of the client that starts an executor.

mod editor;
mod permission;
mod prompt;
mod servers;
mod session;
mod sessions;
mod transcript;
mod turn;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, Implementation, InitializeRequest,
    InitializeResponse, ListSessionsRequest, LoadSessionRequest, McpCapabilities,
    NewSessionRequest, PromptCapabilities, PromptRequest, SessionCapabilities,
    SessionCloseCapabilities, SessionListCapabilities,
};
use agent_client_protocol::{
    self as acp, Agent, Stdio, on_receive_notification, on_receive_request,
};
use swb_protocol::{AskParams, ErrorKind, Result, VERSION};

use self::editor::reply;
use self::sessions::AcpSessions;
use crate::cli::client::{ProfileOption, SessionOption};

pub const HELP: &str = "\
An editor runs this command. Each of its sessions is a stored chat, which the shell can continue.

Examples:
  swb acp
  swb acp --model local --server math";

#[derive(clap::Args)]
pub struct Args {
    /// A model from the config [default: the chat's last one, or defaultModel]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Offer only this server's tools (repeatable)
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    #[command(flatten)]
    profile: ProfileOption,
    #[command(flatten)]
    session: SessionOption,
}

/// Serves until the editor closes stdin. The daemon then cancels what was running.
pub fn run(Args { model, servers, profile, session }: Args) -> Result<()> {
    profile.apply();
    session.apply();
    let sessions = AcpSessions::new(AskParams { model, servers, ..AskParams::default() });
    let executor = tokio::runtime::Builder::new_current_thread().build();
    let executor = executor
        .map_err(|error| ErrorKind::Internal.error(format!("cannot start an executor: {error}")))?;
    executor.block_on(serve(&sessions)).map_err(|error| {
        ErrorKind::Unreachable.error(format!("lost the connection to the editor: {error}"))
    })
}

async fn serve(sessions: &AcpSessions) -> acp::Result<()> {
    Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(introduction()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, editor| {
                sessions.create(request, responder, editor);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, editor| {
                sessions.load(request, responder, editor);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: ListSessionsRequest, responder, _| {
                sessions::list(request, responder);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, _| {
                sessions.prompt(request, responder);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: CloseSessionRequest, responder, _| {
                reply(responder, sessions.close(&request.session_id));
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notice: CancelNotification, _| {
                sessions.cancel(&notice.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new())
        .await
}

/// An editor that asks for another version is told ours, and decides whether to go on.
fn introduction() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("swb", VERSION).title("Switchboard"))
}
