"""Has a released swb write a data folder, and keeps that folder beside this script.

Usage: record.py SWB COMMIT. tests/e2e/compatibility.rs expects what `use` does here.
"""

import json
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "fixtures"
# swb stores absolute paths, so everything runs under one that says nothing of the machine.
ROOT = Path("/tmp/swb-release")
SWB = ROOT / "bin/swb"
ENV = {"HOME": f"{ROOT}/home", "SWB_HOME": f"{ROOT}/swb", "PATH": f"{ROOT}/bin:/usr/bin:/bin"}
CENTURY_SECONDS = 100 * 365 * 24 * 3600

CONFIG = """\
{
  "mcpServers": {
    "notes": { "command": "notes-server", "cwd": "/" },
    "tracker": { "url": "${TRACKER_URL}" }
  },
  "models": { "scripted": { "api": "chat", "baseUrl": "${MODEL_URL}" } },
  "history": { "arguments": true, "maxAge": "100years" }
}
"""
PROJECT = '{ "mcpServers": { "project": { "command": "swb", "args": ["demo-server"] } } }\n'
EDITOR = """\
{
  // An undo brings this comment back.
  "mcpServers": { "moved": { "command": "notes-server", "args": ["--tag", "moved"] } }
}
"""
SHARED = """\
{
  "mcpServers": {
    "shared": { "command": "notes-server", "args": ["--tag", "shared"] },
    "pinned-down": { "command": "notes-server", "args": ["--tag", "pinned-down"] }
  }
}
"""


class Model(BaseHTTPRequestHandler):
    """Calls `project_add`, then gives the answer."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message: dict[str, Any] = {"role": "assistant", "content": "It is 42."}
        if request["messages"][-1]["role"] == "user":
            function = {"name": "project_add", "arguments": '{"a":18,"b":24}'}
            call = {"id": "call-1", "type": "function", "function": function}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def run(*command: str | Path, **env: str) -> str:
    return subprocess.check_output(command, cwd=ROOT / "work", env=ENV | env, text=True)


def write(path: str, text: str) -> Path:
    file = ROOT / path
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.write_text(text)
    return file


def use(tracker_url: str, model_url: str) -> None:
    notes = shlex.join([sys.executable, f"{FIXTURES}/server.py", "--log", f"{ROOT}/notes.log"])
    write("bin/notes-server", f'#!/bin/sh\nexec {notes} "$@"\n').chmod(0o755)
    write("swb/config.json", CONFIG)
    write("swb/.env", f"TRACKER_URL={tracker_url}\nMODEL_URL={model_url}\n")
    write("home/.cursor/mcp.json", EDITOR)
    write("lifetime", str(CENTURY_SECONDS))

    run(SWB, "trust", "--yes")
    run(SWB, "tools", "notes")
    browser = shlex.join([sys.executable, f"{FIXTURES}/oauth_server.py", "--browse"])
    run(SWB, "login", "tracker", BROWSER=browser)
    run(SWB, "call", "tracker.read")
    run(SWB, "ask", "--chat", "sums", "--system", "Be brief.", "--yes", "What is 18 + 24?")
    run(SWB, "install", "cursor", "--share", "--yes")
    write("home/.claude.json", SHARED)
    run(SWB, "install", "claude-code", "--share", "--yes")
    run("sh", "-c", f"printf %s kept-value | {SWB} secret set KEPT")


def main(binary: str, commit: str) -> None:
    kept = HERE / commit
    if kept.exists():
        sys.exit(f"{kept} exists, and a release's folder is never made again")
    schema = subprocess.check_output(["git", "show", f"{commit}:docs/config.schema.json"], cwd=HERE)
    ROOT.mkdir()
    SWB.parent.mkdir()
    shutil.copy(binary, SWB)
    write("work/.mcp.json", PROJECT)
    model = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    command = [sys.executable, FIXTURES / "oauth_server.py", "--log", ROOT / "tracker.log"]
    tracker = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        use(tracker.stdout.readline().strip(), f"http://127.0.0.1:{model.server_port}/v1")
        schema_file = write("schema.json", schema.decode())
        surface = run(sys.executable, HERE / "surface.py", SWB, schema_file)
        run(SWB, "daemon", "stop")
        passing = shutil.ignore_patterns("logs", "*.lock", "*.sock", ".env")
        for folder in ("swb", "home", "work"):
            shutil.copytree(ROOT / folder, kept / folder, ignore=passing)
        (kept / "surface.txt").write_text(surface)
    finally:
        tracker.kill()
        run(SWB, "daemon", "stop")
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
