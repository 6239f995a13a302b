//! A session that its server has lost is replaced, however the server says so. One that lives is kept.

use hyper_util::rt::TokioIo;
use rmcp::transport::streamable_http_server::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{tool, tool_router};
use tokio::sync::oneshot;

use super::*;
use crate::gateway::host::{Era, Host, Route, View};

fn error(status: u16, id: &str, message: &str) -> String {
    format!(
        r#"{status} {{"jsonrpc":"2.0","id":{id},"error":{{"code":-32000,"message":"{message}"}}}}"#
    )
}

#[test]
fn a_dead_session_is_replaced_and_the_call_goes_again_only_if_it_cannot_have_run() {
    let (world, fixture, _running) = hosted(|_| json!({}));
    let mut session = world.call("r.work");
    for (refusal, goes_again) in [
        ("404".to_owned(), true),
        ("401 Unauthorized: Session not found".to_owned(), true),
        ("403 who are you?".to_owned(), true),
        ("410 gone".to_owned(), true),
        ("422 <html>Sitzung abgelaufen</html>".to_owned(), true),
        (error(400, "null", "Server not initialized"), true),
        (error(409, "ID", "stale"), false),
        (error(200, "ID", "please start again"), false),
        ("500 TypeError".to_owned(), false),
        (error(503, "null", "no such replica"), false),
    ] {
        world.write("refusal", &refusal);
        world.write("epoch", &refusal);
        let before = fixture.calls("work");
        assert_eq!(world.run(&["call", "r.work"]).code == Some(0), goes_again, "{refusal}");
        assert_eq!(fixture.calls("work") - before, usize::from(goes_again), "{refusal}");
        assert_ne!(std::mem::replace(&mut session, world.call("r.work")), session, "{refusal}");
    }
}

#[test]
fn a_tools_own_refusal_is_never_sent_again_and_a_session_that_lives_is_kept() {
    let (world, fixture, _running) = hosted(|_| json!({}));
    world.write("refusal", error(200, "ID", "invalid session id"));
    for forget in [false, true] {
        for refusal in [
            "404".to_owned(),
            "400 boom".to_owned(),
            "502".to_owned(),
            error(404, "ID", "Session not found"),
            error(200, "ID", "invalid session id"),
        ] {
            let (session, before) = (world.call("r.work"), fixture.calls("work"));
            let mut client = world.client();
            let id = client.start_call("r.work", json!({"refusal": refusal, "forget": forget}));
            assert!(client.reply(id)["error"].is_object());
            assert_eq!(fixture.calls("work"), before + 1, "{refusal}");
            assert_eq!(world.call("r.work") != session, forget, "{refusal}");
        }
    }
    let session = world.call("r.work");
    for outage in ["429", "500", "502", "503", "401", "403"] {
        world.write("outage", outage);
        assert_ne!(world.run(&["call", "r.work"]).code, Some(0));
        world.write("outage", "");
        assert_eq!(world.call("r.work"), session, "{outage}");
    }
}

/// `start` takes a port, or 0 for any, and returns the port and what keeps the server running.
fn a_host_outlasts_restarts<T>(world: &World, keys: Value, start: impl Fn(u16) -> (u16, T)) {
    let (port, mut running) = start(0);
    let mut entry = keys;
    entry["url"] = format!("http://127.0.0.1:{port}/mcp").into();
    world.servers(json!({"r": entry}));
    let mut host = Host::attach(world, (Route::Stdio, Era::Legacy), View::only("r"));
    let mut pid = host.call("pid", json!({}));
    for _ in 0..2 {
        drop(running);
        running = start(port).1;
        let next = host.call("pid", json!({}));
        // The host's model is also told that the server's state was reset.
        let next = next.split_whitespace().find(|it| it.parse::<u32>().is_ok()).expect(&next);
        assert_ne!(std::mem::replace(&mut pid, next.to_owned()), next);
    }
    assert_eq!(world.server("r")["state"], "ready");
}

#[test]
fn a_host_outlasts_restarts_on_the_typescript_sdk() {
    let world = World::new();
    a_host_outlasts_restarts(&world, json!({}), |port| {
        let node = world
            .command(&*pins::NODE)
            .env("NODE_PATH", pins::installed("node").join("node_modules"));
        let running = node
            .args([repo("tests/data/fixtures/sdk_http_server.cjs")])
            .args([port.to_string()])
            .spawn();
        running.wait_for("is open");
        (running.wait_for("port ").split(' ').next().unwrap().parse().unwrap(), running)
    });
}

#[test]
fn a_host_outlasts_restarts_on_the_python_sdk() {
    let world = World::new();
    a_host_outlasts_restarts(&world, json!({}), |port| {
        let mut server = Server { kind: ("mcp-1.30", "http"), port, process: None };
        server.start(&world);
        (server.port, server)
    });
}

#[derive(Clone)]
struct RustServer(u32);

#[tool_router(server_handler)]
impl RustServer {
    #[tool]
    fn pid(&self) -> String {
        self.0.to_string()
    }
}

/// Dropping it ends the server's runtime, with its connections and sessions.
struct RustRun(Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>);

impl Drop for RustRun {
    fn drop(&mut self) {
        let (stop, thread) = self.0.take().unwrap();
        drop(stop);
        thread.join().unwrap();
    }
}

#[test]
fn a_host_outlasts_restarts_on_the_rust_sdk() {
    for keys in [json!({"protocol": "2025-11-25"}), json!({})] {
        a_host_outlasts_restarts(&World::new(), keys, |port| {
            let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
            listener.set_nonblocking(true).unwrap();
            let (port, run) = (listener.local_addr().unwrap().port(), fastrand::u32(..));
            let serve = async move {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                let sessions = Arc::new(LocalSessionManager::default());
                let mcp = StreamableHttpService::new(
                    move || Ok(RustServer(run)),
                    sessions,
                    Default::default(),
                );
                while let Ok((stream, _)) = listener.accept().await {
                    let mcp = mcp.clone();
                    let service = hyper::service::service_fn(move |request| {
                        let mcp = mcp.clone();
                        async move { io::Result::Ok(mcp.handle(request).await) }
                    });
                    let http = hyper::server::conn::http1::Builder::new();
                    tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
                }
            };
            let (stop, stopped) = oneshot::channel();
            let thread = thread::spawn(|| {
                let runtime =
                    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                runtime.spawn(serve);
                let _ = runtime.block_on(stopped);
            });
            (port, RustRun(Some((stop, thread))))
        });
    }
}
