//! What one file says.

use std::time::Duration;

use super::*;
use crate::config::files::dotenv;

#[test]
fn a_file_saved_by_notepad_is_read() {
    let home = Home::with(&[(CONFIG, &sample("notepad.json"))]);
    assert_eq!(home.names(), ["数学"]);
    assert_eq!(home.runs("数学", &[]), "python|math server.py");
    assert_eq!(home.cwd("数学"), "@/swb");
    assert_eq!(home.problems(), "");
}

#[test]
fn a_bare_langchain_map_is_read() {
    let home = Home::with(&[(CONFIG, &sample("langchain-dict.json"))]);
    let all: Vec<_> = home.names().iter().map(|name| home.runs(name, &[])).collect();
    let expected = [
        "python|math_server.py",
        "StreamableHttp|http://127.0.0.1:18100/mcp",
        "StreamableHttp|http://localhost:18101/mcp",
        "Sse|http://localhost:18102/sse",
    ];
    assert_eq!(all, expected);
    assert_eq!(home.problems(), "");
}

#[test]
fn a_vscode_file_is_read() {
    let home = Home::with(&[(CONFIG, &sample("vscode.json"))]);
    assert_eq!(home.entry("files").scope, Scope::Workspace);
    assert_eq!(home.runs("files", &[]), "mcp-server-filesystem|@/project");
    assert_has(&home.runs("docs", &[("DOCS_KEY", "k")]), "/mcp|X-Key=k");
    assert_has(&home.runs("search", &[]), "\"key\" has no value\nExport SWB_INPUT_KEY");
    assert_eq!(home.runs("search", &[("SWB_INPUT_KEY", "k")]), "KEY=k|search-server");
}

#[test]
fn a_hand_typed_file_is_read() {
    let home = Home::with(&[(CONFIG, &sample("hand-typed.json"))]);
    assert_eq!(home.runs("one-line", &[]), "python|math_server.py");
    assert_eq!(home.runs("numbers", &[]), "DEBUG=true|WORKERS=2|@/bin/server|--port|8080");
    assert_eq!(home.runs("cased", &[]), "StreamableHttp|http://127.0.0.1:18100/mcp");
    assert_eq!(home.runs("pasted", &[]), "server");
    assert_has(&home.runs("typo", &[]), "config.json:7:15: server \"typo\"");
    assert_has(&home.runs("typo", &[]), "Did you mean `command`?");
    assert!(home.entry("off").disabled);
    assert_has(&home.runs("off", &[]), "is disabled");
    assert_has(&home.problems(), "`timeout` has no unit here");
    assert_has(&home.problems(), "`autoApprove` is ignored");
    assert_eq!(home.problems().lines().count(), 3);
}

#[test]
fn the_demo_is_there_until_a_file_is() {
    let home = Home::with(&[]);
    assert_eq!((home.runs("demo", &[]), home.problems()), ("built in".into(), String::new()));
    assert_eq!(home.save(CONFIG, &running("swb demo-server")).removed, ["demo"]);
    assert_eq!(home.runs("a", &[]), "built in");
}

#[test]
fn entries_run_as_typed_or_say_why_not() {
    for (entry, expected) in [
        (
            r#""command": "x", "args": [3.10, 12345678901234567890123]"#,
            "x|3.10|12345678901234567890123",
        ),
        (r#""command": "x", "args": "-a 'b c'""#, "x|-a|b c"),
        (r#""command": "x ${SPACED}", "args": ["z"]"#, "x|a b|z"),
        (r#""command": "./my server""#, "./my server"),
        (r#""command": "x", "args": ["${STORED}", "${BOTH}"]"#, "x|pa$word|caller"),
        (
            r#""command": "x", "args": ["${NO:-${NOR:-d}}", "$${BOTH}", "$BOTH"]"#,
            "x|d|${BOTH}|$BOTH",
        ),
        (r#""command": "x", "args": ["${NESTED}"]"#, "x|${BOTH}"),
        (r#""command": "x", "envFile": ".env", "env": {"BOTH": 1}"#, "BOTH=1|STORED=pa$word|x"),
        (r#""command": "x", "envFile": "gone""#, "@/swb/gone does not exist"),
        (r#""command": "x", "args": ["${NO}"]"#, "the variable NO is not set"),
        (r#""command": "x", "args": ["${NO"]"#, "never closed"),
        (r#""command": "x", "callTimeout": 30"#, "with a unit"),
        (r#""command": "x", "scope": "everyone""#, "one of user, workspace"),
        (r#""command": "x", "exludeTools": ["a"]"#, "should be `excludeTools`"),
        (r#""command": "x", "url": "http://a""#, "both `command` and `url`"),
        (r#""url": "localhost:80/mcp""#, "must start with http://"),
        (r#""url": "http://a", "headers": {"K": "a\nb"}"#, "the header K holds a line break"),
    ] {
        let home = Home::with(&[
            (
                CONFIG,
                &format!(r#"{{"mcpServers": {{"a": {{{entry}}}, "b": {{"command": "y"}}}}}}"#),
            ),
            ("swb/.env", "STORED=pa$word\nBOTH=file"),
            ("swb/my server", ""),
        ]);
        let env = [("SPACED", "a b"), ("BOTH", "caller"), ("NESTED", "${BOTH}")];
        assert_has(&home.runs("a", &env), expected);
        assert_eq!(home.runs("b", &[]), "y");
    }
}

#[test]
fn env_files_are_taken_literally() {
    let text = "# c\r\nexport A = two words # c\r\nB=\"x\\n\\\"y\" # c\nC='$D\n#'\nD=a#b=\nE=\n";
    let values = dotenv::parse(Path::new(".env"), text).unwrap();
    let expected = json!({"A": "two words", "B": "x\n\"y", "C": "$D\n#", "D": "a#b=", "E": ""});
    assert_eq!(Value::from(values), expected);
    let error = dotenv::parse(Path::new(".env"), "A=1\nsecret\nB=2").unwrap_err();
    assert_eq!(error.message, ".env:2:1: expected NAME=value");
}

#[test]
fn a_bare_carriage_return_between_env_lines_is_named_as_the_cause() {
    let parse = |text| dotenv::parse(Path::new(".env"), text);
    for (text, line) in [("A=1\rB=2\r", 1), ("# c\rA=1\rB=2\n", 1), ("A=1\nB='2'\rC=3\r\n", 2)] {
        let expected = format!(".env:{line}:1: its lines end in CR alone");
        assert_eq!(parse(text).unwrap_err().message, expected);
    }
    assert_eq!(Value::from(parse("A=1\r\r\nB=2\r").unwrap()), json!({"A": "1", "B": "2"}));
}

#[test]
fn the_fingerprint_follows_what_runs_and_nothing_else() {
    let home = Home::of(json!({"mcpServers": {
        "a": {"url": "http://a/", "headers": {"Authorization": "Bearer ${T}"}},
        "b": {"url": "http://a/", "headers": {"Authorization": "Bearer ${T}"}, "scope": "call", "callTimeout": "1s"},
    }}));
    let launch = |name, token| home.launch(name, &[("T", token), ("PATH", name)]).unwrap();
    assert_eq!(launch("a", "one").fingerprint, launch("b", "one").fingerprint);
    assert_ne!(launch("a", "one").fingerprint, launch("a", "two").fingerprint);
    assert!(launch("a", "long-token").secrets.contains(&"long-token".into()));
}

#[test]
fn a_workspace_scope_runs_in_the_workspace_unless_its_script_is_beside_the_config() {
    let entry = |arg| json!({"command": "x", "args": [arg], "scope": "workspace"});
    let config = json!({"mcpServers": {"a": entry("."), "b": entry("s.py")}}).to_string();
    let home = Home::with(&[(CONFIG, &config), ("swb/s.py", "")]);
    assert_eq!([home.cwd("a"), home.cwd("b")], ["@/project", "@/swb"]);
}

#[test]
fn the_strictest_rule_wins_and_a_broken_one_fails_closed() {
    use Approval::*;
    let first_match = |config: &Config| {
        let mut rules = config.approvals.rules.iter();
        rules.find(|(_, globs)| globs.matching("a.b.x/c").next().is_some()).map(|rule| rule.0)
    };
    for (approvals, expected) in [
        (json!({"allow": ["*"], "ask": ["a.*"], "deny": ["*/c"]}), Some(Deny)),
        (json!({"allow": ["*"], "ask": "a*"}), Some(Ask)),
        (json!({"allow": ["a.b.x/?"]}), Some(Allow)),
        (json!({"deny": ["b.*"]}), None),
        (json!({"allow": ["*"], "deny": ["b.["]}), Some(Deny)),
        (json!({"allow": ["*"], "denny": ["b.*"]}), Some(Deny)),
        (json!({"allow": ["*"], "ask": {}}), Some(Ask)),
        (json!({"allow": ["["]}), None),
        (json!(["b.*"]), Some(Deny)),
    ] {
        let config = Home::of(json!({"approvals": approvals})).settings.current();
        assert_eq!(first_match(&config), expected, "{approvals}");
    }
    let unread = Home::with(&[(CONFIG, "{")]).settings.current();
    assert_eq!(first_match(&unread), Some(Deny));
}

#[test]
fn limits_are_inherited_and_a_bad_one_keeps_its_default() {
    let home = Home::of(json!({
        "limits": {"callTimeout": "5s", "modelRounds": 0, "unsentBytes": 9.0},
        "mcpServers": {"a": {"command": "x", "startTimeout": "1m 30s"}},
    }));
    let Timeouts { start, call, .. } = home.entry("a").timeouts;
    assert_eq!([start, call], [90, 5].map(Duration::from_secs));
    let limits = home.settings.current().limits;
    assert_eq!((limits.model_rounds, limits.unsent_bytes), (25, 9));
    assert_has(&home.problems(), "`modelRounds` must be a whole number above zero");
}

#[test]
fn size_and_nesting_are_refused_just_past_their_limits() {
    let home = Home::with(&[]);
    let padded = |length: usize| format!("{:length$}", r#"{"limits": {"configBytes": 100}}"#);
    assert_eq!(home.save(CONFIG, &padded(100)).problems, []);
    home.save(CONFIG, &padded(101));
    assert_has(&home.problems(), "larger than limits.configBytes (100 bytes)");
    let nested =
        |depth: usize| format!(r#"{{"_": {}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_eq!(home.save(CONFIG, &nested(128)).problems, []);
    home.save(CONFIG, &nested(129));
    assert_has(&home.problems(), "limits.jsonDepth");
    home.save(CONFIG, &nested(100_000));
    assert_has(&home.problems(), "limits.jsonDepth");
}

#[test]
fn models_come_from_the_table() {
    let home = Home::of(json!({"defaultModel": "local", "models": {
        "typo": {"base_url": "http://a/v1"},
        "local": {"baseUrl": "http://a/v1/", "model": "m", "apiKey": "${K}", "temperature": 0},
    }}));
    let model = |name, env| home.settings.current().model(name, &home.caller(env));
    let local = model(None, &[("K", "k")]).unwrap();
    assert_eq!((&*local.base_url, &*local.model), ("http://a/v1", "m"));
    assert_eq!((local.api_key, local.temperature), (Some("k".into()), Some(0.0)));
    assert_has(&model(None, &[]).unwrap_err().message, "K is not set");
    assert_has(&model(Some("locl"), &[]).unwrap_err().to_string(), "Did you mean `local`?");
    assert_has(&model(Some("typo"), &[]).unwrap_err().message, "as `baseUrl`");
}

#[test]
fn models_come_from_the_conventional_variables() {
    let home = Home::with(&[]);
    let model = |env: &[_]| home.settings.current().model(None, &home.caller(env));
    assert_eq!(model(&[]).unwrap_err().to_string().lines().count(), 3);
    assert_has(&model(&[("OPENAI_API_KEY", "k")]).unwrap_err().to_string(), "--model");
    for (name, variable, value, url) in [
        ("m", "OPENAI_BASE_URL", "http://a/v1", "http://a/v1"),
        ("m", "OLLAMA_HOST", "box", "https://api.openai.com/v1"),
        ("m:8b", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("claude-x", "ANTHROPIC_API_KEY", "k", "https://api.anthropic.com/v1"),
    ] {
        let env = [("SWB_MODEL", name), ("OPENAI_API_KEY", "k"), (variable, value)];
        assert_eq!(model(&env).unwrap().base_url, url);
    }
}

#[test]
fn the_variables_do_not_stand_in_for_models_that_cannot_be_read() {
    for text in [r#"{"models": {"local": {}"#, r#"{"models": [{"model": "local"}]}"#] {
        let home = Home::with(&[(CONFIG, text)]);
        let caller = home.caller(&[("OPENAI_API_KEY", "k")]);
        let error = home.settings.current().model(Some("local"), &caller).unwrap_err();
        assert_has(&error.message, "config.json:1:");
    }
}

#[test]
fn a_bad_paste_is_named() {
    for (text, cause) in [
        ("```json\n{}\n```", "Markdown fence at line 1, column 1"),
        ("{\n  “mcpServers”: {}}", "straight quote at line 2, column 3"),
        (r#"{"mcpServers"：{}}"#, "ASCII punctuation at line 1, column 14"),
        (r#"{"mcpServers": {"mcpServers": {"a": {"command": "x"}}}}"#, "one level too deep"),
    ] {
        assert_has(&Home::with(&[(CONFIG, text)]).problems(), cause);
    }
}
