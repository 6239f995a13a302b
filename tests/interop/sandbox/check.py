"""What a confined server can and cannot reach, among files, sockets and servers made here."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SWB = sys.argv[1]
SERVER = str(Path(__file__).resolve().with_name("server.py"))
NPM_VERSION = "2026.8.31"


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits += 1
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"the page")

    def log_message(self, *_):
        pass


class Checks(unittest.TestCase):
    def setUp(self):
        self.home = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.home)
        own = {"HOME": str(self.home), "SWB_HOME": str(self.home / "deep/swb"), "MINE": "1"}
        self.env = os.environ | own
        self.write("deep/swb/config.json", "{}")
        self.private = self.write("private/key", "private")
        self.addCleanup(self.swb, "daemon", "stop")

    def write(self, name, text):
        (file := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def swb(self, *args, status=0, under=()):
        command = [*under, SWB, *map(str, args)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=200)
        self.assertEqual(done.returncode, status, done)
        return (done.stderr if status else done.stdout).strip()

    def confine(self, command=(sys.executable, SERVER), domains=(), **paths):
        policy = {"filesystem": paths, "network": {"allowedDomains": domains}}
        entry = {"command": command[0], "args": command[1:], "sandbox": policy}
        config = {"mcpServers": {"s": entry | {"startTimeout": "3m"}}}
        self.write("deep/swb/config.json", json.dumps(config, default=str))

    def run_inside(self, code):
        return self.swb("call", "s.run", "--args", json.dumps({"code": code}))

    def read(self, file):
        return self.run_inside(f"open({str(file)!r}).read()")

    def assert_fails(self, *codes):
        for code in codes:
            self.assertRegex(self.run_inside(code), "^failed", code)

    def page(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Page)
        server.hits = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server, f"127.0.0.1:{server.server_port}"

    def test_by_default_it_has_a_home_of_its_own_and_nothing_of_the_users(self):
        page, address = self.page()
        with socket.socket(socket.AF_UNIX) as abstract:
            abstract.bind(name := f"\0{self.home}")
            abstract.listen()
            self.swb("add", "--sandbox", "s", "--", sys.executable, SERVER)
            self.assert_fails(
                f"open('{self.private}')",
                f"open('{__file__}')",
                "open('/usr/planted', 'w')",
                "open('/planted', 'w')",
                f"os.kill({os.getpid()}, 0)",
                f"socket.socket(socket.AF_UNIX).connect({name!r})",
                f"socket.create_connection(('127.0.0.1', {page.server_port}))",
                f"urllib.request.urlopen('http://{address}')",
            )
        self.assertEqual(page.hits, 0)
        self.assertEqual(self.run_inside("'MINE' in os.environ"), "False")
        self.assertIn(f"refused {address}", self.swb("logs", "s"))
        self.run_inside("(pathlib.Path.home() / 'kept').write_text('mine')")
        self.swb("restart", "s")
        self.assertEqual(self.run_inside("(pathlib.Path.home() / 'kept').read_text()"), "mine")
        for command in ["status", "doctor"]:
            self.assertIn("sandboxed", self.swb(command))

    def test_what_is_allowed_works_and_what_is_denied_wins(self):
        note, hidden = self.write("notes/a", "note"), self.write("work/in/.env", "key")
        hook = self.write("work/hooks/run", "hook")
        (self.home / "notes/link").symlink_to(self.private)
        (self.home / "alias").symlink_to("notes")
        self.confine(
            allowRead=["~/alias"], allowWrite=["~/work"], denyRead=[hidden], denyWrite=[hook.parent]
        )
        self.assertEqual([self.read(self.home / "alias/a"), self.read(hook)], ["note", "hook"])
        self.run_inside(f"pathlib.Path('{self.home}/work/new').write_text('made')")
        self.assertEqual((self.home / "work/new").read_text(), "made")
        self.assertNotEqual(self.read(hidden), "key")
        self.assert_fails(
            f"open('{note}', 'w')",
            f"open('{self.home}/notes/link')",
            f"open('{hook}', 'w')",
            f"os.rename('{hidden.parent}', '{self.home}/work/out')",
            f"os.link('{note}', '{self.home}/work/hard')",
        )

    def test_our_own_places_and_the_bus_stay_hidden_whatever_is_allowed(self):
        with socket.socket(socket.AF_UNIX) as bus:
            bus.bind(str(self.home / "bus"))
            bus.listen()
            self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={self.home}/bus,guid=1"
            ours = self.home / "deep/swb"
            (self.home / "link").symlink_to(ours)
            self.confine(allowRead=["~/link"], allowWrite=["~"])
            self.assertIn("link that it could have made", self.swb("call", "s.run", status=3))
            self.confine(allowRead=["/", ours], allowWrite=["~"])
            self.assertEqual(self.read(self.private), "private")
            self.assert_fails(
                f"open('{ours}/config.json')",
                f"open('{self.home}/link/swb.db')",
                f"open('{ours}/config.json', 'w')",
                f"os.rename('{ours.parent}', '{self.home}/moved')",
                f"socket.socket(socket.AF_UNIX).connect('{ours}/swb.sock')",
                f"socket.socket(socket.AF_UNIX).connect('{self.home}/bus')",
                f"open('/proc/1/root{ours}/config.json')",
            )

    def test_what_it_wrote_cannot_widen_its_next_start(self):
        self.write("private/shims/python3", "")
        self.write("work/pyvenv.cfg", f"home = {self.home}/private/shims")
        launcher = self.write("work/bin/run", f'#!/bin/sh\nexec "{sys.executable}" "{SERVER}"')
        launcher.chmod(0o755)
        self.confine(
            [launcher], allowWrite=["~/work"], allowRead=[sys.base_prefix, sys.prefix, SERVER]
        )
        self.assert_fails(f"open('{self.private}')")
        (self.home / "work/.env").symlink_to("pyvenv.cfg")
        self.confine(allowWrite=["~/work"], denyRead=["~/work/.env"])
        self.assertIn("link that it could have made", self.swb("call", "s.run", status=3))

    def test_a_script_in_the_users_bin_brings_no_more_of_the_home_folder(self):
        self.write("lib/node_modules/a", "")
        self.confine([sys.executable, self.write("bin/server.py", Path(SERVER).read_text())])
        self.assert_fails(f"open('{self.private}')")

    def test_a_private_address_must_be_listed_as_such(self):
        (allowed, address), (other, elsewhere) = self.page(), self.page()
        self.confine(domains=["*", address])
        get = "urllib.request.urlopen('http://{}').read()".format
        self.assertIn("the page", self.run_inside(get(address)))
        tunnel = (
            "[(it := socket.create_connection(('127.0.0.1', 3128))).sendall(b'CONNECT {} HTTP/1.1"
            r"\r\n\r\nGET / HTTP/1.0\r\n\r\n'), it.makefile().read()]"
        ).format
        self.assertIn("the page", self.run_inside(tunnel(address)))
        self.assertIn("403", self.run_inside(tunnel(elsewhere)))
        self.assert_fails(get(elsewhere), get(f"localhost:{other.server_port}"))
        self.assertEqual((allowed.hits, other.hits), (2, 0))
        self.assertIn("private address", self.swb("logs", "s"))

    def test_nothing_outlives_a_stop_or_a_killed_daemon(self):
        self.confine()
        mark = f"600.{os.getpid()}"
        for end in ["stop", "kill"]:
            spawn = f"subprocess.Popen(['/bin/sleep', '{mark}'], env={{}}, start_new_session=True)"
            self.run_inside(spawn)
            self.assertTrue(running(mark))
            if end == "stop":
                self.swb("stop", "s")
            else:
                os.kill(json.loads(self.swb("status", "--json"))["daemon"]["pid"], 9)
            deadline = time.monotonic() + 30
            while running(mark):
                self.assertLess(time.monotonic(), deadline, end)
                time.sleep(0.1)

    def test_it_does_not_start_without_bubblewrap_or_user_namespaces(self):
        self.confine()
        outer = ["bwrap", "--unshare-user", "--dev-bind", "/", "/"]
        for flags in (["--ro-bind", "/dev/null", shutil.which("bwrap")], ["--disable-userns"]):
            said = self.swb("call", "s.run", "code=1", status=3, under=[*outer, *flags])
            self.assertRegex(said, "bubblewrap|bwrap")
            self.swb("daemon", "stop")

    def test_npx_servers_start_cold(self):
        def npx(name, *args):
            return ["npx", "-y", f"@modelcontextprotocol/server-{name}@{NPM_VERSION}", *args]

        note = self.write("notes/a", "note")
        self.confine(npx("filesystem", "/"), allowRead=[note.parent])
        self.assertEqual(self.swb("call", "s.read_text_file", f"path={note}"), "note")
        self.swb("call", "s.read_text_file", f"path={self.private}", status=1)
        self.confine(npx("memory"))
        entities = [{"name": "kept", "entityType": "x", "observations": []}]
        self.swb("call", "s.create_entities", f"entities={json.dumps(entities)}")
        self.swb("restart", "s")
        self.assertIn("kept", self.swb("call", "s.read_graph"))
        self.assertEqual(self.swb("logs", "s").count("downloading"), 2)

    def test_uvx_servers_start_cold(self):
        def uvx(name, *args):
            return ["uvx", "--exclude-newer", "2026-12-26", f"mcp-server-{name}", *args]

        subprocess.run(["git", "init", "-qb", "trunk", self.home / "repo"], check=True)
        self.confine(uvx("git"), allowRead=["~/repo"])
        self.assertIn("trunk", self.swb("call", "s.git_status", f"repo_path={self.home}/repo"))
        (_, address), (other, elsewhere) = self.page(), self.page()
        self.confine(uvx("fetch", "--ignore-robots-txt", "--allow-private-ips"), domains=[address])
        self.assertIn("the page", self.swb("call", "s.fetch", f"url=http://{address}", "raw=true"))
        self.swb("call", "s.fetch", f"url=http://{elsewhere}", status=1)
        self.assertEqual(other.hits, 0)


def running(word):
    listed = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout
    return f"sleep {word}" in listed


unittest.main(argv=[sys.argv[0], "-v", *(f"-k{name}" for name in sys.argv[2:])])
