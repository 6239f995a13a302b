//! Servers and models behind front ends, proxies and private certificates.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use crate::harness::*;

/// Starts `front_end.py`, and returns its address. Its certificates go in the config's folder.
fn front_end(world: &World, tls: Option<&[&str]>) -> (Running, String) {
    let python = if tls.is_some() { pins::python("fastmcp") } else { pins::PYTHON.clone() };
    let mut command = world.command(python).args([repo("tests/data/fixtures/front_end.py")]);
    if let Some(flags) = tls {
        command = command.args(["--tls".into(), world.path("swb")]).args(flags);
    }
    world.servers(json!({}));
    let server = command.spawn();
    server.wait_for(" is open");
    let port = server.wait_for("port ").split(' ').next().unwrap().to_owned();
    (server, format!("{}://127.0.0.1:{port}", if tls.is_some() { "https" } else { "http" }))
}

/// Puts the server `s` and the model `m` at `origin`, each with these further keys.
fn configure(world: &World, origin: &str, keys: Value) {
    let (mut server, mut model) = (keys.clone(), keys);
    server["url"] = json!(format!("{origin}/mcp"));
    model["baseUrl"] = json!(format!("{origin}/v1"));
    model["stream"] = json!(false);
    world.config(json!({"mcpServers": {"s": server}, "models": {"m": model}}));
    world.run(&["reload"]);
}

#[track_caller]
fn assert_both_work(world: &World) {
    assert_eq!(world.call("s.cookie"), "[]");
    assert_eq!(world.run(&["ask", "hello"]).ok().trim(), "hi");
}

#[test]
fn a_call_gets_through_each_kind_of_front_end() {
    let world = World::new();
    let (_server, origin) = front_end(&world, None);
    let names = ["guarded", "eager", "polled"];
    world.servers(names.iter().map(|it| (*it, json!({"url": format!("{origin}/{it}")}))).collect());
    for name in names {
        assert_eq!(world.call(&format!("{name}.cookie")), "[]", "{name}");
    }
}

#[test]
fn a_cookie_goes_back_to_its_own_server_alone_beside_the_entrys() {
    let world = World::new();
    let (_server, origin) = front_end(&world, None);
    world.servers(json!({
        "a": {"url": format!("{origin}/balanced"), "headers": {"Cookie": "own=1"}},
        "b": {"url": format!("{origin}/mcp")},
    }));
    assert_eq!(world.call("a.cookie"), "[own=1; replica=0]");
    assert_eq!(world.call("b.cookie"), "[]");
}

#[test]
fn a_refused_redirect_names_its_target_without_the_query() {
    let world = World::new();
    let (_server, origin) = front_end(&world, None);
    world.servers(json!({"a": {"url": format!("{origin}/moved")}}));
    world.run(&["call", "a.cookie"]).fails(3, &["redirects to https://elsewhere.example/mcp\n"]);
}

#[test]
fn a_private_authority_is_explained_and_then_trusted_by_key_or_by_a_callers_variable() {
    let world = World::new();
    let (_server, origin) = front_end(&world, Some(&[]));
    configure(&world, &origin, json!({}));
    for command in [&["call", "s.cookie"][..], &["ask", "hello"], &["doctor"]] {
        assert_mentions(world.run(command).both(), &["has a certificate", "caFile"]);
    }
    for variable in ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"] {
        world.swb(&["ask", "hello"]).env(variable, world.path("swb/ca.pem")).run().ok();
    }
    world.swb(&["call", "s.cookie"]).env("SSL_CERT_FILE", world.path("swb/ca.pem")).run().ok();
    configure(&world, &origin, json!({"caFile": "ca.pem"}));
    assert_both_work(&world);
    configure(&world, &origin, json!({"caFile": "ca.key"}));
    world.wait_for_problem("ca.key holds no PEM certificate");
}

#[test]
fn a_self_signed_certificate_counts_only_if_named_current_and_for_this_host() {
    for (served, named, fault) in [
        ("own", "own", None),
        ("own", "ca", Some("self-signed")),
        ("expired", "expired", Some("has expired")),
        ("stranger", "stranger", Some("for another name")),
    ] {
        let world = World::new();
        let (_server, origin) = front_end(&world, Some(&["--serve", served]));
        configure(&world, &origin, json!({"caFile": format!("{named}.pem")}));
        match fault {
            Some(fault) => world.run(&["call", "s.cookie"]).fails(3, &[fault]),
            None => assert_both_work(&world),
        }
    }
}

#[test]
fn a_client_certificate_is_sent_from_two_files_or_from_one() {
    let world = World::new();
    let (_server, origin) = front_end(&world, Some(&["--demand-certificate"]));
    configure(&world, &origin, json!({"caFile": "ca.pem"}));
    world.run(&["call", "s.cookie"]).fails(3, &[]);
    let keys = json!({"caFile": "ca.pem", "clientCert": "client.pem", "clientKey": "client.key"});
    configure(&world, &origin, keys);
    assert_both_work(&world);
    world.write("swb/both.pem", world.read("swb/client.key") + &world.read("swb/client.pem"));
    configure(&world, &origin, json!({"caFile": "ca.pem", "clientCert": "both.pem"}));
    assert_both_work(&world);
}

#[test]
fn a_socks_proxy_carries_servers_and_models_and_resolves_their_names() {
    let world = World::new();
    let (_server, origin) = front_end(&world, None);
    let proxy = socks_proxy(origin.trim_start_matches("http://").to_owned());
    world.swb(&["daemon", "start"]).env("ALL_PROXY", format!("socks5h://{proxy}")).run().ok();
    configure(&world, "http://inside.invalid", json!({}));
    assert_both_work(&world);
}

/// A SOCKS5 proxy that leads `inside.invalid` to `target`.
fn socks_proxy(target: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = move |mut client: TcpStream| -> io::Result<()> {
        client.read_exact(&mut [0; 3])?;
        client.write_all(&[5, 0])?;
        let mut request = [0; 21];
        client.read_exact(&mut request)?;
        assert_eq!(&request[5..19], b"inside.invalid");
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let server = TcpStream::connect(&target)?;
        for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            thread::spawn(move || {
                (io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Write))
            });
        }
        Ok(())
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(serve(client))));
    address
}
