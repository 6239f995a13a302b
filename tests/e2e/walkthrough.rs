//! Runs `docs/walkthrough.md` from the page itself. `docs/testing.md` says how its blocks are read.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::harness::*;

/// The reader's folders, as the page shows them, and the world's that stand in for them.
const FOLDERS: [(&str, &str); 2] = [("/home/you/tour", "swb"), ("/home/you", "home")];

struct Tour {
    world: World,
    model: Model,
    path: String,
}

impl Tour {
    /// Does what the page's set-up does, with pinned packages and a scripted model.
    fn new() -> Self {
        let world = World::new();
        world.write("swb/math_server.py", fs::read(repo("examples/math_server.py")).unwrap());
        fs::create_dir(world.path("home/bin")).unwrap();
        for (target, link) in [
            (pins::installed("node").join("node_modules"), "swb/node_modules"),
            (pins::installed("langchain-mcp"), "swb/.adapter"),
            (pins::installed("langchain-agent"), "swb/.venv"),
            (pins::NODE.clone(), "home/bin/node"),
            (PathBuf::from(env!("CARGO_BIN_EXE_swb")), "home/bin/swb"),
        ] {
            symlink(target, world.path(link)).unwrap();
        }
        let venv = world.path("swb/.venv/bin");
        let path = format!("{}:{}:/usr/bin:/bin", world.path("home/bin").display(), venv.display());
        Self { world, model: Model::answering(|request| count_eggs(&request.body)), path }
    }

    /// Runs a command, and expects the output that the page shows below it.
    fn run(&self, command: &str, shown: &str) {
        let output = self
            .world
            .command("/bin/bash")
            .args(["-c", &format!("exec 2>&1; {command}")])
            .cwd(self.world.path("swb"))
            .env("PATH", &self.path)
            .env("PYTHONPATH", repo("client/python"))
            .env("OPENAI_BASE_URL", self.model.url("/v1"))
            .env("OPENAI_API_KEY", "unused")
            .env("SWB_MODEL", "gpt-5")
            .run();
        let shown = self.localise(shown);
        let same = shown.lines().count() == output.stdout.lines().count()
            && shown.lines().zip(output.stdout.lines()).all(|(shown, line)| fits(shown, line));
        assert!(same, "the page shows:\n{shown}\nbut got: {output}");
        assert_eq!(output.code == Some(0), !shown.starts_with("error:"), "{output}");
    }

    /// Saves a block under the name in its first line.
    fn save(&self, block: &str) {
        let name = block.lines().next().unwrap().trim_start_matches(['#', '/', ' ']);
        let write = || self.world.write(&format!("swb/{name}"), self.localise(block));
        if name != "config.json" {
            write();
            return;
        }
        let servers = || ["math", "files"].map(|name| self.world.server(name)["pid"].as_u64());
        let before = servers().map(|pid| Some(pid.expect("the server is running")));
        write();
        wait_until("the edit to apply", || !self.world.server("demo").is_null());
        assert_eq!(servers(), before, "the page says that neither server restarts");
    }

    fn localise(&self, text: &str) -> String {
        FOLDERS.iter().fold(text.to_owned(), |text, (shown, folder)| {
            text.replace(shown, self.world.path(folder).to_str().unwrap())
        })
    }
}

/// A model that reads the order, multiplies the numbers in it, and reports the product.
fn count_eggs(request: &Value) -> Reply {
    let messages = request["messages"].as_array().unwrap().iter();
    let results = messages.filter(|message| message["role"] == "tool");
    // LangChain sends a result as a list of parts, and swb as a string.
    let results: Vec<&str> = results
        .map(|result| &result["content"])
        .map(|content| content.as_str().or(content[0]["text"].as_str()).unwrap())
        .collect();
    let call = |name: &str, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"id": name, "type": "function", "function": function});
        json!({"role": "assistant", "content": null, "tool_calls": [call]})
    };
    let message = match results[..] {
        [] => call("files_read_text_file", json!({"path": "order.txt"})),
        [order] => {
            let mut numbers = order.split(' ').filter_map(|word| word.parse::<u32>().ok());
            call("math_multiply", json!({"a": numbers.next(), "b": numbers.next()}))
        }
        [.., eggs] => {
            json!({"role": "assistant", "content": format!("The order asks for {eggs} eggs.")})
        }
    };
    let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
    Reply::http(200, "application/json", json!({"choices": [choice]}).to_string())
}

/// Whether a line is as shown. `…` stands for any text, and the width of columns does not count.
fn fits(shown: &str, line: &str) -> bool {
    let [shown, line] =
        [shown, line].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let Some((start, shown)) = shown.split_once('…') else { return shown == line };
    let (middle, end) = shown.rsplit_once('…').unwrap_or(("", shown));
    let rest = line.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let skip = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
    rest.is_some_and(|rest| {
        middle.split('…').try_fold(0, |at, part| Some(at + skip(&rest[at..], part)?)).is_some()
    })
}

#[test]
fn each_command_prints_what_the_page_shows() {
    let page = fs::read_to_string(repo("docs/walkthrough.md")).unwrap();
    let tour = Tour::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", _) => {}
            ("python" | "jsonc", file) => tour.save(file),
            ("console", session) => {
                for step in session.strip_prefix("$ ").unwrap().split("\n$ ") {
                    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                    tour.run(command, shown);
                }
            }
            (language, _) => panic!("nothing checks a {language:?} block"),
        }
    }
    assert_eq!(tour.model.requests().len(), 12, "swb and three programs each take three rounds");
}

#[test]
fn only_an_ellipsis_and_spacing_may_differ_from_the_page() {
    for (shown, line, expected) in [
        ("math  ready", "math ready", true),
        ("pid …, up … s", "pid 7, up 3 s", true),
        ("96", "960", false),
        ("… ok", "12:30 not ok at all", false),
        ("… swb … ok", "12:30 cursor 3 ms ok", false),
    ] {
        assert_eq!(fits(shown, line), expected, "{shown:?} against {line:?}");
    }
}
