"""Two agents in one folder each drive a real browser, and a shell looks at both browsers."""

import json
from pathlib import Path

import real_servers
from hosts import Host
from model import Step
from real_servers import mentioned
from sandbox import Sandbox, sandbox
from verdict import Verdict

SNAPSHOT = Step("browser", "browser_snapshot")
PAGES = ["first", "second"]


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    for route in ["direct", "shared"] if swb else ["direct"]:
        with sandbox(host, swb if route == "shared" else None, verdict) as box:
            server = real_servers.servers(box, ".")["browser"]
            # Without this, a second Playwright in one folder finds the browser's profile locked.
            server.command.append("--isolated")
            box.configure({"browser": server})
            if route == "shared":
                box.share()
            check_agents(box, route, verdict)
            verdict.equal(f"{route}: no browser outlives its host", [], box.leftovers())


def check_agents(box: Sandbox, route: str, verdict: Verdict) -> None:
    with box.agent("alpha", [SNAPSHOT]) as first, box.agent("alpha", [SNAPSHOT]) as second:
        agents = [first, second]
        for agent, page in zip(agents, PAGES, strict=True):
            url = f"{box.model.url}/page/seen-{page}"
            agent.call(Step("browser", "browser_navigate", {"url": url}))
        expected = [[page] for page in PAGES]
        shown = [agent.call(SNAPSHOT) for agent in agents]
        seen = [mentioned("seen-", text) for text in shown]
        verdict.equal(f"{route}: each agent reads back its own page", expected, seen, str(shown))
        if route == "shared":
            seen = sorted(look_from_shell(box, owner) for owner in owners(box))
            verdict.equal("a shell sees each agent's page through --session", expected, seen)


def owners(box: Sandbox) -> list[str]:
    sessions = json.loads(box.swb("sessions", "--json", folder="alpha"))["sessions"]
    return [session["owner"] for session in sessions]


def look_from_shell(box: Sandbox, owner: str) -> list[str]:
    page = box.swb("call", "--session", owner, "browser.browser_snapshot", folder="alpha")
    return mentioned("seen-", page)
