"""A private daemon, the fixture server and a scripted model, for each test."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from swb import Client

PACKAGE = Path(__file__).resolve().parent.parent
ROOT = PACKAGE.parent.parent
FIXTURE = ROOT / "tests/data/fixtures/server.py"
BINARY = os.path.abspath(os.environ["SWB_BIN"])


class World(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="swb")
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name).resolve()
        self.log = self.home / "fixture.log"
        self.log.touch()
        self.env = {
            "HOME": str(self.home),
            "SWB_HOME": str(self.home / "s"),
            "SWB_BIN": BINARY,
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(PACKAGE),
            "PYTHONUTF8": "1",
        }
        self.model = Model()
        self.addCleanup(self.model.server_close)
        self.addCleanup(self.model.shutdown)
        self.fixture = {"command": sys.executable, "args": [str(FIXTURE), "--log", str(self.log)]}
        self.configure()
        self.addCleanup(self.command, "daemon", "stop")
        self.swb = self.client()

    def configure(self, **settings):
        (self.home / "s").mkdir(mode=0o700, exist_ok=True)
        models = {"local": {"baseUrl": self.model.url, "contextWindow": 100_000}}
        config = {"mcpServers": {"fx": self.fixture}, "models": models, **settings}
        (self.home / "s/config.json").write_text(json.dumps(config))

    def client(self, servers=None, kind=Client, **options):
        client = kind(servers, **{"env": self.env, "cwd": self.home, **options})
        self.addCleanup(client.close)
        return client

    def command(self, *arguments):
        return self.output(BINARY, *arguments)

    def output(self, *command):
        done = subprocess.run(
            command, env=self.env, cwd=self.home, capture_output=True, encoding="utf-8", timeout=60
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def count(self, event):
        """How often the fixture has logged this event."""
        return self.log.read_text().count(f'"event": "{event}"')

    def wait_for(self, event, times=1):
        wait_until(lambda: self.count(event) >= times)


def wait_until(probe):
    deadline = time.monotonic() + 60
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return found


def say(text, finish="stop"):
    return {"content": text}, finish


def call(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"index": 0, "id": f"call-{tool}", "type": "function", "function": function}]
    return {"content": None, "tool_calls": calls}, "tool_calls"


class Model(ThreadingHTTPServer):
    """Gives the next reply of its script in each round of a turn, and then the results it got."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Completions)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.script, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def offered(self):
        return {tool["function"]["name"] for tool in self.requests[-1].get("tools", [])}

    def reply(self, request):
        self.requests.append(request)
        messages = request["messages"]
        rounds = sum(message["role"] == "assistant" for message in messages)
        if rounds < len(self.script):
            return self.script[rounds]
        results = [message["content"] for message in messages if message["role"] == "tool"]
        # LangChain sends a result as a list of parts.
        return say("; ".join(it if isinstance(it, str) else it[0]["text"] for it in results))


class Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message, finish = self.server.reply(request)
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
        usage = {"prompt_tokens": 9000, "completion_tokens": 5, "total_tokens": 9005}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
