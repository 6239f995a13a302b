"""The same chats, directly and after `--share`. The direct run says what is right.

The direct run is itself checked first, so that two runs cannot agree by both showing nothing.
"""

from dataclasses import dataclass
from pathlib import Path

import agents
import probe
import probes
from apis import Json
from hosts import Host, Server
from model import Chat, Step, strings
from sandbox import PROJECTS, Sandbox, sandbox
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
# Hosts also set variables that describe one chat or process, which differ from run to run.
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
    # The number of reports that each server's process has made.
    counts: list[int]


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    with sandbox(host, None, verdict) as box:
        set_up(box)
        direct = {name: observe(box, name) for name in CHATS}
        check_oracle(host, direct, verdict)
        verdict.equal("directly, only broken servers are failed", MARKS, box.marks(list(MARKS)))
        _, started = observe_idle_chat(box)
        verdict.equal("directly, a chat that calls nothing starts every server", WORKING, started)
        agents.check(box, "directly", verdict)
    if not swb:
        return

    with sandbox(host, swb, verdict) as box:
        set_up(box)

        def compare(name: str, label: str) -> Observation:
            shared = observe(box, name)
            if not host.has_roots:
                # The one difference that is meant: a server that asks is given the project.
                project = CHATS[name][0].partition("/")[0]
                roots = [f"file:///sandbox/{project}"]
                given = shared.facts["roots"].pop("rooted")
                verdict.equal(f"{label}: the project's roots", roots, given["at the start"])
                others = [root for root in given["in a call"] if root not in roots]
                verdict.equal(f"{label}: no other roots in a call", [], others)
                direct[name].facts["roots"].pop("rooted", None)
            for topic, expected in direct[name].facts.items():
                verdict.equal(f"{label}: the same {topic}", expected, shared.facts[topic])
            return shared

        alpha = compare("alpha", "alpha, from a cold daemon")
        for label in ("a second chat that calls nothing", "such a chat from a cold daemon"):
            offer, started = observe_idle_chat(box)
            verdict.equal(f"{label} starts nothing", [], started)
            for topic, actual in offer.items():
                verdict.equal(f"{label}: the same {topic}", direct["alpha"].facts[topic], actual)
            box.swb("daemon", "stop")
        chats = [alpha, compare("alpha", "alpha again, from the cache")]
        chats += [compare(name, name) for name in CHATS if name != "alpha"]
        verdict.equal("no state outlives a chat", [1], report_counts(chats))
        verdict.equal("no process outlives the chats", [], box.leftovers())
        agents.check(box, "shared", verdict)

        verdict.equal("the same marks", MARKS, box.marks(list(MARKS)))
        box.swb("daemon", "stop")
        verdict.equal("the same marks from a cold daemon", MARKS, box.marks(list(MARKS)))
        probes.break_script(box, "plain")
        verdict.equal(
            "the cache does not hide that an edit has broken a server",
            MARKS | {"plain": "failed"},
            box.marks(list(MARKS)),
        )


def set_up(box: Sandbox) -> None:
    box.env |= SHELL
    servers = {name: Server(probes.install(box, name)) for name in MARKS}
    servers["rooted"] = Server(
        [*servers["rooted"].command, "--roots"],
        literal={"LITERAL": "written in the entry"},
        forwarded=["NAMED_TOKEN"],
        denied=["erase"],
    )
    box.configure(servers)
    probes.break_script(box, "stillborn")
    if box.swb_binary:
        box.share()
    probes.break_script(box, "decayed")


def observe(box: Sandbox, name: str) -> Observation:
    folder, variables = CHATS[name]
    chat = box.chat(folder, [Step(server, "report", ARGUMENTS) for server in WORKING], variables)
    reports = {}
    for server, result in zip(WORKING, chat.results, strict=True):
        report = probes.read_report(box.portable(result))
        report["variables"] = {k: v for k, v in report["variables"].items() if k in COMPARED}
        reports[server] = report

    facts = offered(chat)
    for topic in ("arguments", "folder", "variables", "roots"):
        facts[topic] = {server: report[topic] for server, report in reports.items()}
    return Observation(facts, [report["reports"] for report in reports.values()])


def observe_idle_chat(box: Sandbox) -> tuple[Json, list[str]]:
    """What a chat that calls nothing is offered, and the working servers that it starts."""
    before = {name: probes.starts(box, name) for name in WORKING}
    with box.agent("alpha", [Step(name, "report") for name in WORKING]) as agent:
        pass
    # A server that was started just before the host ended may not have recorded that yet.
    box.leftovers()
    return offered(agent.chat), [
        name for name in WORKING if probes.starts(box, name) > before[name]
    ]


def offered(chat: Chat) -> Json:
    lines = [line for text in strings(chat.request) for line in text.splitlines()]
    return {
        "tool names": sorted(chat.offer.keys() - TRANSIENT_TOOLS),
        "schemas": {k: v for k, v in chat.offer.items() if k.endswith(("report", "erase"))},
        "instructions": sorted({line for line in lines if "Guidance from" in line}),
    }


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
            "denied tool": (["plain"] if host.can_deny_tools else WORKING, erasers),
            "instructions": (
                WORKING if host.shows_instructions else [],
                [name for name in MARKS if probe.instructions(name) in told],
            ),
        }
        for topic, (expected, actual) in expectations.items():
            verdict.equal(f"directly, in {project}: the expected {topic}", expected, actual)
    verdict.equal("directly, no state outlives a chat", [1], report_counts(list(direct.values())))


def report_counts(chats: list[Observation]) -> list[int]:
    return sorted({count for chat in chats for count in chat.counts})
