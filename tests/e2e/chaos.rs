//! Clients call without pause, natively and as MCP hosts, while the config is rewritten, servers
//! are killed, and an offender floods the daemon and takes its files away.
//!
//! Hosts make some calls as tasks, and follow a resource. Some clients have a profile, one server has
//! an instance for each host, and a tool is switched off and on. No server runs until it is called.
//!
//! Even-numbered servers are only edited, so none of their calls may fail. Odd-numbered ones are
//! also killed. `SWB_CHAOS=clients,servers,calls` and `SWB_CHAOS_SEED` set the run; the seed fixes
//! the choices, though not how threads interleave.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::gateway::host::{Era, Host, Route, View};
use crate::harness::process::Signal;
use crate::harness::*;

/// Upsets are paced by calls, so a slow machine sees as many as a fast one.
const CALLS_PER_UPSET: usize = 100;
const SAMPLES: usize = 10;
/// 150 MB and 15 MB of anonymous memory.
const MOST_KIB: u64 = 146_484;
const KIB_AT_REST: u64 = 14_648;
const TIME_TO_REST: Duration = Duration::from_secs(60);
const FOLLOWED: &str = "rich://own";

#[test]
fn no_call_runs_twice_or_goes_unanswered_and_nothing_leaks() {
    let size = std::env::var("SWB_CHAOS").unwrap_or_else(|_| "8,4,3000".into());
    let size: Vec<usize> = size.split(',').map(|n| n.parse().unwrap()).collect();
    let [clients, servers, calls] = size[..] else { panic!("SWB_CHAOS is clients,servers,calls") };
    let seed = std::env::var("SWB_CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("{clients} clients, {servers} servers, {calls} calls, seed {seed}");
    let mut rng = Rng::with_seed(seed);

    let world = World::new();
    let mut fleet = Fleet::new(&world, servers);
    let before = fleet.settle("start");
    let callers = Vec::from_iter((0..clients).map(|index| Caller::new(&world, index)));
    fleet.stop_all();
    fleet.measure("connected");
    let started = Instant::now();
    let next = &AtomicUsize::new(0);
    let (mut memory, mut most_kib) = (Vec::new(), 0);
    let outcomes: Vec<Call> = thread::scope(|scope| {
        let callers: Vec<_> = (callers.into_iter().enumerate())
            .map(|(index, caller)| {
                let rng = rng.fork();
                let named = thread::Builder::new().name(format!("caller {index}"));
                let work = move || keep_calling(caller, rng, next, calls, servers);
                named.spawn_scoped(scope, work).unwrap()
            })
            .collect();
        scope.spawn(|| offend(&world, || next.load(Relaxed) < calls));
        let mut upsets = 0;
        while !callers.iter().all(|caller| caller.is_finished()) {
            let sent = next.load(Relaxed).min(calls);
            if sent.div_ceil(CALLS_PER_UPSET) > upsets {
                upsets += 1;
                fleet.upset(&mut rng);
            }
            if sent * SAMPLES / calls > memory.len() {
                memory.push(fleet.measure(&format!("{sent} calls")).anonymous_kib);
            }
            most_kib = most_kib.max(process::anonymous_kib(fleet.daemon));
            thread::sleep(Duration::from_millis(1));
        }
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });
    let count = |wanted| outcomes.iter().filter(|call| call.outcome == wanted).count();
    println!(
        "{:.1?}: {} answered, {} unknown, {} not sent; {} edits, {} kills",
        started.elapsed(),
        count(Outcome::Answered),
        count(Outcome::Unknown),
        count(Outcome::NotSent),
        fleet.edits,
        fleet.kills,
    );
    print_waits(&outcomes);
    let after = fleet.settle("end");

    let received = fleet.received();
    assert_eq!(outcomes.len(), calls);
    for Call { number, outcome, .. } in &outcomes {
        if *outcome != Outcome::Unknown {
            assert_eq!(received.contains(number), *outcome == Outcome::Answered, "call {number}");
        }
    }
    assert!(fleet.edits > 0 && fleet.kills > 0, "the run was too short to upset anything");
    wait_until("as many processes and descriptors as at the start", || {
        process::descriptors(fleet.daemon) <= before.descriptors
            && process::children(fleet.daemon).len() <= before.children
            && world.processes().len() <= before.processes
    });
    println!("at most {most_kib} KiB");
    let ended = Instant::now();
    while process::anonymous_kib(fleet.daemon) >= KIB_AT_REST && ended.elapsed() < TIME_TO_REST {
        thread::sleep(Duration::from_millis(100));
    }
    let at_rest = fleet.measure("at rest");
    let halfway = memory[memory.len() / 2];
    assert!(after.anonymous_kib <= halfway * 5 / 4, "memory did not level off: {memory:?}");
    assert!(most_kib < MOST_KIB, "the daemon grew to {most_kib} KiB");
    assert!(at_rest.anonymous_kib < KIB_AT_REST, "the memory was not given back");
}

struct Call {
    number: usize,
    way: Way,
    outcome: Outcome,
    took: Duration,
}

/// How a host is connected. A native client has none.
type Way = Option<(Route, Era)>;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Answered,
    Unknown,
    NotSent,
}

enum Caller {
    Native(Client),
    Host(Route, Box<Host>),
}

impl Caller {
    fn new(world: &World, index: usize) -> Self {
        let way = match index % 8 {
            1 => (Route::Socket, Era::Legacy),
            3 => (Route::Socket, Era::Modern),
            5 => (Route::Http, Era::Legacy),
            7 => (Route::Http, Era::Modern),
            kind => {
                let mut client = world.client();
                if kind == 4 {
                    client.request("profiles/use", json!({"profile": "sleepers"}));
                }
                return Self::Native(client);
            }
        };
        let profile = (index % 16 == 3).then_some("sleepers");
        let mut host = Host::attach(world, way, View { profile, ..View::MERGED });
        host.names("tools");
        if profile.is_none() && way.0 == Route::Socket {
            host.follow(Some(FOLLOWED));
            assert_eq!(host.call("private_counter", json!({})), "1");
        }
        Self::Host(way.0, Box::new(host))
    }

    fn way(&self) -> Way {
        match self {
            Self::Native(_) => None,
            Self::Host(route, host) => Some((*route, host.era)),
        }
    }

    fn call(&mut self, server: usize, arguments: Value) -> Value {
        match self {
            Self::Native(client) => {
                let id = client.start_call(&format!("s{server}.sleep"), arguments);
                client.reply(id)
            }
            Self::Host(_, host) => {
                let is_task =
                    host.era == Era::Legacy && arguments["id"].as_str().unwrap().ends_with('7');
                let mut call = json!({"name": format!("s{server}_sleep"), "arguments": arguments});
                let id = if is_task {
                    call["task"] = json!({});
                    let task = host.request("tools/call", call)["task"]["taskId"].take();
                    host.send("tasks/result", json!({"taskId": task}))
                } else {
                    host.send("tools/call", call)
                };
                let reply = host.reply(id).0;
                host.forget_notices();
                reply
            }
        }
    }
}

/// Does one harmful thing after another, none of which may cost the callers a call.
fn offend(world: &World, goes_on: impl Fn() -> bool) {
    let mut client = world.client();
    let database = rusqlite::Connection::open(world.path("swb/swb.db")).unwrap();
    let history = vec![json!({"display": "x".repeat(60)}); 20_000];
    for round in (0..).take_while(|_| goes_on()) {
        let stream = ["stdout", "stderr"][round % 2];
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        client.call("loud.noise", json!({"stream": stream, "line": "noise", "times": 20_000}));
        client.request("tools/list", json!({"server": "loud"}));
        client.call("rich.touch", json!({"uri": FOLLOWED}));
        database.execute_batch("ROLLBACK").unwrap();
        world.write("other/draft", json!({"history": history, "round": round}).to_string());
        std::fs::rename(world.path("other/draft"), world.path("other/mcp.json")).unwrap();
        let _ = std::fs::remove_dir_all(world.path("swb/logs"));
        let _ = std::fs::remove_file(world.path("swb/swb.lock"));
        thread::sleep(Duration::from_millis(500));
    }
}

fn keep_calling(
    mut caller: Caller,
    mut rng: Rng,
    next: &AtomicUsize,
    calls: usize,
    servers: usize,
) -> Vec<Call> {
    let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
    let mut outcomes = Vec::new();
    for call in numbers.take_while(|call| *call < calls) {
        let server = rng.usize(..servers);
        let arguments = json!({"id": call.to_string(), "seconds": rng.f64() * 0.005});
        let began = Instant::now();
        let reply = caller.call(server, arguments);
        // A host gets such an error as a result, for its model to read.
        let told = (reply["result"]["isError"] == true).then(|| text_of(&reply["result"]));
        let told = told.map(|text| match text.contains("outcome is unknown") {
            true => "outcome_unknown",
            false => "unreachable",
        });
        let outcome = match reply["error"]["data"]["kind"].as_str().or(told) {
            None if text_of(&reply["result"]) == call.to_string() => Outcome::Answered,
            Some("outcome_unknown") if server % 2 == 1 => Outcome::Unknown,
            Some("unreachable") if server % 2 == 1 => Outcome::NotSent,
            _ => panic!("call {call} to s{server}: {reply}"),
        };
        outcomes.push(Call { number: call, way: caller.way(), outcome, took: began.elapsed() });
    }
    if let Caller::Native(client) = &mut caller {
        client.request("daemon/status", json!({}));
        let extra: Vec<_> = client.drain().into_iter().filter(|m| m["method"].is_null()).collect();
        assert!(extra.is_empty(), "second replies: {extra:?}");
    }
    outcomes
}

/// Shows whether some way in gets less than its share.
fn print_waits(calls: &[Call]) {
    let eras = [Era::Legacy, Era::Modern];
    let hosts = [Route::Socket, Route::Http].map(|route| eras.map(|era| Some((route, era))));
    for way in [None].iter().chain(hosts.as_flattened()) {
        let mut waits = Vec::from_iter(calls.iter().filter(|it| it.way == *way).map(|it| it.took));
        waits.sort();
        if let Some(longest) = waits.last() {
            let name = way.map_or("Native".into(), |(route, era)| format!("{route:?} {era:?}"));
            let (count, median) = (waits.len(), waits[waits.len() / 2]);
            println!("{name:>14}: {count} calls, median {median:.1?}, longest {longest:.1?}");
        }
    }
}

struct Fleet<'a> {
    world: &'a World,
    /// Held for the whole run, so that asking for status does not change the descriptor count.
    client: Client,
    daemon: u32,
    fixtures: Vec<Fixture>,
    edits: usize,
    kills: usize,
}

struct Footprint {
    anonymous_kib: u64,
    descriptors: usize,
    children: usize,
    processes: usize,
}

impl<'a> Fleet<'a> {
    fn new(world: &'a World, servers: usize) -> Self {
        let fixtures: Vec<_> = (0..servers).map(|n| world.fixture(&format!("s{n}"))).collect();
        world.write("other/mcp.json", "{}");
        world.config(Self::config(world, &fixtures));
        let mut client = world.client();
        let daemon = client.request("daemon/status", json!({}))["daemon"]["pid"].as_u64().unwrap();
        Self { world, client, daemon: daemon as u32, fixtures, edits: 0, kills: 0 }
    }

    fn config(world: &World, fixtures: &[Fixture]) -> Value {
        let entries = fixtures.iter().enumerate().map(|(n, it)| (format!("s{n}"), it.entry()));
        let mut servers: Value = entries.collect();
        servers["loud"] = world.fixture("loud").flags(["--on-list", "announce"]).entry();
        servers["private"] = world.fixture("private").set("scope", "host").entry();
        servers["rich"] = world.fixture("rich").script("rich_server.py").entry();
        let profiles = json!({"sleepers": ["s*.sleep"]});
        let imports = [world.path("other/mcp.json")];
        let http = json!({"listen": "127.0.0.1:0"});
        json!({"mcpServers": servers, "profiles": profiles, "imports": imports, "http": http, "limits": {"listWait": "90s"}})
    }

    fn upset(&mut self, rng: &mut Rng) {
        let server = rng.usize(..self.fixtures.len());
        if server % 2 == 1 && rng.bool() {
            let log = self.world.path(&format!("s{server}.log"));
            let is_it = |pid: &u32| process::command_line(*pid).contains(log.to_str().unwrap());
            for pid in process::children(self.daemon).into_iter().filter(is_it) {
                process::signal(pid, Signal::KILL);
                self.kills += 1;
            }
            return;
        }
        self.edits += 1;
        if rng.u8(..4) == 0 {
            for method in ["config/disable", "config/enable"] {
                self.client.request(method, json!({"name": format!("s{server}.echo")}));
            }
            return;
        }
        let fixture = self.fixtures[server].clone();
        self.fixtures[server] = fixture.set("env", json!({"EDIT": self.edits.to_string()}));
        let text = Self::config(self.world, &self.fixtures).to_string();
        // Half the saves are in place, so the daemon can catch them half-way.
        if rng.bool() {
            std::fs::write(self.world.path("swb/config.json"), text).unwrap();
        } else {
            self.world.write("swb/config.json", text);
        }
    }

    /// Waits for every server to be running on the current config.
    fn settle(&mut self, label: &str) -> Footprint {
        self.client.request("config/reload", json!({}));
        self.client.call("loud.pid", json!({}));
        self.client.call("rich.touch", json!({"uri": FOLLOWED}));
        for server in 0..self.fixtures.len() {
            wait_until("the server to answer", || {
                let id = self.client.start_call(&format!("s{server}.pid"), json!({}));
                self.client.reply(id)["result"].is_object()
            });
        }
        self.measure(label)
    }

    fn stop_all(&mut self) {
        for server in 0..self.fixtures.len() {
            self.client.request("servers/stop", json!({"server": format!("s{server}")}));
        }
    }

    fn measure(&self, label: &str) -> Footprint {
        let anonymous_kib = process::anonymous_kib(self.daemon);
        let descriptors = process::descriptors(self.daemon);
        let children = process::children(self.daemon).len();
        println!(
            "{label:>14}: {anonymous_kib} KiB, {descriptors} descriptors, {children} children"
        );
        Footprint { anonymous_kib, descriptors, children, processes: self.world.processes().len() }
    }

    /// The calls that the servers logged. None may appear twice.
    fn received(&self) -> HashSet<usize> {
        let mut received = HashSet::new();
        for event in self.fixtures.iter().flat_map(|fixture| fixture.events("call")) {
            if let Some(call) = event["arguments"]["id"].as_str() {
                assert!(received.insert(call.parse().unwrap()), "call {call} ran twice");
            }
        }
        received
    }
}
