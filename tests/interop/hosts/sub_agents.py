"""With `--follow`, each of Claude Code's agents has its own instances, in its own worktree.

The direct run is no oracle here. It shows the fault that `--follow` mends, so that these checks
cannot pass because of something that the host does by itself.
"""

import json
from pathlib import Path

import probes
from agents import check_listings
from apis import Json
from claude_session import Session, SubAgent, session
from hosts import Host, Server
from sandbox import Agent, Sandbox, call_together, sandbox
from verdict import Verdict

# `own` keeps the scope that `--share` gives. The other two are given these scopes.
SHARED = {"index": "workspace", "memory": "user"}
SERVERS = ["own", *SHARED]
NEEDS = [probes.ask(name) for name in SERVERS]


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    with sandbox(host, None, verdict) as box:
        set_up(box)
        with session(box, "alpha", NEEDS) as claude:
            seen = [place(ask(agent)) for agent in (claude.main, claude.spawn(in_worktree=True))]
        claim = "directly, a sub-agent in a worktree uses its parent's server, in the main checkout"
        verdict.equal(claim, [at(claude.folder, 1), at(claude.folder, 2)], seen)
    if not swb:
        return

    with sandbox(host, swb, verdict) as box:
        set_up(box)
        with session(box, "alpha", NEEDS) as claude:
            check_main_agent(claude, verdict)
            agents = check_eight(claude, verdict)
            check_other_scopes(claude, agents, verdict)
            check_listings(box, [agent.id for agent in agents], verdict)
            check_history(box, verdict)
            check_resuming(claude, agents, verdict)
            check_clear(claude, agents[-1], verdict)
        # The instances of the other two scopes are meant to outlive a host.
        for name in SHARED:
            box.swb("stop", "--all", name)
        verdict.equal("no agent's process outlives the host", [], box.leftovers())


def set_up(box: Sandbox) -> None:
    box.configure({name: Server([*probes.install(box, name), "--roots"]) for name in SERVERS})
    (box.root / "alpha/src/main.c").touch()
    box.commit("alpha")
    if box.swb_binary:
        box.share("--follow")
        for name, scope in SHARED.items():
            box.swb("scope", name, scope)
        box.swb("daemon", "stop")


def check_main_agent(claude: Session, verdict: Verdict) -> None:
    """Leaves the main agent's instance with a count of 3."""
    main, project = claude.main, claude.folder
    verdict.equal("the main agent works in the project", at(project, 1), place(ask(main)))
    claude.use("Bash", command="cd src")
    shell = claude.use("Bash", command="pwd").splitlines()[0]
    claim = "a cd within the project changes nothing"
    verdict.equal(claim, [f"{project}/src", at(project, 2)], [shell, place(ask(main))])
    claude.use("Bash", command="cd ..")

    said = claude.use("EnterWorktree", name="visit")
    expected = [at(claude.worktree("visit"), count) for count in (1, 2)]
    visits = [ask(main), ask(main)]
    claim = "the main agent is followed into a worktree"
    verdict.equal(claim, expected, [place(visit) for visit in visits], said)
    said = claude.use("ExitWorktree", action="remove")
    claim = "the main agent comes back to its earlier instance"
    verdict.equal(claim, at(project, 3), place(ask(main)), said)
    claim = "the instance in the worktree ends when that is removed"
    verdict.equal(claim, True, probes.ends(visits[0]["pid"]))


def check_eight(claude: Session, verdict: Verdict) -> list[SubAgent]:
    """Leaves the agents with the counts 1 to 8. The last four have worktrees."""
    before = probes.starts(claude.box, "own")
    agents = [claude.spawn(in_worktree=index >= 4) for index in range(8)]
    claim = "a sub-agent starts nothing before its first call"
    verdict.equal(claim, before, probes.starts(claude.box, "own"))

    expected, seen = [], []
    for done in range(len(agents)):
        expected.append([at(agent.folder, done + 1) for agent in agents[done:]])
        seen.append([place(report) for report in ask_together(agents[done:], "own")])
    claim = "eight sub-agents at once, four in worktrees, each have their own count and folder"
    verdict.equal(claim, expected, seen)
    claim = "each of them has started one process"
    verdict.equal(claim, before + len(agents), probes.starts(claude.box, "own"))
    return agents


def check_other_scopes(claude: Session, agents: list[SubAgent], verdict: Verdict) -> None:
    reports = ask_together(agents, "index")
    seen = [[report["folder"] for report in reports], len({report["pid"] for report in reports})]
    claim = "a workspace server has one instance for each worktree"
    verdict.equal(claim, [[str(agent.folder) for agent in agents], 5], seen)
    counts = sorted(report["reports"] for report in ask_together([claude.main, *agents], "memory"))
    verdict.equal("a user server stays shared", list(range(1, 10)), counts)


def check_history(box: Sandbox, verdict: Verdict) -> None:
    history = json.loads(box.swb("history", "--limit=1000", "--json", folder="alpha"))
    tools = sorted({call["tool"] for call in history["calls"]})
    verdict.equal("the history has the agents' calls and no report", ["report"], tools)


def check_resuming(claude: Session, agents: list[SubAgent], verdict: Verdict) -> None:
    plain, changed, unchanged = agents[0], agents[4], agents[5]
    (changed.folder / "work.txt").touch()
    for agent, count, where in ((plain, 2, "the project"), (changed, 6, "its worktree")):
        claude.finish(agent)
        claude.resume(agent)
        claim = f"a sub-agent that is resumed in {where} finds its instance"
        verdict.equal(claim, at(agent.folder, count), place(ask(agent)))

    # The host deletes a worktree that has no changes, and resumes its agent in the main checkout.
    pid = ask(unchanged)["pid"]
    claude.finish(unchanged)
    verdict.equal("a sub-agent's instance ends with its worktree", True, probes.ends(pid))
    claude.resume(unchanged)
    results = [unchanged.call(probes.ask("own")) for _ in range(2)]
    seen = [place(probes.read_report(result)) for result in results]
    claim = "once resumed, that sub-agent has a new instance in the project"
    verdict.equal(claim, [at(claude.folder, 1), at(claude.folder, 2)], seen)
    told = ["restarted" in result for result in results]
    verdict.equal("it is told once of the lost state", [True, False], told, results[0][-400:])


def check_clear(claude: Session, running: SubAgent, verdict: Verdict) -> None:
    claude.clear()
    claim = "after /clear, the main agent keeps its instance"
    verdict.equal(claim, at(claude.folder, 4), place(ask(claude.main)))
    claim = "a sub-agent that outlives /clear keeps its instance"
    verdict.equal(claim, at(running.folder, 9), place(ask(running)))
    later = claude.spawn(in_worktree=True)
    claim = "a sub-agent from after /clear has its own"
    verdict.equal(claim, at(later.folder, 1), place(ask(later)))


def ask(agent: Agent) -> Json:
    return ask_together([agent], "own")[0]


def ask_together(agents: list[Agent], server: str) -> list[Json]:
    results = call_together(agents, [probes.ask(server)] * len(agents))
    return [probes.read_report(result) for result in results]


def place(report: Json) -> Json:
    named = {"CLAUDE_PROJECT_DIR": report["variables"].get("CLAUDE_PROJECT_DIR")}
    return {key: report[key] for key in ("folder", "roots", "reports")} | named


def at(folder: Path, count: int) -> Json:
    """The `place` of an instance that works in this folder and is told of no other."""
    roots = dict.fromkeys(["at the start", "in a call"], [folder.as_uri()])
    return {
        "folder": str(folder),
        "roots": roots,
        "reports": count,
        "CLAUDE_PROJECT_DIR": str(folder),
    }
