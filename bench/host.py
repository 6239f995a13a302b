"""A stand-in for an editor: it starts every entry of its config at once, and names its roots."""

import json
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from rig import Rpc, RpcError, pipes, stop

Json = dict[str, Any]
# How long a server may take to exit by itself once its input is closed.
GRACE_SECONDS = 2


class Host:
    """It has its tools when the constructor returns."""

    def __init__(self, config: Path, folder: Path, env: Mapping[str, str]) -> None:
        entries: Json = json.loads(config.read_text())["mcpServers"]
        self.servers = {name: Connection(entry, folder, env) for name, entry in entries.items()}
        with ThreadPoolExecutor(len(entries)) as pool:
            lists = pool.map(Connection.list_tools, self.servers.values())
            self.tools = dict(zip(entries, lists, strict=True))

    def call(self, server: str, tool: str, arguments: Json) -> Json:
        result: Json = self.servers[server].call("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise RuntimeError(f"{server}.{tool} failed: {result}")
        return result

    def close(self) -> None:
        for server in self.servers.values():
            server.requests.close()
        for server in self.servers.values():
            with suppress(subprocess.TimeoutExpired):
                server.process.wait(GRACE_SECONDS)
            stop(server.process)


class Connection(Rpc):
    """A thread reads from the server, since it may ask for roots between two requests."""

    def __init__(self, entry: Json, folder: Path, env: Mapping[str, str]) -> None:
        self.folder, self.log = folder, Path(env["HOME"], "log")
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [entry["command"], *entry["args"]],
                cwd=folder,
                env={**env, "PWD": str(folder), **entry.get("env", {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        super().__init__(*pipes(self.process))
        self.answers: SimpleQueue[Json | None] = SimpleQueue()
        threading.Thread(target=self.read, daemon=True).start()

    def list_tools(self) -> Any:
        """Also asks for the other lists that the server declares, as Claude Code does."""
        greeting = self.call(
            "initialize",
            protocolVersion="2025-11-25",
            capabilities={"roots": {"listChanged": True}},
            clientInfo={"name": "bench", "version": "1"},
        )
        self.send(method="notifications/initialized")
        for kind in ("prompts", "resources"):
            if kind in greeting["capabilities"]:
                self.call(f"{kind}/list")
        return self.call("tools/list")["tools"]

    def result(self) -> Any:
        answer = self.answers.get()
        if answer is None:
            raise EOFError(f"{self.process.args!r} exited: {self.log.read_text()[-2000:]}")
        if "error" in answer:
            raise RpcError(answer["error"])
        return answer["result"]

    def read(self) -> None:
        for message in map(json.loads, self.replies):
            if "method" not in message:
                self.answers.put(message)
            elif "id" in message and not self.requests.closed:
                # Roots are the one capability that is declared, so any other request is a ping.
                roots = {"roots": [{"uri": self.folder.as_uri()}]}
                asks_for_roots = message["method"] == "roots/list"
                self.send(id=message["id"], result=roots if asks_for_roots else {})
        self.answers.put(None)
