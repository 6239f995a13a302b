"""A stdio MCP server that reports how it was started, and how often it has been asked.

Usage: probe.py NAME [--roots] [--open-schema | --closed-schema]. Each start adds a line to the file
NAME.starts beside the script. With --roots it asks for them right after the handshake, as
server-filesystem does, and again for each report. With a schema, a report is also structured
content, to which the closed schema lets nothing be added.
"""

import json
import os
import sys
from collections import deque
from pathlib import Path
from typing import Any

# Gemini CLI treats a result that is all JSON as structured content, so a report opens with this.
PREFIX = "Report: "

TOOLS = [
    {
        "name": "report",
        "description": "Say where this server runs, and with what.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "note": {"type": "string", "description": "Comes back unchanged, even “é”."},
                "depth": {"type": "integer", "minimum": 0, "default": 2},
                "tags": {"type": "array", "items": {"type": "string", "enum": ["z", "a"]}},
            },
            "required": ["note"],
        },
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "erase",
        "description": "Do nothing, under a name that a careful user would deny.",
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"destructiveHint": True},
    },
]
OPEN_SCHEMA = {"type": "object", "properties": {"reports": {"type": "integer"}}}
SCHEMAS = {
    "--open-schema": OPEN_SCHEMA,
    "--closed-schema": OPEN_SCHEMA | {"additionalProperties": False},
}


def instructions(name: str) -> str:
    return f"Guidance from {name}: ask for a report before anything else."


class Probe:
    def __init__(self, name: str, flags: list[str]) -> None:
        self.name = name
        self.wants_roots = "--roots" in flags
        self.schema = next((SCHEMAS[flag] for flag in flags if flag in SCHEMAS), None)
        self.client_has_roots = False
        self.first_roots: list[str] = []
        self.reports = 0
        self.tools_called: set[str] = set()
        self.questions = 0
        self.backlog: deque[dict[str, Any]] = deque()

    def serve(self) -> None:
        while True:
            message = self.backlog.popleft() if self.backlog else receive()
            if message.get("method") == "notifications/initialized":
                self.first_roots = self.roots()
            elif "method" in message and "id" in message:
                result = self.result(message["method"], message.get("params", {}))
                if result is None:
                    send(id=message["id"], error={"code": -32601, "message": "Method not found"})
                else:
                    send(id=message["id"], result=result)

    def result(self, method: str, params: dict[str, Any]) -> dict[str, Any] | None:
        if method == "initialize":
            self.client_has_roots = "roots" in params["capabilities"]
            return {
                "protocolVersion": "2025-06-18",
                "serverInfo": {"name": self.name, "version": "1.0"},
                "capabilities": {"tools": {}},
                "instructions": instructions(self.name),
            }
        if method == "tools/list":
            return {"tools": [TOOLS[0] | {"outputSchema": self.schema}] if self.schema else TOOLS}
        if method == "tools/call":
            self.tools_called.add(params["name"])
            text = self.report(params["arguments"]) if params["name"] == "report" else "Erased."
            result = {"content": [{"type": "text", "text": text}]}
            return result | (
                {"structuredContent": {"reports": self.reports}} if self.schema else {}
            )
        return {} if method == "ping" else None

    def report(self, arguments: dict[str, Any]) -> str:
        self.reports += 1
        facts = {
            "pid": os.getpid(),
            "reports": self.reports,
            "tools called": sorted(self.tools_called),
            "arguments": arguments,
            "folder": os.getcwd(),
            "variables": dict(os.environ),
            "roots": {"at the start": self.first_roots, "in a call": self.roots()},
        }
        return PREFIX + json.dumps(facts)

    def roots(self) -> list[str]:
        if not (self.wants_roots and self.client_has_roots):
            return []
        self.questions += 1
        question = f"roots-{self.questions}"
        send(id=question, method="roots/list")
        while (message := receive()).get("id") != question:
            self.backlog.append(message)
        return [root["uri"] for root in message.get("result", {}).get("roots", [])]


def receive() -> dict[str, Any]:
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    message: dict[str, Any] = json.loads(line)
    return message


def send(**members: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0"} | members), flush=True)


if __name__ == "__main__":
    with Path(__file__).with_name(f"{sys.argv[1]}.starts").open("a") as starts:
        print(os.getpid(), file=starts)
    Probe(sys.argv[1], sys.argv[2:]).serve()
