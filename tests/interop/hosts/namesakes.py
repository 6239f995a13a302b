"""A host's own server has the name of a project's server, and `--share` changes neither's users.

In alpha the namesake is in Claude Code's local scope. In beta it is in a trusted `.mcp.json`, which
only some hosts read. The direct run says which server a host reaches.
"""

from pathlib import Path

import probes
from hosts import Host, Server
from sandbox import PROJECTS, Sandbox, sandbox
from verdict import Verdict

NAME = "database"


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    with sandbox(host, None, verdict) as box:
        set_up(box)
        direct = observe(box)
        verdict.equal("directly, Claude Code's local server is not used", "own", direct["alpha"])
    if not swb:
        return
    with sandbox(host, swb, verdict) as box:
        set_up(box)
        box.swb("trust", "--yes", folder="beta")
        box.swb("install", "--share", "--yes", folder="alpha")
        box.swb("daemon", "stop")
        verdict.equal("of servers with one name, the same one is reached", direct, observe(box))


def set_up(box: Sandbox) -> None:
    server = Server(probes.install(box, NAME), literal={"OWNER": "own"})
    box.configure({NAME: server})

    def declared_by(owner: str) -> dict[str, object]:
        return {"mcpServers": {NAME: server.launch() | {"env": {"OWNER": owner}}}}

    with box.editing(box.home / ".claude.json") as file:
        file["projects"] = {str(box.root / "alpha"): declared_by("Claude Code")}
    with box.editing(box.root / "beta/.mcp.json") as file:
        file |= declared_by("the team")


def observe(box: Sandbox) -> dict[str, str]:
    results = {name: box.chat(name, [probes.ask(NAME)]).results[0] for name in PROJECTS}
    return {name: probes.read_report(text)["variables"]["OWNER"] for name, text in results.items()}
