"""Claude Code's servers for one project are the same directly and after `--share`.

`mine` is in the local scope of both projects, with a different value in each. `team` and `declined`
are in the `.mcp.json` that alpha commits, which is edited later.
"""

from pathlib import Path

import probes
from apis import Json
from differential import offered
from hosts import Host
from sandbox import PROJECTS, Sandbox, sandbox
from verdict import Verdict

# A worktree of alpha, which the user has neither trusted nor opened before.
WORKTREE = "alpha-feature"
# For each chat: its folder, and the value that each of its servers must have.
BEFORE_EDIT = {
    "in the project": ("alpha", {"mine": "alpha", "team": "first"}),
    "in a subfolder": ("alpha/src", {"mine": "alpha", "team": "first"}),
    "in a worktree": (WORKTREE, {"mine": "alpha", "team": "first"}),
    "in another project": ("beta", {"mine": "beta"}),
}
AFTER_EDIT = {
    "after an edit of .mcp.json": ("alpha", {"mine": "alpha", "team": "second"}),
    "in a worktree that lacks the edit": (WORKTREE, {"mine": "alpha", "team": "first"}),
}
AFTER_REMOVAL = {"after its removal from .mcp.json": ("alpha", {"mine": "alpha"})}


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    with sandbox(host, None, verdict) as box:
        set_up(box)
        direct = observe(box, BEFORE_EDIT)
        edit(box)
        direct |= observe(box, AFTER_EDIT)
        remove(box)
        direct |= observe(box, AFTER_REMOVAL)
        for label, (_, values) in (BEFORE_EDIT | AFTER_EDIT | AFTER_REMOVAL).items():
            seen = {name: server["value"] for name, server in direct[label]["servers"].items()}
            verdict.equal(f"directly, {label}: the expected servers", values, seen)
    if not swb:
        return

    with sandbox(host, swb, verdict) as box:

        def compare(chats: dict[str, tuple[str, dict[str, str]]]) -> None:
            for label, facts in observe(box, chats).items():
                expected = direct[label] | {"run by Switchboard": list(chats[label][1])}
                verdict.equal(f"a project's servers, {label}: the same", expected, facts)

        set_up(box)
        box.swb("trust", "--yes", folder="alpha")
        box.swb("install", "--share", "--yes")
        box.swb("daemon", "stop")
        changed = box.check(["git", "status", "--porcelain"], box.root / "alpha").stdout
        verdict.equal("--share changes no file of the project", "", changed)
        compare(BEFORE_EDIT)

        edit(box)
        before = probes.starts(box, "team")
        marks = box.marks(["mine", "team"])
        claim = "an edit of .mcp.json does not run before it is trusted"
        expected = [{"mine": "connected", "team": "failed"}, before]
        verdict.equal(claim, expected, [marks, probes.starts(box, "team")])
        box.swb("trust", "--yes", folder="alpha")
        compare(AFTER_EDIT)
        remove(box)
        compare(AFTER_REMOVAL)
        verdict.equal("no project's server outlives the chats", [], box.leftovers())


def set_up(box: Sandbox) -> None:
    """The entries are written by the host's own `mcp add`."""

    def add(project: str, name: str, value: str, *flags: str) -> None:
        words = ["mcp", "add", name, *flags, "--env", f"VALUE={value}", "--"]
        box.check([box.program, *words, *probes.install(box, name), "--roots"], box.root / project)

    box.configure({})
    for project in PROJECTS:
        add(project, "mine", project)
    for name in ("team", "declined"):
        add("alpha", name, "first", "--scope=project")
    with box.editing(box.home / ".claude/settings.json") as settings:
        settings["permissions"]["allow"] = ["mcp__mine", "mcp__team"]
        settings["permissions"]["deny"] = ["mcp__team__erase"]
    (box.root / "alpha/.claude").mkdir(exist_ok=True)
    # Where the host keeps the user's answers to its question about `.mcp.json`.
    with box.editing(box.root / "alpha/.claude/settings.local.json") as settings:
        settings |= {"enabledMcpjsonServers": ["team"], "disabledMcpjsonServers": ["declined"]}
    (box.root / "alpha/.gitignore").write_text("settings.local.json\n")
    box.commit("alpha")
    box.check(["git", "worktree", "add", str(box.root / WORKTREE)], box.root / "alpha")


def edit(box: Sandbox) -> None:
    with box.editing(box.root / "alpha/.mcp.json") as file:
        file["mcpServers"]["team"]["env"]["VALUE"] = "second"


def remove(box: Sandbox) -> None:
    with box.editing(box.root / "alpha/.mcp.json") as file:
        del file["mcpServers"]["team"]


def observe(box: Sandbox, chats: dict[str, tuple[str, dict[str, str]]]) -> dict[str, Json]:
    facts = {}
    for label, (folder, names) in chats.items():
        chat = box.chat(folder, [probes.ask(name) for name in names])
        servers, ours = {}, []
        for name, result in zip(names, chat.results, strict=True):
            report = probes.read_report(box.portable(result))
            servers[name] = {key: report[key] for key in ("folder", "roots", "reports")}
            servers[name]["value"] = report["variables"].get("VALUE")
            if "SWB_SERVER_OF" in report["variables"]:
                ours.append(name)
        facts[label] = offered(chat) | {"servers": servers, "run by Switchboard": ours}
    return facts
