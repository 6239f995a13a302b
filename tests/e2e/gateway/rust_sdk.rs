//! rmcp, the official Rust SDK, as a host. Its typed model refuses any message of the wrong shape.

use std::process::Stdio;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode, ProtocolVersion, ReadResourceRequestParams};
use rmcp::service::{ClientLifecycleMode, RoleClient, RunningService, serve_client_with_lifecycle};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::web::Web;
use super::*;

async fn attach(world: &World, route: Route, era: Era) -> RunningService<RoleClient, ()> {
    let lifecycle = match era {
        Era::Legacy => ClientLifecycleMode::Initialize,
        Era::Modern => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
        }
    };
    if let Route::Http = route {
        #[allow(deprecated, reason = "it is the provider that the daemon is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let web = Web::of(world);
        let config =
            StreamableHttpClientTransportConfig::with_uri(format!("http://{}/mcp", web.address));
        let transport = StreamableHttpClientTransport::from_config(config.auth_header(web.token));
        return serve_client_with_lifecycle((), transport, lifecycle).await.unwrap();
    }
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_swb"));
    command.arg("mcp").env_clear().envs(world.environment()).current_dir(world.path("work"));
    let bridge = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let pipes = (bridge.stdout.unwrap(), bridge.stdin.unwrap());
    serve_client_with_lifecycle((), pipes, lifecycle).await.unwrap()
}

#[tokio::test]
async fn rmcp_lists_calls_and_reads_on_both_routes_in_both_eras() {
    let world = World::new();
    let counter = world.fixture("fx");
    let other = rich(&world, "a", Era::Modern);
    world.config(config(json!({"fx": counter.entry(), "a": other.entry()})));
    let ways =
        [Route::Stdio, Route::Http].into_iter().flat_map(|route| ERAS.map(|era| (route, era)));
    for (count, (route, era)) in (1..).zip(ways) {
        let host = attach(&world, route, era).await;
        let about = host.peer_info().unwrap();
        assert_eq!(about.capabilities.tools.as_ref().unwrap().list_changed, Some(true));

        let tools = host.list_all_tools().await.unwrap();
        assert!(tools.iter().any(|tool| tool.name == "fx_counter"));
        let result = host.call_tool(CallToolRequestParams::new("fx_counter")).await.unwrap();
        assert_eq!(text_of(&json!(result)), count.to_string());
        let read = host.read_resource(ReadResourceRequestParams::new("a://own")).await.unwrap();
        assert_mentions(json!(read), &["a has a://own"]);

        match host.call_tool(CallToolRequestParams::new("fx_countre")).await {
            Err(ServiceError::McpError(error)) => assert_eq!(error.code, ErrorCode::INVALID_PARAMS),
            other => panic!("an unknown tool gave {other:?}"),
        }
        host.cancel().await.unwrap();
    }
    assert_eq!(counter.starts().len(), 1);
}
