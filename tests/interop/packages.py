"""Installs each package that packaging/run left in FOLDER, offline, and runs the main job.

Then each client runs its example outside the checkout. That fetches pydantic and zod, and needs
Node 22.18+.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

WINDOWS = sys.platform == "win32"
ROOT = Path(__file__).resolve().parents[2]
folder = Path(sys.argv[1]).resolve()


def run(*command):
    found = shutil.which(command[0]) or command[0]
    return subprocess.check_output([found, *command[1:]], env=env, cwd=home, text=True).strip()


def fetch(program, *arguments):
    """Runs an installer with the user's own settings, which name the package index."""
    subprocess.run([shutil.which(program) or program, *arguments], cwd=home, check=True)


def archive():
    file = next(folder.glob("*.zip" if WINDOWS else "*.tar.gz"))
    shutil.unpack_archive(file, home)
    return [home / "swb/bin" / ("swb.exe" if WINDOWS else "swb")]


def wheel():
    run(sys.executable, "-m", "venv", "venv")
    programs = home / "venv" / ("Scripts" if WINDOWS else "bin")
    run(programs / "python", "-m", "pip", "install", "-q", "--no-index", next(folder.glob("*.whl")))
    return [programs / ("swb.exe" if WINDOWS else "swb")]


def npm():
    run("npm", "install", "--global", "--offline", "--prefix", home, next(folder.glob("*.tgz")))
    return [home / ("swb.cmd" if WINDOWS else "bin/swb")]


def npx():
    return ["npx", "--yes", "--offline", "--package", next(folder.glob("*.tgz")), "swb"]


def python_example():
    [swb] = wheel()
    python = swb.parent / "python"
    fetch(python, "-m", "pip", "install", "-q", "pydantic>=2,<3")
    shutil.copy(ROOT / "examples/python/order.py", home)
    return swb, [python, "order.py"], "eggs=96 boxes=8"


def typescript_example():
    (home / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--offline", f"swb@file:{next(folder.glob('*.tgz'))}")
    fetch("npm", "install", "--silent", "zod@4")
    shutil.copy(ROOT / "examples/typescript/order.ts", home)
    swb = home / "node_modules/swb/bin" / ("swb.exe" if WINDOWS else "swb")
    return swb, ["node", "order.ts", "Ada wants 96 eggs."], "Ada: 96 eggs in 8 boxes"


class Model(BaseHTTPRequestHandler):
    """Has the program count the boxes, and then gives the order with that count."""

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        name, arguments = "boxes", {"eggs": 96}
        if last["role"] == "tool":
            name = "final_answer"
            arguments |= {"customer": "Ada", "boxes": int(last["content"])}
        function = {"name": name, "arguments": json.dumps(arguments)}
        message = {"tool_calls": [{"id": name, "type": "function", "function": function}]}
        reply = {"choices": [{"message": message, "finish_reason": "tool_calls"}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def private_home():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch)
        places = {"HOME": home, "USERPROFILE": home, "SWB_HOME": home / "data"}
        env = {**os.environ, **places, "npm_config_cache": home / "cache"}
        # Each client must find its own package's code and binary.
        ignored = ("SWB_BIN", "PYTHONPATH")
        yield home, {name: str(value) for name, value in env.items() if name not in ignored}


for install in (archive, wheel, npm, npx):
    with private_home() as (home, env):
        start = time.monotonic()
        swb = install()
        assert run(*swb, "call", "demo.add", "a=18", "b=24") == "42"
        print(f"{install.__name__}: 42 after {time.monotonic() - start:.1f} s")

        run(*swb, "install", "cursor", "--yes")
        run(*swb, "daemon", "stop")
        shutil.rmtree(home / "cache", ignore_errors=True)
        [entry] = json.loads((home / ".cursor/mcp.json").read_text())["mcpServers"].values()
        assert not Path(entry["command"]).read_bytes().startswith((b"#!", b"@")), "it is a script"
        assert run(entry["command"], "call", "demo.add", "a=1", "b=2") == "3"
        run(entry["command"], "daemon", "stop")

model = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=model.serve_forever, daemon=True).start()
for example in (python_example, typescript_example):
    with private_home() as (home, env):
        swb, command, expected = example()
        (home / "data").mkdir(mode=0o700)
        local = {"baseUrl": f"http://127.0.0.1:{model.server_port}/v1"}
        (home / "data/config.json").write_text(json.dumps({"models": {"local": local}}))
        try:
            printed = run(*command)
        finally:
            run(swb, "daemon", "stop")
        assert printed == expected, printed
        print(f"{example.__name__}: {printed}")
