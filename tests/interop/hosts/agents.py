"""Agents that work at the same time in one folder: each has its own servers, which end with it.

The same checks run directly and after `--share`, on the servers of `differential`.
"""

import json

import probes
from apis import Json
from model import Step
from sandbox import Agent, Sandbox
from verdict import Verdict

ROOTED, PLAIN = probes.ask("rooted"), probes.ask("plain")


def check(box: Sandbox, route: str, verdict: Verdict) -> None:
    check_hosts(box, route, verdict)
    if box.host.sub_agent_tools:
        check_sub_agents(box, box.host.sub_agent_tools, route, verdict)
    verdict.equal(f"{route}: no process is left once the hosts have gone", [], box.leftovers())


def check_hosts(box: Sandbox, route: str, verdict: Verdict) -> None:
    needs = [ROOTED, PLAIN]
    with box.agent("alpha", needs) as first:
        # Nothing but the connection tells these two hosts apart.
        with box.agent("alpha", needs) as twin:
            pids = []
            for step in needs:
                reports = [report(agent, step) for agent in (first, twin, first, twin)]
                claim = f"{route}: two hosts in one folder each have their own {step.server}"
                verdict.equal(claim, [1, 1, 2, 2], [each["reports"] for each in reports])
                pids.append(reports[1]["pid"])
        claim = f"{route}: a host's servers end with it, while another host works on"
        verdict.equal(claim, [True, True], [probes.ends(pid) for pid in pids])
        claim = f"{route}: the other host keeps its state"
        verdict.equal(claim, [3, 3], [report(first, step)["reports"] for step in needs])

        # The entry names the token, and the profile reaches a server only if the host passes it on.
        shell = {"NAMED_TOKEN": "a second token", "AWS_PROFILE": "production"}
        with box.agent("alpha", needs, shell) as other:
            seen = [report(agent, ROOTED)["variables"]["NAMED_TOKEN"] for agent in (other, first)]
            expected = [shell["NAMED_TOKEN"], box.env["NAMED_TOKEN"]]
            verdict.equal(f"{route}: each host's server has its token", expected, seen)
            seen = [
                report(agent, PLAIN)["variables"].get("AWS_PROFILE") for agent in (other, first)
            ]
            expected = ["production", "staging"] if box.host.passes_variables else [None, None]
            verdict.equal(f"{route}: each host's server has its profile", expected, seen)


def check_sub_agents(box: Sandbox, tools: str, route: str, verdict: Verdict) -> None:
    with box.agent("alpha", [PLAIN]) as parent:
        counts = [report(parent, PLAIN)["reports"]]
        children = {}
        try:
            for _ in range(2):
                child = Agent(box.model.expect([PLAIN]), parent.host_run)
                spawned = parent.call(Step(tools, "spawn_agent", {"message": child.chat.prompt}))
                children[json.loads(spawned)["agent_id"]] = child
            agents = [*children.values(), parent, *children.values()]
            counts += [report(agent, PLAIN)["reports"] for agent in agents]
            if box.swb_binary:
                check_listings(box, list(children), verdict)
        finally:
            for child in children.values():
                child.chat.orders.put(None)
        claim = f"{route}: a parent and two sub-agents each have their own server"
        verdict.equal(claim, [1, 1, 1, 2, 2, 2], counts)
        for name in children:
            parent.call(Step(tools, "wait_agent", {"targets": [name]}))
            parent.call(Step(tools, "close_agent", {"target": name}))
        claim = f"{route}: the parent keeps its state once they are closed"
        verdict.equal(claim, 3, report(parent, PLAIN)["reports"])


def check_listings(box: Sandbox, ids: list[str], verdict: Verdict) -> None:
    for command in (["status"], ["sessions"], ["history", "--limit=100"]):
        text = box.swb(*command, folder="alpha")
        shown = [each for each in ids if each in text]
        verdict.equal(f"swb {command[0]} shows each sub-agent", ids, shown, text)


def report(agent: Agent, step: Step) -> Json:
    return probes.read_report(agent.call(step))
