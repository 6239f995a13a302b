"""An MCP server for the bystander rows. Its one argument names the way in which it misbehaves."""

import json
import os
import sys

FAULT = sys.argv[1]
NODE = {"$ref": "#/$defs/node"}
BRANCHES = [{"type": "object", "properties": {"kind": {"const": k}, "of": NODE}} for k in "abc"]
SCHEMA = {"properties": {"of": NODE}, "$defs": {"node": {"anyOf": BRANCHES}}}


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for request in map(json.loads, sys.stdin):
    match request.get("method"):
        case "initialize":
            capabilities = {"tools": {"listChanged": True}}
            send(
                id=request["id"],
                result={"protocolVersion": "2025-11-25", "capabilities": capabilities},
            )
        case "tools/list":
            if FAULT == "announce":
                send(method="notifications/tools/list_changed")
            send(id=request["id"], result={"tools": [{"name": "run", "inputSchema": SCHEMA}]})
        case "tools/call":
            if FAULT in ("stdout", "stderr"):
                os.write(getattr(sys, FAULT).fileno(), b"a stray line\n" * 50_000)
            send(id=request["id"], result={"content": []})
        case _ if "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "no such method"})
