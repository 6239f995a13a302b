"""The hook that `--follow` gives Claude Code decides nothing, and reaches no server."""

import shutil
import statistics
from pathlib import Path

import probes
from agents import report
from claude_session import session
from hosts import Host, Server
from model import Step
from sandbox import Agent, Sandbox, sandbox
from verdict import Verdict

# The hook is taken off `bare` again, so that the two differ in nothing else.
HOOKED, BARE = probes.ask("hooked"), probes.ask("bare")
NEEDS = [HOOKED, BARE]
TIMED_CALLS = 30


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    if not swb:
        return
    with sandbox(host, swb, verdict) as box:
        settings = box.home / ".claude/settings.json"
        noted = box.root / "noted-by-own-hook"
        own_hook = {
            "matcher": "mcp__hooked__erase",
            "hooks": [{"type": "command", "command": f"touch {noted}"}],
        }
        box.configure({step.server: Server(probes.install(box, step.server)) for step in NEEDS})
        box.commit("alpha")
        with box.editing(settings) as content:
            content["permissions"]["allow"] = [f"mcp__{step.server}__report" for step in NEEDS]
            content["hooks"] = {"PreToolUse": [own_hook]}
        box.share("--follow")
        with box.editing(settings) as content:
            items = content["hooks"]["PreToolUse"]
            items[:] = [item for item in items if item["hooks"][0].get("server") != BARE.server]

        with session(box, "alpha", NEEDS) as claude:
            check_approval(claude.main, verdict)
            verdict.equal("the user's own hook still runs", True, noted.exists())
            worker = claude.spawn(in_worktree=True)
            pids = [
                [report(agent, step)["pid"] for agent in (claude.main, worker)] for step in NEEDS
            ]
            claim = "a call with no report goes to the host's own instance"
            verdict.equal(claim, [2, 1], [len(set(pair)) for pair in pids])
            measure(claude.main, "the main agent", verdict)
            measure(worker, "a sub-agent in a worktree", verdict)
            check_without_daemon(box, worker, worker.folder, verdict)

        box.swb("install", host.name, "--undo", "--yes")
        with box.editing(settings) as content:
            claim = "--undo leaves the user's own hook alone"
            verdict.equal(claim, {"PreToolUse": [own_hook]}, content["hooks"])


def check_approval(agent: Agent, verdict: Verdict) -> None:
    """Nobody is there to ask, so the host refuses a tool that no rule allows."""
    result = agent.call(Step(HOOKED.server, "erase"))
    verdict.equal("the hook approves no call", True, "permission" in result, result)
    called = report(agent, HOOKED)["tools called"]
    verdict.equal("neither that call nor a report reaches the server", ["report"], called)


def measure(agent: Agent, who: str, verdict: Verdict) -> None:
    """The calls alternate, so that the machine's load and the chat's length weigh on both alike."""
    for _ in range(TIMED_CALLS):
        agent.call(HOOKED)
        agent.call(BARE)
    times = [1000 * seconds for seconds in agent.chat.durations[-2 * TIMED_CALLS :]]
    hooked, bare = times[::2], times[1::2]
    added = statistics.median(one - other for one, other in zip(hooked, bare, strict=True))
    verdict.figure(
        f"for {who}, the hook adds {added:.1f} ms to a turn of {statistics.median(bare):.1f} ms "
        f"(medians of {TIMED_CALLS} pairs)"
    )


def check_without_daemon(box: Sandbox, agent: Agent, folder: Path, verdict: Verdict) -> None:
    box.swb("daemon", "stop")
    claim = "after the daemon is stopped, a sub-agent's next call runs in its worktree"
    verdict.equal(claim, str(folder), report(agent, HOOKED)["folder"])

    # No daemon can start while a folder stands in the place of its socket.
    box.swb("daemon", "stop")
    obstacle = box.root / "swb/swb.sock"
    obstacle.unlink(missing_ok=True)
    obstacle.mkdir()
    try:
        hooked, bare = agent.call(HOOKED), agent.call(BARE)
    finally:
        shutil.rmtree(obstacle)
    claim = "with no daemon, the hook lets the call through, which fails as one with no hook does"
    verdict.equal(claim, [True, bare], ["daemon" in bare, hooked])
    claim = "once a daemon can start again, the sub-agent is still followed"
    verdict.equal(claim, str(folder), report(agent, HOOKED)["folder"])
