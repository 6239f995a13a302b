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
        # A daemon that has hung up may still be removing the log of its database.
        self.addCleanup(shutil.rmtree, self.home, ignore_errors=True)
        own = {"HOME": str(self.home), "SWB_HOME": str(self.home / "deep/swb"), "MINE": "1"}
        self.env = os.environ | own
        self.write("deep/swb/config.json", "{}")
        self.private = self.write("private/key", "private")
        self.addCleanup(self.swb, "daemon", "stop")

    def write(self, name, text):
        (file := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def git(self, folder, *args):
        command = [
            "git",
            "-C",
            self.home / folder,
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@b",
            *args,
        ]
        return subprocess.check_output(command, env=self.env, text=True, stderr=subprocess.DEVNULL)

    def repository(self):
        self.write("repo/notes.md", "notes")
        for words in [["init"], ["add", "."], ["commit", "-m1"], ["worktree", "add", "../tree"]]:
            self.git("repo", *words)

    def swb(self, *args, status=0, under=(), cwd=None):
        command = [*under, SWB, *map(str, args)]
        done = subprocess.run(
            command, env=self.env, cwd=cwd, capture_output=True, text=True, timeout=200
        )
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

    def test_the_home_folder_and_what_holds_it_are_no_workspace(self):
        for variable in ["${workspaceFolder}", "${hostFolder}", "${workspaceFolder}/private"]:
            self.confine(allowRead=[variable])
            for folder in [self.home, self.home.parent, "/"]:
                said = self.swb("call", "s.run", "code=1", status=2, cwd=folder)
                self.assertIn("needs a project", said)

    def test_what_would_run_outside_is_read_only_unless_it_is_named(self):
        self.repository()
        self.write("repo/.vscode/tasks.json", "{}")
        self.write("repo/app/.claude/settings.json", "{}")
        before = self.git("repo", "status", "--short")
        in_git = ["hooks/pre-commit", "config", "worktrees/tree/commondir"]
        for folder in ["repo", "tree"]:
            self.confine(allowWrite=[f"~/{folder}"])
            files = [f"repo/.git/{name}" for name in in_git] + ["tree/.git"]
            files += [
                f"{folder}/{name}" for name in [".mcp.json", ".vscode/tasks.json", ".cursor/a"]
            ]
            files += ["repo/app/.claude/settings.json"]
            self.assert_fails(*(f"open('{self.home}/{file}', 'a')" for file in files))
            self.assert_fails(f"os.rename('{self.home}/repo/.git', '{self.home}/{folder}/moved')")
            commit = "echo 1 >>notes.md && git -c user.name=a -c user.email=a@b commit -qam2"
            self.assertEqual(
                self.run_inside(f"os.system('cd {self.home}/{folder}; {commit}')"), "0"
            )
            self.assertEqual(self.git("repo", "status", "--short"), before)
        self.swb("daemon", "stop")
        self.assertEqual(sorted(os.listdir(self.home / "tree")), [".git", "notes.md"])
        self.assertNotIn(".mcp.json", (self.home / "repo/.git/info/exclude").read_text())
        self.confine(allowWrite=["~/repo", "~/repo/.vscode"])
        self.assertEqual(
            self.run_inside(f"open('{self.home}/repo/.vscode/a', 'w').write('1')"), "1"
        )

    def test_protection_follows_links_and_what_the_user_does_later(self):
        self.repository()
        self.write("repo/scripts/hook", "")
        self.write("repo/tools/hooks/pre-push", "")
        self.git("repo", "add", ".")
        self.git("repo", "commit", "-m2")
        (self.home / "repo/.git/hooks/post-merge").symlink_to("../../scripts/hook")
        self.git("repo", "config", "core.hooksPath", "tools/hooks")
        self.confine(allowWrite=["~/repo"])

        def assert_protected(*files):
            self.assert_fails(*(f"open('{self.home}/repo/{file}', 'a')" for file in files))

        assert_protected("scripts/hook", "tools/hooks/pre-push")
        self.git("repo", "clean", "-fd")
        self.assert_fails(f"os.makedirs('{self.home}/repo/.vscode/a')")
        self.git("repo", "init", "inner")
        self.write("repo/scripts/.vscode/tasks.json", "{}")
        assert_protected("inner/.git/config", "scripts/.vscode/tasks.json")

    def test_the_next_daemon_removes_the_stand_ins_of_one_that_was_killed(self):
        self.repository()
        self.confine(allowWrite=["~/repo"])
        self.run_inside("1")
        os.kill(json.loads(self.swb("status", "--json"))["daemon"]["pid"], 9)
        time.sleep(0.5)
        self.swb("daemon", "start")
        self.assertEqual(sorted(os.listdir(self.home / "repo")), [".git", "notes.md"])
        self.assertNotIn(".mcp.json", (self.home / "repo/.git/info/exclude").read_text())

    def test_a_denial_holds_after_a_save_by_rename_and_for_a_later_file(self):
        self.repository()
        key, later = self.write("repo/.env", "one"), self.home / "repo/.env.local"
        self.confine(allowWrite=["~/repo"], denyRead=[key, later])
        self.assertNotEqual(self.read(key), "one")
        self.write("repo/saved", "two").rename(key)
        self.assertNotEqual(self.read(key), "two")
        later.write_text("three")
        self.assertNotEqual(self.read(later), "three")
        self.git("repo", "config", "user.name", "b")
        self.assert_fails(f"open('{self.home}/repo/.git/config', 'a')")

    def test_a_home_belongs_to_one_program_and_goes_with_its_entry(self):
        has_file = "(pathlib.Path.home() / 'kept').exists()"
        other = self.write("other.py", Path(SERVER).read_text())
        self.confine()
        self.run_inside("(pathlib.Path.home() / 'kept').touch()")
        for words, is_kept in [([other], False), ([SERVER, "--new-flag"], True)]:
            self.confine([sys.executable, *words])
            self.assertEqual(self.run_inside(has_file), str(is_kept))
        problems = json.loads(self.swb("remove", "s", "--json"))["problems"]
        self.assertEqual(["was deleted" in it["message"] for it in problems], [True, True])
        self.confine()
        self.assertEqual(self.run_inside(has_file), "False")

    def test_a_start_that_apparmor_stops_names_the_remedy(self):
        self.confine()
        said = "bwrap: setting up uid map: Permission denied"
        blocked = self.write("blocked", f"#!/bin/sh\necho '{said}' >&2; exit 1")
        blocked.chmod(0o755)
        outer = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", blocked, shutil.which("bwrap")]
        self.assertIn("apparmor-profiles", self.swb("call", "s.run", status=3, under=outer))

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
        self.confine(uvx("git"), allowWrite=["~/repo"])
        repo = f"repo_path={self.write('repo/a', 'a').parent}"
        self.assertIn("trunk", self.swb("call", "s.git_status", repo))
        self.swb("call", "s.git_add", repo, 'files=["."]')
        self.swb("call", "s.git_commit", repo, "message=first")
        self.assertEqual(self.git("repo", "ls-tree", "--name-only", "HEAD"), "a\n")
        (_, address), (other, elsewhere) = self.page(), self.page()
        self.confine(uvx("fetch", "--ignore-robots-txt", "--allow-private-ips"), domains=[address])
        self.assertIn("the page", self.swb("call", "s.fetch", f"url=http://{address}", "raw=true"))
        self.swb("call", "s.fetch", f"url=http://{elsewhere}", status=1)
        self.assertEqual(other.hits, 0)


def running(word):
    listed = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout
    return f"sleep {word}" in listed


unittest.main(argv=[sys.argv[0], "-v", *(f"-k{name}" for name in sys.argv[2:])])
