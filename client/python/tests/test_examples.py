"""Runs examples/python as its README says, and the same programs written with LangChain."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from .world import PACKAGE, ROOT, World, call, wait_until

OURS, THEIRS = ROOT / "examples/python", PACKAGE / "tests/with_langchain"
LANGCHAIN = Path(os.environ["LANGCHAIN_PYTHON"]).absolute()


class Examples(World):
    @classmethod
    def setUpClass(cls):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            cls.port = listener.getsockname()[1]
        command = [sys.executable, ROOT / "examples/learning_server.py", str(cls.port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        cls.addClassCleanup(server.wait)
        cls.addClassCleanup(server.kill)

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", cls.port)) == 0

        wait_until(is_listening)

    def setUp(self):
        super().setUp()
        for server in (ROOT / "examples").glob("*_server.py"):
            shutil.copy(server, self.home)
        (self.home / "fastmcp").symlink_to(sys.prefix)
        (self.home / "mcp1").symlink_to(LANGCHAIN.parent.parent)
        self.env |= {"OPENAI_BASE_URL": self.model.url, "OPENAI_API_KEY": "unused"}

    def run_program(self, python, file):
        program = self.home / "program.py"
        program.write_bytes(file.read_bytes().replace(b":18100", b":%d" % self.port))
        return self.output(python, program)

    def compare(self, name, calls, expected):
        """Both programs must print what is expected, and ours must be the shorter."""
        self.model.script = [call(f"{server}_{tool}", **given) for server, tool, given in calls]
        self.assertRegex(self.run_program(sys.executable, OURS / name), expected)
        self.model.script = [call(tool, **given) for _, tool, given in calls]
        self.assertRegex(self.run_program(LANGCHAIN, THEIRS / name), expected)
        self.assertLess(lines_of_code(OURS / name), lines_of_code(THEIRS / name))

    def test_explore(self):
        self.compare("explore.py", [], "(?s)^add: Add two.*An MCP server offers.*Explain MCP to")

    def test_local_model(self):
        calls = [("learning", "add", {"a": 18, "b": 24})]
        self.compare("local_model.py", calls, r"^call: \w*add .*18.*24.*\nresult: 42\n42\n$")
        for request in self.model.requests:
            self.assertIn("Use a tool for every sum.", request["messages"][0]["content"])

    def test_two_servers(self):
        hobby, total = {"name": "小明"}, {"a": 8, "b": 9}
        calls = [("profile", "get_user_hobby", hobby), ("learning", "add", total)]
        self.compare("two_servers.py", calls, "^小明喜欢打篮球。; 17\n$")

    def test_one_session(self):
        self.compare("one_session.py", [], "^eggs\neggs, flour\n$")

    def test_every_message(self):
        calls = [("math", "add", {"a": 3, "b": 5}), ("math", "multiply", {"a": 8, "b": 12})]
        shown = ["x 12", r"call-\w*multiply", "'tool_calls'", "'stop'", "9000", "8; 96"]
        self.compare("every_message.py", calls, "(?s)^" + "".join(f"(?=.*{it})" for it in shown))

    def test_order(self):
        self.model.script = [call("boxes", eggs=96), call("final_answer", eggs=96, boxes=8)]
        self.assertEqual(self.run_program(sys.executable, OURS / "order.py"), "eggs=96 boxes=8\n")
        self.assertEqual(self.model.requests[-1]["messages"][-1]["content"], "8")


def lines_of_code(file):
    """Counts the lines that are neither blank nor the docstring."""
    return len(re.findall(r'^(?!""").+', file.read_text(encoding="utf-8"), re.M))
