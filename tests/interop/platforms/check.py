"""The main jobs and promises, in checks that run on any system.

Usage: check.py BUILD SERVERS [NAME...], where BUILD is the folder of swb, and SERVERS is where
tests/interop/pins/node is installed. Node must be on PATH.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from subprocess import DEVNULL, PIPE

WINDOWS = sys.platform == "win32"
SWB = Path(sys.argv[1]).resolve() / ("swb.exe" if WINDOWS else "swb")
SERVERS = Path(sys.argv[2]).resolve() / "node_modules/@modelcontextprotocol"
SERVER = str(Path(__file__).resolve().with_name("server.py"))
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "check"}}


def entry(*args, **more):
    return {"command": sys.executable, "args": [SERVER, *args], **more}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)


def is_running(pid):
    if WINDOWS:
        import _winapi

        try:
            process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError:
            return False
        return _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_TIMEOUT
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def request(number, method, params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"


class Model(BaseHTTPRequestHandler):
    """Calls demo_add, and then repeats the result."""

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        function = {"name": "demo_add", "arguments": '{"a":18,"b":24}'}
        choice = {"delta": {"tool_calls": [{"index": 0, "id": "c", "function": function}]}}
        if last["role"] == "tool":
            choice = {"delta": {"content": f"It is {last['content']}."}}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


class Checks(unittest.TestCase):
    def setUp(self):
        self.home = Path(tempfile.mkdtemp(prefix="swb é ")).resolve()
        places = {"HOME": "", "USERPROFILE": "", "APPDATA": "roaming", "SWB_HOME": "swb"}
        self.env = os.environ | {name: str(self.home / to) for name, to in places.items()}
        (self.home / "swb").mkdir()
        self.addCleanup(shutil.rmtree, self.home, ignore_errors=True)
        self.addCleanup(self.swb, "daemon", "stop")

    def start(self, *args, **options):
        options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "encoding": "utf-8", **options}
        process = subprocess.Popen([SWB, *args], env=self.env, cwd=self.home, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def swb(self, *args, stdin="", status=0):
        process = self.start(*args)
        out, err = process.communicate(stdin, timeout=120)
        self.assertEqual(process.returncode, status, f"{args}: {out}{err}")
        return (err if status else out).strip()

    def config(self, encoding="utf-8", **servers):
        text = json.dumps({"mcpServers": servers}, indent=2, ensure_ascii=False)
        (self.home / "swb/config.json").write_text(text, encoding, newline="\r\n")

    def facts(self):
        return json.loads(self.swb("call", "s.facts"))

    def held_call(self, **options):
        call = self.start("call", "s.gate", f"file={self.home / 'open'}", **options)
        wait_for((self.home / "open.reached").exists)
        return call

    def daemon(self):
        return json.loads(self.swb("status", "--json"))["daemon"]["pid"]

    def test_the_main_job(self):
        self.assertEqual(self.swb("call", "demo.add", "a=18", "b=24"), "42")
        self.assertIn("demo.add", self.swb("history"))

    def test_racing_clients_start_one_daemon(self):
        clients = [self.start("daemon", "start") for _ in range(4)]
        self.assertEqual([client.wait(120) for client in clients], [0] * 4)
        self.assertIn("already running", self.swb("daemon", "run", status=2))

    def test_an_agent_turn(self):
        with HTTPServer(("127.0.0.1", 0), Model) as model:
            threading.Thread(target=model.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{model.server_port}/v1"
            config = {
                "mcpServers": {"demo": {"command": "swb", "args": ["demo-server"]}},
                "models": {"m": {"api": "chat", "baseUrl": url, "model": "m"}},
            }
            (self.home / "swb/config.json").write_text(json.dumps(config))
            self.assertEqual(self.swb("ask", "--yes", "--model", "m", "18+24?"), "It is 42.")
            model.shutdown()

    def test_a_bridge_gives_its_replies_after_its_input_ends(self):
        self.config(s=entry())
        text = "报告\n" * 500_000
        call = {"name": "s_echo", "arguments": {"text": text}}
        said = self.swb(
            "mcp", stdin=request(1, "initialize", HELLO) + request(2, "tools/call", call)
        )
        replies = {it.get("id"): it for it in map(json.loads, said.splitlines())}
        self.assertEqual(json.loads(replies[2]["result"]["content"][0]["text"]), text)
        self.assertIn('"echo"', self.swb("rpc", stdin=request(1, "tools/list", {})))

    def test_a_bridge_leaves_with_its_host_and_the_daemon_stays(self):
        self.config(s=entry())
        bridge = self.start("mcp")
        call = {"name": "s_gate", "arguments": {"file": str(self.home / "open")}}
        bridge.stdin.write(request(1, "initialize", HELLO) + request(2, "tools/call", call))
        bridge.stdin.close()
        wait_for((self.home / "open.reached").exists)
        daemon = self.daemon()
        bridge.stdout.close()
        self.assertEqual(bridge.wait(60), 0)
        self.assertEqual(self.daemon(), daemon)

    def test_an_http_server(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = ["node", SERVERS / "server-everything/dist/index.js", "streamableHttp"]
        env = self.env | {"PORT": str(port)}
        with subprocess.Popen(command, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE) as server:
            try:
                next(line for line in server.stderr if b"listening" in line)
                self.config(web={"url": f"http://127.0.0.1:{port}/mcp"})
                self.assertEqual(self.swb("call", "web.echo", "message=hi"), "Echo: hi")
            finally:
                server.kill()

    def test_a_server_behind_npx(self):
        (self.home / "note.txt").write_text("hello")
        script = SERVERS / "server-filesystem/dist/index.js"
        # As under the hosts that pass on only a few variables.
        self.env.pop("PATHEXT", None)
        npx = ["npx", "--offline", "--call", f"node {script} ."]
        self.swb("add", "files", "--cwd", self.home, "--", *npx)
        read = self.swb("call", "files.read_text_file", f"path={self.home / 'note.txt'}")
        self.assertEqual(read, "hello")

    def test_a_scripts_arguments_stay_text(self):
        script = self.home / ("launch.cmd" if WINDOWS else "launch")
        line = f'"{sys.executable}" "{SERVER}"'
        script.write_text(f"@{line} %*" if WINDOWS else f'#!/bin/sh\n{line} "$@"')
        script.chmod(0o755)
        args = ["a b", "x & echo hacked > proof", "a|b", r"C:\dir\file", "^caret", "$(id)"]
        path = {"Path" if WINDOWS else "PATH": str(self.home)}
        self.config(s={"command": "launch", "args": args, "env": path})
        self.assertEqual(self.facts()["args"], args)
        # A path with a space, and on Windows without its ending.
        self.swb("add", "--force", "s", "--", self.home / "launch")
        self.assertEqual(self.facts()["args"], [])

    def test_paths_and_variables_are_the_systems_own(self):
        self.env["SWB_CHECK_SECRET"] = "hidden"
        line = f'"{sys.executable}" "{SERVER}" "{self.home}"'
        self.config(s={"command": line, "cwd": os.path.join("~", "swb")})
        facts = self.facts()
        self.assertEqual((facts["args"], facts["cwd"]), ([str(self.home)], str(self.home / "swb")))
        for name in ["PATH", *(["SYSTEMROOT", "APPDATA", "COMSPEC"] if WINDOWS else ["HOME"])]:
            self.assertEqual(facts["env"][name], self.env[name])
        self.assertNotIn("SWB_CHECK_SECRET", facts["env"])

    def test_files_as_notepad_and_powershell_save_them(self):
        self.config("utf-8-sig", s=entry("é"))
        self.assertEqual(self.facts()["args"], ["é"])
        self.swb("daemon", "stop")
        self.config("utf-16", s=entry())
        self.assertIn("UTF-16", self.swb("call", "s.facts", status=2))

    def test_a_reload_drains(self):
        self.config(s=entry("old"))
        call = self.held_call()
        self.config(s=entry("new"))
        wait_for(lambda: "draining" in self.swb("status"))
        (self.home / "open").touch()
        old = json.loads(call.communicate(timeout=60)[0])
        self.assertEqual([old["args"], self.facts()["args"]], [["old"], ["new"]])
        wait_for(lambda: not any(map(is_running, old["pids"])))

    def test_a_crash_is_reported_and_leaves_nothing(self):
        self.config(s=entry())
        before = self.facts()["pids"]
        self.assertIn("status 3", self.swb("call", "s.crash", status=4))
        wait_for(lambda: not any(map(is_running, before)))
        self.assertNotEqual(self.facts()["pids"], before)

    def test_a_killed_daemon_leaves_no_strays(self):
        self.config(s=entry())
        pids = self.facts()["pids"]
        self.assertGreater(json.loads(self.swb("status", "--json"))["servers"][0]["memoryBytes"], 0)
        call = self.held_call()
        self.assertTrue(all(map(is_running, pids)))
        os.kill(self.daemon(), 9)
        self.assertIn("may have run", call.communicate(timeout=60)[1])
        wait_for(lambda: not any(map(is_running, pids)))
        self.assertNotEqual(self.facts()["pids"], pids)

    def test_ctrl_c_cancels_a_call_and_spares_the_daemon(self):
        self.config(s=entry())
        call = self.held_call(creationflags=subprocess.CREATE_NO_WINDOW if WINDOWS else 0)
        daemon = self.daemon()
        if WINDOWS:
            press = (
                "from ctypes import windll; k = windll.kernel32; k.FreeConsole(); "
                f"assert k.AttachConsole({call.pid}); k.SetConsoleCtrlHandler(None, 1); "
                "assert k.GenerateConsoleCtrlEvent(0, 0)"
            )
            subprocess.run([sys.executable, "-c", press], stdin=DEVNULL, check=True)
        else:
            call.send_signal(signal.SIGINT)
        self.assertEqual(call.wait(60), 130)
        wait_for(lambda: "cancelled" in self.swb("history"))
        self.assertEqual(self.daemon(), daemon)

    def test_an_editors_file_is_where_the_system_keeps_it(self):
        self.env.pop("XDG_CONFIG_HOME", None)
        apps = {"win32": "roaming", "darwin": "Library/Application Support"}
        file = self.home / apps.get(sys.platform, ".config") / "Claude/claude_desktop_config.json"
        file.parent.mkdir(parents=True)
        file.write_text(original := json.dumps({"mcpServers": {"s": entry()}}))
        self.swb("install", "claude-desktop", "--share", "--yes")
        shared = json.loads(file.read_text("utf-8"))["mcpServers"]["s"]
        self.assertEqual([shared["command"], *shared["args"]], [str(SWB), "mcp", "--server", "s"])
        self.assertEqual(self.facts()["args"], [])
        self.swb("install", "claude-desktop", "--undo", "--yes")
        self.assertEqual(file.read_text(), original)

    def test_a_project_runs_only_once_it_is_trusted(self):
        (self.home / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": entry()}}))
        self.assertIn("swb trust", self.swb("call", "s.facts", status=2))
        self.swb("trust", "--yes")
        self.assertEqual(self.facts()["cwd"], str(self.home))


unittest.main(argv=[sys.argv[0], "-v", *(f"-k{name}" for name in sys.argv[3:])])
