"""With `--follow`, sub-agents each drive a real browser, and commit in their own worktrees."""

import json
from pathlib import Path

import real_servers
from claude_session import Session, session
from hosts import Host
from model import Step
from real_servers import mentioned
from sandbox import call_together, sandbox
from verdict import Verdict

SNAPSHOT = Step("browser", "browser_snapshot")
NEEDS = [SNAPSHOT, Step("git", "git_commit")]
NAMES = ["first", "second", "third"]


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    if not swb:
        return
    with sandbox(host, swb, verdict) as box:
        servers = real_servers.servers(box, ".")
        box.configure({step.server: servers[step.server] for step in NEEDS})
        box.commit("alpha")
        said = box.share("--follow")
        verdict.equal("the install says what Playwright needs", True, '"--isolated"' in said, said)

        # Playwright keeps a profile for each folder, so agents in worktrees need no flag.
        with session(box, "alpha", NEEDS) as claude:
            check_browsers(claude, True, verdict)
            check_commits(claude, verdict)
        verdict.equal("no sub-agent's browser outlives the host", [], box.leftovers())

        with box.editing(Path(json.loads(box.swb("paths", "--json"))["config"])) as config:
            config["mcpServers"]["browser"]["args"].append("--isolated")
        box.swb("reload")
        with session(box, "alpha", NEEDS) as claude:
            check_browsers(claude, False, verdict)
        verdict.equal("no isolated browser outlives the host", [], box.leftovers())


def check_browsers(claude: Session, in_worktree: bool, verdict: Verdict) -> None:
    agents = [claude.spawn(in_worktree) for _ in NAMES]
    pages = [f"{claude.box.model.url}/page/seen-{name}" for name in NAMES]
    call_together(agents, [Step("browser", "browser_navigate", {"url": url}) for url in pages])
    shown = call_together(agents, [SNAPSHOT] * len(agents))
    where = "in worktrees" if in_worktree else "in one folder, with --isolated,"
    claim = f"three sub-agents {where} each read back their own page"
    seen = [mentioned("seen-", text) for text in shown]
    verdict.equal(claim, [[name] for name in NAMES], seen, str(shown))


def check_commits(claude: Session, verdict: Verdict) -> None:
    """Each call names its repository as `.`, so the server's folder alone decides."""
    agents = [claude.spawn(in_worktree=True) for _ in NAMES]
    for agent, name in zip(agents, NAMES, strict=True):
        (agent.folder / f"{name}.txt").write_text(name)
    here = {"repo_path": "."}
    adds = [Step("git", "git_add", here | {"files": [f"{name}.txt"]}) for name in NAMES]
    commits = [Step("git", "git_commit", here | {"message": name}) for name in NAMES]
    said = call_together(agents, adds)
    # They take turns, since GitPython writes each worktree's message to the same file.
    said += [agent.call(commit) for agent, commit in zip(agents, commits, strict=True)]

    log = ["git", "log", "--format=%s", "--name-only"]
    folders = [claude.folder, *(agent.folder for agent in agents)]
    seen = [claude.box.check(log, folder).stdout.split() for folder in folders]
    expected = [["Start"], *([name, f"{name}.txt", "Start"] for name in NAMES)]
    claim = "the git server commits in each sub-agent's worktree, and not in the main checkout"
    verdict.equal(claim, expected, seen, str(said))
