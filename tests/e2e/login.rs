//! OAuth: logging in and out, and staying logged in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::harness::*;

const SCRIPT: &str = "tests/data/fixtures/oauth_server.py";

/// A protected server, which the config has as both `a` and `b`.
struct Scene {
    world: World,
    server: Fixture,
    url: String,
    _running: Running,
}

impl Scene {
    fn new(flags: &[&str]) -> Self {
        let world = World::new();
        let server = world.fixture("oauth").script("oauth_server.py").flags(flags.iter().copied());
        let (_running, url) = server.serve("json");
        world.servers(json!({"a": {"url": url}, "b": {"url": url, "scope": "client"}}));
        Self { world, server, url, _running }
    }

    fn logged_in() -> Self {
        let scene = Self::new(&[]);
        scene.login().run().ok();
        scene
    }

    fn login(&self) -> Cli {
        self.login_to("a")
    }

    fn login_to(&self, server: &str) -> Cli {
        let browser = format!("'{}' '{}' --browse", pins::PYTHON.display(), repo(SCRIPT).display());
        self.world.swb(&["login", server]).env("BROWSER", browser)
    }

    /// Where a browser on another machine would end up.
    fn redirect_from(&self, page: &str) -> String {
        self.world.command(&*pins::PYTHON).args([repo(SCRIPT)]).args(["--peek", page]).run().ok()
    }

    fn set(&self, name: &str, value: &str) {
        self.world.write(name, value);
    }

    fn count(&self, event: &str) -> usize {
        self.server.events(event).len()
    }

    fn files(&self) -> Vec<PathBuf> {
        let folder = fs::read_dir(self.world.path("swb/logins")).unwrap();
        folder.map(|entry| entry.unwrap().path()).collect()
    }

    fn restart_daemon(&self) {
        self.world.run(&["daemon", "stop"]).ok();
    }

    /// Turns the login of `a` into one that release 0.1.0 kept for the URL.
    fn age_the_login(&self) {
        self.restart_daemon();
        let file = self.files().remove(0);
        let mut login: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        login.as_object_mut().unwrap().remove("entries");
        let hash =
            "import hashlib,sys; print(hashlib.sha256(sys.argv[1].encode()).hexdigest()[:32])";
        let name = self.world.command(&*pins::PYTHON).args(["-Sc", hash, &self.url]).run().ok();
        self.world.write(&format!("swb/logins/{name}.json"), login.to_string());
        fs::remove_file(file).unwrap();
    }

    fn fifty_calls(&self) {
        let mut client = self.world.client();
        let ids: Vec<_> = (0..50).map(|_| client.start_call("a.read", json!({}))).collect();
        ids.into_iter().for_each(|id| assert_eq!(client.text(id), "read"));
    }
}

#[test]
fn one_login_serves_every_client_of_its_entry_at_once_and_survives_a_restart() {
    let scene = Scene::new(&[]);
    let world = &scene.world;
    world.run(&["call", "a.read"]).fails(3, &["needs a login", "swb login a"]);
    assert_mentions(&world.wait_for_state("a", "needs_login")["lastError"], &["swb login a"]);
    let mut editor = world.client();
    let id = editor.start_call("a.read", json!({}));
    editor.error(id, "needs_login");

    scene.login().run().ok();
    world.wait_for_state("a", "ready");
    assert_eq!(editor.call("a.read", json!({})), "read");
    scene.restart_daemon();
    assert_eq!(world.call("a.read"), "read");
    assert_eq!(scene.count("authorization_code"), 1);
    assert_eq!(fs::metadata(&scene.files()[0]).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_login_belongs_to_a_name_a_url_and_a_client() {
    let scene = Scene::logged_in();
    let Scene { world, url, .. } = &scene;
    world.run(&["call", "b.read"]).fails(3, &["swb login b"]);
    for entry in
        [json!({"url": format!("{url}?team=2")}), json!({"url": url, "oauth": {"clientId": "x"}})]
    {
        world.servers(json!({"a": entry}));
        world.run(&["call", "a.read"]).fails(3, &["swb login a"]);
    }
    world.servers(json!({"a": {"url": url, "callTimeout": "9s"}}));
    assert_eq!(world.call("a.read"), "read");
    let mut editor = world.client();
    editor.request("servers/attach", json!({"servers": {"mine": {"url": url}}}));
    assert_eq!(editor.call("mine.read", json!({})), "read");
}

#[test]
fn an_import_keeps_each_name_of_an_address_that_may_have_a_login() {
    let world = World::new();
    let entry = json!({"url": "http://127.0.0.1:9/mcp"});
    world.write(
        "home/.cursor/mcp.json",
        json!({"mcpServers": {"work": entry, "team": entry}}).to_string(),
    );
    world.write(
        "home/.claude.json",
        json!({"mcpServers": {"personal": entry, "work": entry}}).to_string(),
    );
    world.run(&["import", "cursor", "claude-code"]).ok();
    assert_eq!(strings(&world.status()["servers"], "name"), ["work", "team", "personal"]);
}

#[test]
fn a_urls_login_stays_with_the_entries_that_used_it_until_each_logs_in_or_out() {
    let scene = Scene::logged_in();
    let Scene { world, url, .. } = &scene;
    scene.age_the_login();
    let entry = json!({"url": url});
    world.servers(json!({"a": entry, "b": entry, "c": entry}));
    // Each renewal spends the refresh token that the other entries have read.
    for (epoch, tool) in ["a.read", "b.read", "c.read", "a.read"].into_iter().enumerate() {
        scene.set("epoch", &epoch.to_string());
        assert_eq!(world.call(tool), "read");
    }
    world.run(&["add", "later", url]).ok();
    scene.restart_daemon();
    world.run(&["call", "later.read"]).fails(3, &["swb login later"]);

    scene.login_to("a").run().ok();
    world.run(&["logout", "b"]).ok();
    world.run(&["call", "b.read"]).fails(3, &["swb login b"]);
    assert_eq!((world.call("c.read"), scene.count("revoked")), ("read".into(), 0));
    world.run(&["logout", "c"]).ok();
    assert_eq!((scene.files().len(), scene.count("revoked")), (1, 1));
    assert_eq!(world.call("a.read"), "read");
}

#[test]
fn fifty_calls_with_a_dead_token_spend_one_refresh_token_and_run_once_each() {
    let scene = Scene::logged_in();
    scene.world.call("a.read");
    scene.set("epoch", "2");
    scene.fifty_calls();
    assert_eq!((scene.count("refresh_token"), scene.server.calls("read")), (1, 51));

    scene.restart_daemon();
    scene.set("epoch", "3");
    assert_eq!(scene.world.call("a.read"), "read", "the new refresh token was saved");
}

#[test]
fn fifty_calls_at_the_moment_of_expiry_spend_one_refresh_token_before_any_is_refused() {
    let scene = Scene::logged_in();
    scene.world.call("a.read");
    scene.set("lifetime", "4");
    scene.set("epoch", "2");
    scene.world.call("a.read");
    scene.set("lifetime", "3600");
    let (refused, spent) = (scene.count("refused"), scene.count("refresh_token"));
    let stored: Value = serde_json::from_slice(&fs::read(&scene.files()[0]).unwrap()).unwrap();
    let now = || std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    wait_until("the token to expire", || Some(now()) >= stored["secrets"]["expiresAt"].as_u64());
    scene.fifty_calls();
    assert_eq!((scene.count("refused"), scene.count("refresh_token")), (refused, spent + 1));
}

#[test]
fn a_caller_that_gives_up_does_not_cancel_the_refresh() {
    let scene = Scene::logged_in();
    let mut client = scene.world.client();
    client.call("a.read", json!({}));
    scene.set("hold", "yes");
    scene.set("epoch", "2");
    let id = client.start_call("a.read", json!({}));
    scene.server.wait_for_event("refresh_token");
    client.cancel(id);
    client.error(id, "cancelled");
    scene.set("hold", "");
    assert_eq!(client.call("a.read", json!({})), "read");
    assert_eq!(scene.count("refresh_token"), 1);
}

#[test]
fn a_token_endpoint_that_is_down_keeps_the_login_and_one_that_refuses_ends_it() {
    let scene = Scene::logged_in();
    scene.world.call("a.read");
    scene.set("down", "yes");
    scene.set("epoch", "2");
    scene.world.run(&["call", "a.read"]).fails(3, &["503", "login is kept"]);
    scene.restart_daemon();
    scene.set("down", "");
    assert_eq!(scene.world.call("a.read"), "read");

    scene.set("revoked", "yes");
    scene.set("epoch", "3");
    scene.world.run(&["call", "a.read"]).fails(3, &["swb login a"]);
    assert_eq!(scene.world.server("a")["state"], "needs_login");
}

#[test]
fn a_refusal_in_a_providers_own_words_asks_for_a_login_and_keeps_the_old_one() {
    let scene = Scene::logged_in();
    scene.world.call("a.read");
    scene.set("error", "invalid_refresh_token");
    scene.set("epoch", "2");
    scene.world.run(&["call", "a.read"]).fails(3, &["invalid_refresh_token", "swb login a"]);
    assert_eq!(scene.world.server("a")["state"], "needs_login");
    scene.set("error", "");
    assert_eq!(scene.world.call("a.read"), "read");
}

#[test]
fn a_stalled_renewal_does_not_hold_up_a_token_that_is_still_good() {
    let scene = Scene::logged_in();
    scene.restart_daemon();
    let file = &scene.files()[0];
    let mut stored: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    stored["secrets"]["issuedAt"] = json!(now - 3570);
    stored["secrets"]["expiresAt"] = json!(now + 30);
    fs::write(file, stored.to_string()).unwrap();
    scene.set("hold", "yes");
    assert_eq!(scene.world.call("a.read"), "read");
    scene.server.wait_for_event("refresh_token");
    scene.set("hold", "");
    assert_eq!(scene.count("refresh_token"), 1);
}

#[test]
fn a_pasted_redirect_logs_in() {
    let scene = Scene::new(&[]);
    let mut login = scene.world.swb(&["login", "a", "--no-browser"]).piped().spawn();
    login.wait_for("paste");
    let page = login.wait_for("browser:\n").lines().next().unwrap().to_owned();
    login.write(&format!("\n  {}\r\n", scene.redirect_from(&page)));
    login.finish().ok();
    assert_eq!(scene.world.call("a.read"), "read");
}

#[test]
fn a_wrong_redirect_is_refused_and_the_login_goes_on() {
    let scene = Scene::new(&[]);
    let mut client = scene.world.client();
    let page = client.request("logins/start", json!({"server": "a"}))["url"].clone();
    let redirect = scene.redirect_from(page.as_str().unwrap());
    for wrong in ["hello".to_owned(), redirect.replace("state=", "state=x")] {
        let id = client.send("logins/finish", json!({"server": "a", "redirect": wrong}));
        client.error(id, "invalid_params");
    }
    let login = client.request("logins/finish", json!({"server": "a", "redirect": redirect}));
    assert_eq!(login["scopes"], json!(["read"]));
}

#[test]
fn a_step_up_keeps_the_earlier_scopes() {
    let scene = Scene::logged_in();
    scene.world.run(&["call", "a.write"]).fails(3, &["more scopes: write", "swb login a"]);
    assert_eq!(scene.world.call("a.read"), "read");
    scene.login().run().ok();
    assert_eq!(scene.world.call("a.write"), "read write");
    assert_eq!(scene.count("refresh_token"), 0);
}

#[test]
fn a_logout_takes_effect_at_once_and_revokes_the_login() {
    let scene = Scene::logged_in();
    scene.world.call("a.read");
    assert_eq!(scene.world.run(&["logout", "b", "--json"]).json()["wasLoggedIn"], false);
    assert_eq!(scene.world.run(&["logout", "a", "--json"]).json()["wasLoggedIn"], true);
    scene.world.run(&["call", "a.read"]).fails(3, &["swb login a"]);
    assert_eq!(scene.server.events("revoked")[0]["known"], true);
    assert!(scene.files().is_empty());
    assert_eq!(scene.world.run(&["logout", "a", "--json"]).json()["wasLoggedIn"], false);
}

#[test]
fn client_credentials_need_no_login() {
    let scene = Scene::new(&[]);
    let entry = |secret: &str| {
        let grant = "client_credentials";
        let oauth = json!({"grantType": grant, "clientId": "robot", "clientSecret": secret});
        json!({"url": scene.url, "oauth": oauth})
    };
    scene.world.servers(json!({"a": entry("robot-secret"), "wrong": entry("other-secret")}));
    scene.fifty_calls();
    assert_eq!(scene.count("client_credentials"), 1);
    assert_eq!(scene.world.call("a.write"), "read write");
    scene.world.run(&["call", "wrong.read"]).fails(3, &["could not get a token", "\"oauth\""]);
}

#[test]
fn an_entry_with_its_own_credentials_is_not_told_to_log_in() {
    let scene = Scene::logged_in();
    let own = json!({"url": scene.url, "headers": {"authorization": "Bearer stale-key"}});
    scene.world.servers(json!({"own": own}));
    scene.world.run(&["reload"]).ok();
    scene.world.run(&["call", "own.read"]).fails(3, &["401", "credentials in its \"headers\""]);
    scene.world.run(&["login", "own"]).fails(2, &["credentials of its own"]);
}

#[test]
fn a_token_is_never_shown_and_never_follows_a_redirect() {
    let (scene, other) = (Scene::logged_in(), Scene::new(&[]));
    let complaint = scene.world.run(&["call", "a.complain"]);
    complaint.fails(1, &["not for <hidden>"]);
    scene.set("elsewhere", &other.url);
    scene.world.run(&["call", "a.read"]).fails(1, &["307"]);
    assert_eq!(other.count("request"), 0);
    let logs = [&["logs"][..], &["logs", "a"]].map(|args| scene.world.run(args).both());
    let shown = format!("{complaint} {} {logs:?}", scene.world.status());
    assert!(!shown.contains("TOKEN-"), "{shown}");
}

#[test]
fn only_a_web_page_reaches_the_browser() {
    let scene = Scene::new(&["--page", "file:///no-such-page"]);
    scene.login().run().fails(2, &["not HTTPS"]);
}

#[test]
fn a_login_that_cannot_be_read_is_named_and_left_alone() {
    let scene = Scene::logged_in();
    let file = &scene.files()[0];
    let mut in_keyring: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    in_keyring["secrets"] = Value::Null;
    for (content, cause) in [
        (in_keyring.to_string(), "in the keyring"),
        (r#"{"version": 2}"#.to_owned(), "newer swb"),
        ("{".to_owned(), "damaged"),
    ] {
        scene.restart_daemon();
        fs::write(file, &content).unwrap();
        scene.world.run(&["call", "a.read"]).fails(3, &[cause]);
        assert_eq!(fs::read_to_string(file).unwrap(), content);
    }
    scene.login().run().ok();
    assert_eq!(scene.world.call("a.read"), "read");
}

#[test]
fn a_401_with_no_challenge_is_sent_again_only_if_it_is_not_the_tools_own_error() {
    let scene = Scene::logged_in();
    scene.world.run(&["call", "a.relay"]).fails(1, &["the API behind it said 401"]);
    assert_eq!((scene.server.calls("relay"), scene.count("refresh_token")), (1, 0));

    scene.set("bare", "yes");
    scene.set("epoch", "2");
    assert_eq!(scene.world.call("a.read"), "read");
    assert_eq!((scene.server.calls("read"), scene.count("refresh_token")), (1, 1));
}

#[test]
fn a_provider_that_bends_the_rules_gets_its_secret_as_registered() {
    let scene = Scene::new(&[]);
    scene.set("quirks", "on");
    scene.login().run().ok();
    scene.set("epoch", "2");
    assert_eq!((scene.world.call("a.read").as_str(), scene.count("refresh_token")), ("read", 1));
}

#[test]
fn a_clients_secret_goes_only_to_its_first_issuer_until_the_user_names_another() {
    let scene = Scene::new(&[]);
    let other = Scene::new(&[]);
    let issuer = other.url.trim_end_matches("/mcp");
    let mut oauth = json!({"grantType": "client_credentials", "clientId": "robot", "clientSecret": "robot-secret"});
    scene.set("no-page", "on");
    scene.world.servers(json!({"a": {"url": scene.url, "oauth": oauth}}));
    assert_eq!(scene.world.call("a.read"), "read");
    scene.set("issuer", issuer);
    scene.restart_daemon();
    scene.world.run(&["call", "a.read"]).fails(3, &["its client belongs to", issuer]);
    assert_eq!(other.count("client_credentials"), 0);

    oauth["issuer"] = json!(issuer);
    scene.world.servers(json!({"a": {"url": scene.url, "oauth": oauth}}));
    scene.restart_daemon();
    scene.world.run(&["call", "a.read"]);
    assert!(other.count("client_credentials") > 0);
}

#[test]
fn a_signed_assertion_of_each_kind_passes_pyjwt_at_login_and_after_a_restart() {
    const MAKE: &str = "import sys; from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
key = eval(sys.argv[1]); print(key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption()).decode())";
    const CHECK: &str = "import sys, jwt; from cryptography.hazmat.primitives import serialization as s
pem, algorithm, audience, *tokens = sys.argv[1:]; key = s.load_pem_private_key(pem.encode(), None).public_key()
print(*(jwt.decode(t, key, [algorithm], audience=audience)['sub'] + jwt.get_unverified_header(t)['kid'] for t in tokens))";
    for (algorithm, make) in [
        ("RS256", "rsa.generate_private_key(65537, 2048)"),
        ("ES384", "ec.generate_private_key(ec.SECP384R1())"),
        ("EdDSA", "ed25519.Ed25519PrivateKey.generate()"),
    ] {
        let scene = Scene::new(&[]);
        let python = || scene.world.command(pins::python("fastmcp"));
        let pem = python().args(["-c", MAKE, make]).run().ok();
        scene.set("swb/key.pem", &pem);
        let oauth = json!({"clientId": "me", "privateKey": "${file:key.pem}", "keyId": "1"});
        scene.world.servers(json!({"a": {"url": scene.url, "oauth": oauth}}));
        scene.login().run().ok();
        scene.restart_daemon();
        scene.set("epoch", "2");
        assert_eq!(scene.world.call("a.read"), "read");
        let sent = json!(scene.server.events("assertion"));
        let check =
            python().args(["-c", CHECK, &pem, algorithm, scene.url.trim_end_matches("/mcp")]);
        assert_eq!(check.args(strings(&sent, "token")).run().ok().trim(), "me1 me1");
    }
}

#[test]
fn namesakes_in_two_projects_have_a_login_each() {
    let scene = Scene::new(&[]);
    let world = &scene.world;
    for project in ["one", "two"] {
        let servers = json!({"mcpServers": {"tracker": {"url": scene.url}}});
        world.write(&format!("{project}/.mcp.json"), servers.to_string());
        world.swb(&["trust", "--yes"]).cwd(world.path(project)).run().ok();
    }
    scene.login_to("tracker").cwd(world.path("one")).run().ok();
    let list = |project| world.swb(&["tools", "tracker"]).cwd(world.path(project)).run();
    list("one").ok();
    list("two").fails(3, &["swb login"]);
}

#[test]
fn an_issuer_of_another_name_is_accepted_only_as_the_user_wrote_it() {
    let scene = Scene::new(&[]);
    let Scene { world, url, .. } = &scene;
    let (by_path, by_host) =
        (url.replace("/mcp", "/{tenantid}/v2.0"), "https://id.example".to_owned());
    for issuer in [&by_path, &by_host] {
        scene.set("calls-itself", issuer);
        for oauth in [json!({}), json!({"issuer": "https://other.example"})] {
            world.servers(json!({"a": {"url": url, "oauth": oauth}}));
            scene.login().run().fails(2, &["oauth.issuer", issuer]);
        }
        world.servers(json!({"a": {"url": url, "oauth": {"issuer": issuer}}}));
        scene.login().run().ok();
        assert_eq!(world.call("a.read"), "read");

        let client = json!({"issuer": issuer, "clientId": "c"});
        world.servers(json!({"a": {"url": url, "oauth": client}}));
        let before = scene.count("authorization_code");
        assert_eq!(scene.login().run().code == Some(0), *issuer == by_path);
        assert_eq!(scene.count("authorization_code") - before, usize::from(*issuer == by_path));
    }
}

#[test]
fn the_resource_is_the_users_or_none_and_the_providers_words_are_shown() {
    let scene = Scene::new(&[]);
    let Scene { world, url, .. } = &scene;
    for (wanted, written) in [("none", json!(false)), ("api://made-up", json!("api://made-up"))] {
        scene.set("resource", wanted);
        world.servers(json!({"a": {"url": url, "oauth": {"resource": written}}}));
        scene.login().run().ok();
        scene.restart_daemon();
        scene.set("epoch", wanted);
        assert_eq!(world.call("a.read"), "read");
    }
    assert_eq!(scene.count("refresh_token"), 2);
    scene.set("error", "invalid_target");
    scene.login().run().fails(2, &["invalid_target: E7: why"]);
}
