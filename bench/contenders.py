"""Starts swb, each peer and each floor in front of an upstream, and aims the load at them.

Each gets its own home and its own instance of the upstream, and lives through all the rounds.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rig import CACHE, LOOPBACK, Command, Home, Rig, Rpc, free_port, on_socket, pipes

REFERENCE = CACHE / "node/node_modules/@modelcontextprotocol"
EVERYTHING: Command = ["node", REFERENCE / "server-everything/dist/index.js"]
ECHO: Command = [CACHE / "bin/echo"]
UPSTREAMS = {"server-everything": EVERYTHING, "native echo": ECHO}


@dataclass(frozen=True)
class Route:
    """A way to an echo tool, in the words of the load generator."""

    home: Home
    target: Command
    tools: Sequence[str] = ("echo",)
    bare: bool = False
    # With one stream, the clients are calls in flight on that.
    one_stream: bool = False
    fds: Sequence[int] = ()

    def load(self, seconds: float, clients: int = 1, *options: str) -> dict[str, float]:
        command: list[str | Path] = [CACHE / "bin/load", "--seconds", str(seconds)]
        command += ["--warm", "0.05", "--depth" if self.one_stream else "--clients", str(clients)]
        command += [word for tool in self.tools for word in ("--tool", tool)]
        command += ["--bare"] if self.bare else []
        return dict(json.loads(self.home.run([*command, *options, *self.target], self.fds)))


class Swb:
    """A daemon with the default settings, but for those given. `under` is a tool that runs it."""

    def __init__(
        self, rig: Rig, servers: Mapping[str, Command], *, under: Command = (), **settings: object
    ) -> None:
        self.under = under
        self.home, self.binary, self.settings = rig.home(), os.environ["SWB"], settings
        self.socket = self.home.path / "swb/swb.sock"
        self.configure(servers)
        self.start()

    def configure(self, servers: Mapping[str, Command]) -> None:
        self.home.save("swb/config.json", {"mcpServers": entries(servers), **self.settings})

    def start(self) -> None:
        self.process = self.home.start([*self.under, self.binary, "daemon", "run"])
        self.rpc = self.connect()

    def connect(self) -> Rpc:
        return on_socket(self.home.connect(self.process, self.socket))

    def list_tools(self) -> list[str]:
        """Waits until every server is up."""
        while (listed := self.rpc.call("tools/list"))["pending"]:
            pass
        if listed["problems"]:
            raise RuntimeError(listed["problems"])
        return [f"{tool['server']}.{tool['name']}" for tool in listed["tools"]]

    def native(self, tools: Sequence[str] = ("ev.echo",)) -> Route:
        return Route(self.home, ["socket", self.socket], tools, bare=True)

    def bridge(self) -> Route:
        return Route(self.home, ["stdio", self.binary, "mcp", "--server", "ev"])


def swb_http(rig: Rig, upstream: Command) -> Route:
    port, token = free_port(), os.urandom(16).hex()
    swb = Swb(rig, {"ev": upstream}, http={"listen": f"{LOOPBACK}:{port}", "token": token})
    swb.home.connect(swb.process, port).close()
    return Route(swb.home, ["http", f"{LOOPBACK}:{port}", "/mcp", token], ["ev_echo"])


def direct(rig: Rig, upstream: Command) -> Route:
    home = rig.home()
    streams = pipes(home.start(upstream, talk=True))
    Rpc(*streams).shake_hands()
    fds = [stream.fileno() for stream in streams]
    target = ["pipes", *(f"/dev/fd/{fd}" for fd in fds)]
    return Route(home, target, bare=True, one_stream=True, fds=fds)


def byte_relay(rig: Rig, upstream: Command) -> Route:
    return replace(floor(rig, "relay", upstream), one_stream=True)


def id_relay(rig: Rig, upstream: Command) -> Route:
    return floor(rig, "multiplex", upstream)


def floor(rig: Rig, tool: str, upstream: Command) -> Route:
    home = rig.home()
    socket = home.path / "relay.sock"
    with home.connect(home.start([CACHE / "bin" / tool, socket, *upstream]), socket) as client:
        on_socket(client).shake_hands()
    return Route(home, ["socket", socket], bare=True)


def rmcp_mux(rig: Rig, upstream: Command) -> Route:
    home = rig.home()
    socket = home.path / "ev.sock"
    program, *arguments = map(str, upstream)
    entry = {"socket": str(socket), "cmd": program, "args": arguments, "max_active_clients": 64}
    config = home.save("mux.json", {"servers": {"ev": entry}})
    process = home.start([CACHE / "rmcp-mux/bin/rmcp-mux", "--config", config, "--service", "ev"])
    home.connect(process, socket).close()
    return Route(home, ["socket", socket])


def rmcp_mux_proxy(rig: Rig, upstream: Command) -> Route:
    mux = rmcp_mux(rig, upstream)
    proxy = CACHE / "rmcp-mux/bin/rmcp-mux-proxy"
    return replace(mux, target=["stdio", proxy, "--socket", mux.target[-1]])


def mcp_proxy(rig: Rig, upstream: Command) -> Route:
    home, port = rig.home(), free_port()
    program, *arguments = map(str, upstream)
    config = home.path / "proxy.toml"
    # JSON's strings and arrays are valid TOML.
    config.write_text(f"""
        [proxy]
        name = "bench"
        listen = {{ host = "{LOOPBACK}", port = {port} }}

        # Without this table it writes debug lines for every call, which slows it.
        [observability]
        log_level = "warn"

        [[backends]]
        name = "ev"
        transport = "stdio"
        command = {json.dumps(program)}
        args = {json.dumps(arguments)}
    """)
    process = home.start([CACHE / "mcp-proxy/bin/mcp-proxy", "--config", config])
    home.connect(process, port).close()
    return Route(home, ["http", f"{LOOPBACK}:{port}", "/"], ["ev/echo"])


def mcporter(rig: Rig, upstream: Command) -> tuple[Home, Command]:
    """Starts its daemon, and gives the command that reaches it."""
    home = rig.home()
    entry = {**entries({"ev": upstream})["ev"], "lifecycle": "keep-alive"}
    config = home.save("mcp.json", {"mcpServers": {"ev": entry}, "imports": []})
    command: Command = [CACHE / "npm/node_modules/.bin/mcporter", "--config", config]
    home.run([*command, "daemon", "start"])
    rig.callback(home.run, [*command, "daemon", "stop"])
    return home, command


def entries(servers: Mapping[str, Command]) -> dict[str, dict[str, object]]:
    return {
        name: {"command": str(program), "args": list(map(str, arguments))}
        for name, (program, *arguments) in servers.items()
    }
