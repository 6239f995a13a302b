"""The same chats, directly and after `--share`. The direct run says what is right.

The direct run is itself checked first, so that two runs cannot agree by both showing nothing.
"""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import probe
from apis import Json
from hosts import Host, Server
from model import Step, strings
from sandbox import PROJECTS, RunFailed, Sandbox, sandbox
from verdict import Verdict

# `rooted` asks for roots and has a denied tool. `plain` has nothing but a command.
WORKING = ["rooted", "plain"]
# `stillborn` never worked. `decayed` breaks after it is shared, so its failure crosses the bridge.
BROKEN = ["stillborn", "decayed"]
MARKS = dict.fromkeys(WORKING, "connected") | dict.fromkeys(BROKEN, "failed")
ARGUMENTS = {"note": 'a "quoted" $HOME, é', "tags": ["z", "a"]}

# The user's shell. Each host passes on a different part of it.
SHELL = {
    "NAMED_TOKEN": "named in the entry",
    "UNNAMED_API_KEY": "looks like a secret",
    "UNNAMED_SETTING": "looks harmless",
    "AWS_PROFILE": "staging",
    "SSH_AUTH_SOCK": "/nonexistent/agent",
    "DOCKER_HOST": "unix:///nonexistent/docker",
}
# Hosts also set variables that describe one chat or process, which a shared server cannot have.
COMPARED = {*SHELL, "LITERAL", "HOME", "PATH", "LANG", "TMPDIR", "CLAUDE_PROJECT_DIR"}
# Claude Code offers this only while a server is still starting.
TRANSIENT_TOOLS = {"WaitForMcpServers"}

# The folder that each chat starts in, and how its shell differs.
CHATS: dict[str, tuple[str, dict[str, str]]] = {
    "alpha": ("alpha", {}),
    "beta": ("beta", {}),
    "another account": ("alpha", {"AWS_PROFILE": "production", "NAMED_TOKEN": "another"}),
    "a subfolder": ("alpha/src", {}),
}


@dataclass
class Observation:
    # What must match, by topic.
    facts: Json
    # For each server, its process id and the number of reports that the process has made.
    state: dict[str, tuple[int, int]]


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    with sandbox(host, None, verdict) as box:
        set_up(box)
        direct = {name: observe(box, name) for name in CHATS}
        check_oracle(host, direct, verdict)
        verdict.equal("directly, only broken servers are failed", MARKS, box.marks(list(MARKS)))
    if not swb:
        return

    with sandbox(host, swb, verdict) as box:
        set_up(box)

        def compare(name: str, label: str) -> Observation:
            shared = observe(box, name)
            if not host.has_roots:
                # The one difference that is meant: a server that asks is given the project.
                project = CHATS[name][0].partition("/")[0]
                given = shared.facts["roots"]["rooted"].pop("at the start")
                verdict.equal(
                    f"{label}: the project's roots", [f"file:///sandbox/{project}"], given
                )
                direct[name].facts["roots"]["rooted"].pop("at the start", None)
            for topic, expected in direct[name].facts.items():
                verdict.equal(f"{label}: the same {topic}", expected, shared.facts[topic])
            return shared

        alpha = compare("alpha", "alpha, from a cold daemon")
        beta = compare("beta", "beta")
        again = compare("alpha", "alpha again")
        for name in WORKING:
            first, second = alpha.state[name][0], beta.state[name][0]
            verdict.equal(
                f"{name} keeps its state between chats, and apart for each project",
                [(first, 1), (second, 1), (first, 2)],
                [chat.state[name] for chat in (alpha, beta, again)],
            )
            expected = sorted([first, second])
            verdict.equal(f"{name} has one process a project", expected, processes(box, name))
        for name in CHATS:
            if name not in PROJECTS:
                compare(name, name)

        verdict.equal("the same marks", MARKS, box.marks(list(MARKS)))
        box.swb("daemon", "stop")
        left = [pid for name in MARKS for pid in processes(box, name)]
        verdict.equal("the servers stop with the daemon", [], left)
        verdict.equal("the same marks from a cold daemon", MARKS, box.marks(list(MARKS)))


def set_up(box: Sandbox) -> None:
    box.env |= SHELL
    servers = {name: Server(command(box, name)) for name in MARKS}
    servers["rooted"] = Server(
        [*command(box, "rooted"), "--roots"],
        literal={"LITERAL": "written in the entry"},
        forwarded=["NAMED_TOKEN"],
        denied=["erase"],
    )
    box.configure(servers)
    (box.root / "stillborn").touch()
    if box.swb_binary:
        box.share()
    (box.root / "decayed").touch()


def command(box: Sandbox, name: str) -> list[str]:
    return [sys.executable, probe.__file__, name, str(box.root)]


def observe(box: Sandbox, name: str) -> Observation:
    folder, variables = CHATS[name]
    chat = box.chat(folder, [Step(server, "report", ARGUMENTS) for server in WORKING], variables)
    reports = {}
    for server, result in zip(WORKING, chat.results, strict=True):
        if probe.PREFIX not in result:
            raise RunFailed(f"In {folder}, {server} gave no report, but: {result}")
        text = box.portable(result.partition(probe.PREFIX)[2])
        report, _ = json.JSONDecoder().raw_decode(text)
        report["variables"] = {k: v for k, v in report["variables"].items() if k in COMPARED}
        reports[server] = report

    lines = [line for text in strings(chat.request) for line in text.splitlines()]
    facts: Json = {
        "tool names": sorted(chat.offer.keys() - TRANSIENT_TOOLS),
        "schemas": {k: v for k, v in chat.offer.items() if k.endswith(("report", "erase"))},
        "instructions": sorted({line for line in lines if "Guidance from" in line}),
    }
    for topic in ("arguments", "folder", "variables", "roots"):
        facts[topic] = {server: report[topic] for server, report in reports.items()}
    return Observation(facts, {name: (r["pid"], r["reports"]) for name, r in reports.items()})


def check_oracle(host: Host, direct: dict[str, Observation], verdict: Verdict) -> None:
    for project in PROJECTS:
        facts = direct[project].facts
        roots = [f"file:///sandbox/{project}"] if host.has_roots else []
        told = "\n".join(facts["instructions"])
        erasers = [name for name in WORKING if Step(name, "erase").name_in(facts["schemas"])]
        expectations = {
            "arguments": (ARGUMENTS, facts["arguments"]["rooted"]),
            "folder": (f"/sandbox/{project}", facts["folder"]["rooted"]),
            "token": (SHELL["NAMED_TOKEN"], facts["variables"]["rooted"].get("NAMED_TOKEN")),
            "roots": (roots, facts["roots"]["rooted"]["at the start"]),
            "denied tool": (["plain"], erasers),
            "instructions": (
                WORKING if host.shows_instructions else [],
                [name for name in MARKS if probe.instructions(name) in told],
            ),
        }
        for topic, (expected, actual) in expectations.items():
            verdict.equal(f"directly, in {project}: the expected {topic}", expected, actual)
    counts = {count for chat in direct.values() for _, count in chat.state.values()}
    verdict.equal("directly, no state outlives a chat", [1], sorted(counts))


def processes(box: Sandbox, name: str) -> list[int]:
    wanted = "\0".join(command(box, name)[1:]).encode()
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # It ended meanwhile.
            if wanted in path.read_bytes():
                found.append(int(path.parent.name))
    return sorted(found)
