"""Five published servers, used from two projects: files and state must land in the right one.

The same checks hold directly, after `--share`, and with entries made by `swb add`. Each server has
its README's arguments, with the pinned program in place of `npx` or `uvx`.
"""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from hosts import Host, Server
from model import Step
from sandbox import PROJECTS, Sandbox, pinned, sandbox
from verdict import Verdict

PINS = ["node-servers", "server-git", "server-sqlite"]


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    for route in ["direct", "shared", "added"] if swb else ["direct"]:
        with sandbox(host, None if route == "direct" else swb, verdict) as box:
            set_up(box, route)
            for project in PROJECTS:
                box.chat(project, writes(box, project))
            for project in PROJECTS:
                check_answers(box, route, project, verdict)
                check_files(box, route, project, verdict)
            if route != "added":
                verdict.equal(f"{route}: no process outlives the chats", [], box.leftovers())
            if route != "direct":
                check_shell(box, route, verdict)


def servers(box: Sandbox, project: str) -> dict[str, Server]:
    """`project` is how an entry names the project's folder."""
    node = pinned("node-servers") / "node_modules/.bin"
    git = pinned("server-git") / "bin/mcp-server-git"
    sqlite = pinned("server-sqlite") / "bin/mcp-server-sqlite"
    # Chromium's sandbox refuses root, which is who we are in the namespace.
    browser = ["--headless", "--no-sandbox", "--executable-path", str(shutil.which("chromium"))]
    # The filesystem server takes its folders from roots, and from arguments if there are none.
    folders = [] if box.host.has_roots else [project]
    return {
        "browser": Server([str(node / "playwright-mcp"), *browser]),
        "git": Server([str(git), "--repository", project]),
        "sqlite": Server([str(sqlite), "--db-path", f"{project}/notes.db"]),
        "files": Server([str(node / "mcp-server-filesystem"), *folders]),
        "memory": Server(
            [str(node / "mcp-server-memory")],
            literal={"MEMORY_FILE_PATH": str(box.home / "memory.jsonl")},
        ),
    }


def set_up(box: Sandbox, route: str) -> None:
    if route == "added":
        for name, server in servers(box, "${workspaceFolder}").items():
            env = [f"--env={key}={value}" for key, value in server.literal.items()]
            box.swb("add", name, *env, "--", *server.command)
        # Written here and not by `swb install`, so that the host's allow rules cover it.
        box.configure({"switchboard": Server([str(box.swb_binary), "mcp"], forwarded=["SWB_HOME"])})
        box.swb("daemon", "stop")
        return
    box.configure(servers(box, "."))
    if route == "shared":
        box.share()


def writes(box: Sandbox, project: str) -> list[Step]:
    folder = box.root / project
    other = box.root / next(name for name in PROJECTS if name != project)
    entity = {"name": f"seen-{project}", "entityType": "project", "observations": []}
    return [
        Step("browser", "browser_navigate", {"url": f"{box.model.url}/page/seen-{project}"}),
        Step("browser", "browser_take_screenshot", {"filename": f"{project}.png"}),
        Step("files", "write_file", {"path": f"{folder}/{project}.txt", "content": project}),
        Step("git", "git_add", {"repo_path": str(folder), "files": [f"{project}.txt"]}),
        Step("sqlite", "create_table", {"query": f"CREATE TABLE seen_{project} (note TEXT)"}),
        Step("memory", "create_entities", {"entities": [entity]}),
        # The servers must refuse these two, which would show in the other project's files.
        Step("files", "write_file", {"path": f"{other}/stray.txt", "content": project}),
        Step("git", "git_add", {"repo_path": str(other), "files": ["."]}),
    ]


def check_answers(box: Sandbox, route: str, project: str, verdict: Verdict) -> None:
    """A later chat in the project finds what the first one left."""
    status = Step("git", "git_status", {"repo_path": str(box.root / project)})
    questions = [
        # The browser ends with its chat, unless the user has asked to share it with `swb add`.
        (Step("browser", "browser_snapshot"), "seen-", [project] if route == "added" else []),
        (Step("files", "list_allowed_directories"), f"{box.root}/", [project]),
        (status, "On branch ", [project]),
        (Step("sqlite", "list_tables"), "seen_", [project]),
        # Its entry names one file, so both projects have one graph.
        (Step("memory", "read_graph"), "seen-", PROJECTS),
    ]
    chat = box.chat(project, [step for step, _, _ in questions])
    for (step, prefix, expected), result in zip(questions, chat.results, strict=True):
        claim = f"{route}, in {project}: {step.tool} shows {expected}"
        verdict.equal(claim, expected, mentioned(prefix, result), context=result)


def check_files(box: Sandbox, route: str, project: str, verdict: Verdict) -> None:
    folder = box.root / project
    label = f"{route}, in {project}"
    files = sorted(path.name for path in folder.iterdir() if path.is_file())
    verdict.equal(f"{label}: the files", [f"{project}.png", f"{project}.txt", "notes.db"], files)
    staged = box.check(["git", "ls-files"], folder).stdout.split()
    verdict.equal(f"{label}: git's index", [f"{project}.txt"], staged)
    with closing(sqlite3.connect(folder / "notes.db")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
    verdict.equal(f"{label}: the tables", [f"seen_{project}"], tables)
    snapshots = "".join(path.read_text() for path in folder.glob(".playwright-mcp/*.yml"))
    verdict.equal(f"{label}: Playwright's snapshots", [project], mentioned("seen-", snapshots))


def check_shell(box: Sandbox, route: str, verdict: Verdict) -> None:
    """Playwright marks `type` as required, though it has a default and a call may omit it."""
    for project in PROJECTS:
        name = f"shell-{project}.png"
        box.swb("call", "browser.browser_take_screenshot", f"filename={name}", folder=project)
        found = [str(path.relative_to(box.root)) for path in box.root.rglob(name)]
        verdict.equal(f"{route}, in {project}: swb call's screenshot", [f"{project}/{name}"], found)


def mentioned(prefix: str, text: str) -> list[str]:
    return sorted(set(re.findall(rf"{re.escape(prefix)}([a-z]+)", text)))
