"""Holds a tool call to its budget of allocations and system calls. Start it with `run`.

A daemon is run with few calls and with many, so that what its start costs cancels out. Counts do
not depend on the machine's speed. When a change lowers one, lower its budget too.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SWB = sys.argv[1]
SERVER = Path(__file__).resolve().parents[2] / "data/fixtures/server.py"
FEW, MANY = 50, 550

BUDGETS = {
    ("allocations", "native"): 30,
    ("allocations", "gateway"): 25,
    ("system calls", "native"): 5.8,
    ("system calls", "gateway"): 5.8,
}
OPENINGS = {
    "native": [],
    "gateway": [
        ("gateway/open", {"servers": ["fx"]}),
        ("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}}),
    ],
}
TOOLS = {"native": "fx.echo", "gateway": "echo"}


def allocations(route, calls):
    """Of all threads, so the history's count too."""
    log = run(
        ["valgrind", "--undef-value-errors=no", "--num-callers=1", "--log-file=count"], route, calls
    )
    return int(re.findall(r"total heap usage: ([\d,]+) allocs", log)[-1].replace(",", ""))


def system_calls(route, calls):
    """Of the relay thread, apart from its waits, whose number depends on timing."""
    lines = run(["strace", "-o", "count"], route, calls).splitlines()
    return sum(not line.startswith("epoll_") or "_ctl(" in line for line in lines)


def run(counter, route, calls):
    with tempfile.TemporaryDirectory(prefix="swb-") as folder:
        home = Path(folder)
        (home / "swb").mkdir(mode=0o700)
        entry = {"command": sys.executable, "args": [str(SERVER)], "env": {"TAG": "${HOME}"}}
        (home / "swb/config.json").write_text(json.dumps({"mcpServers": {"fx": entry}}))
        env = {"PATH": os.environ["PATH"], "HOME": folder, "SWB_HOME": f"{folder}/swb"}
        command = [*counter, SWB, "daemon", "run"]
        with subprocess.Popen(command, cwd=home, env=env, stderr=subprocess.DEVNULL) as daemon:
            with socket.socket(socket.AF_UNIX) as client:
                while client.connect_ex(f"{folder}/swb/swb.sock"):
                    assert daemon.poll() is None, f"{command} ended"
                    time.sleep(0.05)
                try:
                    converse(client, route, calls, folder)
                finally:
                    subprocess.run(
                        [SWB, "daemon", "stop"], env=env, capture_output=True, check=True
                    )
        return (home / "count").read_text()


def converse(client, route, calls, cwd):
    client.settimeout(120)
    replies = map(json.loads, client.makefile("rb"))

    def request(method, params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        client.sendall(json.dumps(message).encode() + b"\n")
        reply = next(reply for reply in replies if "id" in reply)
        assert "result" in reply, reply
        return reply["result"]

    for method, params in [("initialize", {"cwd": cwd}), *OPENINGS[route]]:
        request(method, params)
    for number in range(calls):
        value = f"the text of call number {number}"
        result = request("tools/call", {"name": TOOLS[route], "arguments": {"value": value}})
        assert result["content"][0]["text"] == value, result


counters = {"allocations": allocations, "system calls": system_calls}
is_over = False
for (what, route), budget in BUDGETS.items():
    cost = (counters[what](route, MANY) - counters[what](route, FEW)) / (MANY - FEW)
    verdict = "within" if 0 < cost <= budget else "NOT within"
    is_over |= verdict != "within"
    print(f"A {route} call: {cost:.1f} {what}, {verdict} its budget of {budget}")
sys.exit(is_over)
