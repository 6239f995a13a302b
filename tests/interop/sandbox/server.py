"""An MCP server whose one tool evaluates Python, and says what came of it."""

import json
import sys

MODULES = ["os", "pathlib", "socket", "subprocess", "urllib.request"]
names = {name.split(".")[0]: __import__(name) for name in MODULES}

for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"):
        case _ if "id" not in request:
            continue
        case "initialize":
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}}
        case "tools/list":
            reply = {"result": {"tools": [{"name": "run", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            try:
                said = str(eval(request["params"]["arguments"]["code"], names))
            except OSError as error:
                said = f"failed: {error}"
            reply = {"result": {"content": [{"type": "text", "text": said}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
