"""A small MCP server that runs on any system. It has a child, which does not exit by itself."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], **quiet)


def facts():
    pids = [os.getpid(), child.pid]
    return {"pids": pids, "args": sys.argv[1:], "cwd": os.getcwd(), "env": dict(os.environ)}


def gate(file):
    Path(f"{file}.reached").touch()
    while not Path(file).exists():
        time.sleep(0.05)
    return facts()


TOOLS = {"facts": facts, "gate": gate, "echo": lambda text: text, "crash": lambda: os._exit(3)}

for line in sys.stdin.buffer:
    request = json.loads(line)
    match request.get("method"):
        case _ if "id" not in request:
            continue
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
            reply = {"result": {"protocolVersion": "2025-06-18", **about}}
        case "tools/list":
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
            reply = {"result": {"tools": tools}}
        case "tools/call":
            value = TOOLS[request["params"]["name"]](**request["params"].get("arguments", {}))
            reply = {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
