"""A working day: six hosts in five folders, each with seven real servers, of which it calls two.

The day is held directly, and then twice after `swb install --share`: with nothing in the cache that
the hosts can use, and again with what that first day left there.
"""

import json
import os
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import procfs
from host import Host, Json
from report import Figure, Row, at_most, cost
from rig import CACHE, ROOT, Rig, expect, milliseconds

# Each host's folder, and the servers that it calls. The first two would notice shared state.
HOSTS = [
    ("main", ["thinking", "git"]),
    ("main", ["thinking", "filesystem"]),
    ("tree-1", ["playwright", "filesystem"]),
    ("tree-2", ["memory", "sqlite"]),
    ("tree-3", ["git", "time"]),
    ("other", ["playwright", "memory"]),
]
THOUGHT = {"thought": "Plan.", "thoughtNumber": 1, "totalThoughts": 2, "nextThoughtNeeded": True}
ZONES = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
CALLS: dict[str, tuple[str, Json]] = {
    "filesystem": ("list_allowed_directories", {}),
    "memory": ("read_graph", {}),
    "thinking": ("sequentialthinking", THOUGHT),
    # This starts no browser. A browser weighs the same on both sides, and has a row of its own.
    "playwright": ("browser_close", {}),
    "git": ("git_status", {"repo_path": "."}),
    "sqlite": ("list_tables", {}),
    "time": ("convert_time", ZONES),
}
FIRST_CALLS = {"memory": "a Node server through `npx`", "git": "a Python server"}
SETTLE_SECONDS = 5
# An instance that was only listed must stop within a minute.
UNCALLED_SECONDS = 55


@dataclass
class Day:
    """Memory is the PSS of every process but the bench's own, which plays the hosts."""

    # Each host's lists and results, by a name that says which.
    seen: dict[str, str]
    at_first: Figure
    at_work: Figure
    processes: Figure
    with_browser: Figure
    closed: Figure


def working_day(rig: Rig) -> Iterator[Row]:
    alone, user = User(rig, "directly"), User(rig, "swb")
    direct = alone.work()
    user.share()
    cold = user.work(UNCALLED_SECONDS)
    user.swb("daemon", "stop")
    warm = user.work()

    differences = [
        f"{name}, on the {label} day: {contrast(direct.seen[name], day.seen[name])}"
        for label, day in (("cold", cold), ("warm", warm))
        for name in direct.seen
        if day.seen[name] != direct.seen[name]
    ]
    for difference in differences:
        print(f"This differs from the direct run: {difference}", file=sys.stderr)
    differing, compared = Figure("swb", "", [len(differences)]), 2 * len(direct.seen)
    measure = "A working day, results and tool lists that differ from the direct run's"
    yield at_most(measure, 0, differing, Figure("compared", "", [compared]))
    yield cost("A working day, PSS at work", [warm.at_work, direct.at_work], 0.25)
    yield at_most("A working day, PSS once the hosts have closed", 40, warm.closed, direct.closed)

    times = time_new_worktrees(rig, [user, alone])
    row = cost("A working day, until a host in a new worktree has its tools", times["tools"], 0.05)
    yield replace(row, result=f"{times['tools'][0].median / times['tools'][1].median:.3f}x")
    for server, kind in FIRST_CALLS.items():
        ours, theirs = times[f"first {server}"]
        later = replace(times[f"second {server}"][0], label="swb's second call")
        yield Row(f"A working day, the first call to {kind}", ours, [theirs, later])
    yield cost("A working day, processes at work", [warm.processes, direct.processes])
    measure = "A working day, PSS once one agent has opened a page in Chromium"
    yield cost(measure, [warm.with_browser, direct.with_browser])
    measure = "A working day with a cold cache, PSS"
    yield cost(f"{measure} just after the calls", [cold.at_first, direct.at_first])
    yield cost(f"{measure} {UNCALLED_SECONDS} s later", [cold.at_work, direct.at_work])


def contrast(direct: str, shared: str) -> str:
    start = max(0, len(os.path.commonprefix([direct, shared])) - 40)
    return f"{direct[start:][:160]} became {shared[start:][:160]}"


def time_new_worktrees(rig: Rig, users: list["User"]) -> dict[str, list[Figure]]:
    """For each thing that is timed, a figure for each user."""
    calls: dict[tuple[str, str], list[float]] = defaultdict(list)

    def sample(user: User) -> float:
        folder = user.add_worktree()
        began = time.perf_counter()
        with closing(user.open_host(folder)) as host:
            elapsed = (time.perf_counter() - began) * 1e3
            for server in FIRST_CALLS:
                for name in (f"first {server}", f"second {server}"):
                    call = partial(host.call, server, *CALLS[server])
                    calls[name, user.label].append(milliseconds(call))
        # Servers that are still exiting would slow the next sample.
        time.sleep(1)
        return elapsed

    tools = rig.compare("ms", {user.label: partial(sample, user) for user in users})
    return {"tools": tools} | {
        name: [Figure(user.label, "ms", calls[name, user.label]) for user in users]
        for name, _ in calls
    }


class User:
    """A home folder with two repositories, and Claude Code's config file with the seven servers."""

    def __init__(self, rig: Rig, label: str) -> None:
        self.rig, self.label, self.home = rig, label, rig.home()
        self.others = procfs.everyone()
        self.config = self.home.save(".claude.json", {"mcpServers": entries(self.home.path)})
        shutil.copy(CACHE / "npx/npmrc", self.home.path / ".npmrc")
        for name in ("main", "other"):
            self.home.run(["git", "init", "--quiet", f"--initial-branch={name}", name])
            self.git(name, "commit", "--allow-empty", "--message=Begin")
        self.worktrees = 0
        for _ in range(3):
            self.add_worktree()

    def share(self) -> None:
        self.rig.callback(self.swb, "daemon", "stop")
        self.swb("install", "claude-code", "--share", "--yes")
        self.swb("daemon", "stop")
        shared = json.loads(self.config.read_text())["mcpServers"]
        commands = {name: Path(entry["command"]).name for name, entry in shared.items()}
        expect(commands, dict.fromkeys(CALLS, Path(os.environ["SWB"]).name))

    def work(self, wait_seconds: float = 0) -> Day:
        """The hosts open one after another, and then each makes its calls."""
        with ExitStack() as stack:
            hosts = [stack.enter_context(closing(self.open_host(folder))) for folder, _ in HOSTS]
            seen: Json = {}
            for number, (host, (_, called)) in enumerate(zip(hosts, HOSTS, strict=True), 1):
                for server, tools in host.tools.items():
                    seen[f"host {number}'s tools of {server}"] = tools
                for server in called:
                    seen[f"host {number}'s result of {server}"] = host.call(server, *CALLS[server])
            at_first, _ = self.weigh(SETTLE_SECONDS)
            at_work, processes = self.weigh(wait_seconds)
            page = {"url": "data:text/html,<title>A page</title>"}
            opened = hosts[-1].call("playwright", "browser_navigate", page)
            expect("Page Title: A page" in json.dumps(opened), True)
            with_browser, _ = self.weigh(SETTLE_SECONDS)
        closed, _ = self.weigh(SETTLE_SECONDS)
        home = str(self.home.path)
        # Python's SDK orders a schema's keys differently in each revision of MCP.
        portable = {
            name: json.dumps(value, sort_keys=True).replace(home, "~")
            for name, value in seen.items()
        }
        return Day(portable, at_first, at_work, processes, with_browser, closed)

    def open_host(self, folder: str) -> Host:
        # The install ran without this variable, so the lists that it cached do not fit these hosts.
        env = self.home.env | {"WORKING_DAY": "1"}
        return Host(self.config, self.home.path / folder, env)

    def weigh(self, after_seconds: float) -> tuple[Figure, Figure]:
        time.sleep(after_seconds)
        sizes = []
        for pid in procfs.everyone() - self.others:
            with suppress(ProcessLookupError, FileNotFoundError):  # It has exited.
                sizes.append(procfs.pss(pid))
        return Figure(self.label, "MB", [sum(sizes)]), Figure(self.label, "", [len(sizes)])

    def add_worktree(self) -> str:
        self.worktrees += 1
        name = f"tree-{self.worktrees}"
        self.git("main", "worktree", "add", f"../{name}")
        return name

    def git(self, repository: str, *arguments: str) -> None:
        author = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        self.home.run(["git", "-C", repository, *author, *arguments])

    def swb(self, *arguments: str) -> None:
        self.home.run([os.environ["SWB"], *arguments])


def entries(home: Path) -> Json:
    chromium = shutil.which("chromium")
    if not chromium:
        raise RuntimeError("chromium is not on PATH; on Debian, run `apt install chromium`")
    packages = (ROOT / "bench/pins/npx.txt").read_text().split()
    filesystem, memory, thinking, playwright = (["npx", "-y", package] for package in packages)
    # Chromium's sandbox refuses root, which is who we are in the namespace.
    browser = ["--headless", "--isolated", "--no-sandbox", "--executable-path", chromium]
    commands = {
        "filesystem": filesystem,
        "memory": memory,
        "thinking": thinking,
        "playwright": playwright + browser,
        "git": [f"{CACHE}/server-git/bin/mcp-server-git"],
        "sqlite": [f"{CACHE}/server-sqlite/bin/mcp-server-sqlite", "--db-path", f"{home}/notes.db"],
        "time": [f"{CACHE}/mcp-1.30/bin/mcp-server-time"],
    }
    return {name: {"command": words[0], "args": words[1:]} for name, words in commands.items()}
