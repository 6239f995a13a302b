"""The client that the suite runs: a user at a shell, with a private daemon.

It chooses swb commands, presses Enter at their questions, and logs in when told to. It speaks no
MCP and no OAuth. As $BROWSER, it follows the login page's redirects.
"""

import json
import os
import pty
import select
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

SERVER = "suite"
# A user gives up on a server that is never satisfied.
LOGINS = 3
CLIENT_METADATA = "https://conformance-test.local/client-metadata.json"
SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True}


class Shell:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.logins = 0
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "SWB_HOME": str(home),
            "BROWSER": shlex.join([sys.executable, __file__, "--browse"]),
        }

    def swb(self, *args: str) -> Any:
        """Runs a command, after any logins that it asks for, and returns what it printed."""
        while True:
            code, output, screen = self.attend(*args, "--json")
            print(f"$ swb {shlex.join(args)}\n{output}{screen}[exit {code}]", file=sys.stderr)
            if code == 0:
                return json.loads(output)
            if code != 3 or f"swb login {SERVER}" not in screen or self.logins == LOGINS:
                raise SystemExit(code)
            self.logins += 1
            self.swb("login", SERVER)

    def attend(self, *args: str) -> tuple[int, str, str]:
        """Runs a command on a terminal, and takes the default at each of its questions."""
        keyboard, terminal = pty.openpty()
        screen = b""
        with tempfile.TemporaryFile("w+") as output:
            command = [os.environ["SWB"], *args]
            child = subprocess.Popen(
                command, cwd=self.home, env=self.env, stdin=terminal, stdout=output, stderr=terminal
            )
            while True:
                ended = child.poll() is not None
                if select.select([keyboard], [], [], 0.02)[0]:
                    screen += os.read(keyboard, 65536)
                elif ended:
                    break
                elif screen.endswith(b" "):
                    os.write(keyboard, b"\n")
            os.close(keyboard)
            os.close(terminal)
            output.seek(0)
            return child.returncode, output.read(), screen.decode()


def use_everything(shell: Shell, scenario: str, context: dict[str, Any]) -> None:
    tools = shell.swb("tools", SERVER)["tools"]
    if scenario == "json-schema-ref-no-deref":
        return
    if scenario == "json-schema-2020-12-preservation":
        rich, echo = sorted(tools, key=lambda tool: "echo" in tool["name"])
        schema = json.dumps({"schema": rich["inputSchema"]})
        shell.swb("call", f"{SERVER}.{echo['name']}", "--args", schema)
        return
    calls = context.get("toolCalls") or [
        {"name": tool["name"], "arguments": sample(tool["inputSchema"])} for tool in tools
    ]
    for call in calls:
        shell.swb("call", f"{SERVER}.{call['name']}", "--args", json.dumps(call["arguments"]))
    if scenario == "http-standard-headers":
        for resource in shell.swb("resources", SERVER)["resources"]:
            shell.swb("read", SERVER, resource["uri"])
        for prompt in shell.swb("prompts", SERVER)["prompts"]:
            shell.swb("prompt", f"{SERVER}.{prompt['name']}")


def sample(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: SAMPLES[schema["properties"][key]["type"]] for key in schema.get("required", [])}


def main(url: str) -> None:
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = {
        "clientMetadataUrl": CLIENT_METADATA,
        "clientId": context.get("client_id"),
        "clientSecret": context.get("client_secret"),
        "privateKey": context.get("private_key_pem"),
    }
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    if scenario.startswith("auth/client-credentials"):
        oauth["grantType"] = "client_credentials"
    with tempfile.TemporaryDirectory(prefix="swb-", dir="/tmp") as home:
        config = {"mcpServers": {SERVER: {"url": url, "oauth": oauth}}}
        Path(home, "config.json").write_text(json.dumps(config))
        shell = Shell(Path(home))
        try:
            use_everything(shell, scenario, context)
        finally:
            shell.attend("daemon", "stop")


if __name__ == "__main__":
    if sys.argv[1] == "--browse":
        urllib.request.urlopen(sys.argv[2]).read()
    else:
        main(sys.argv[1])
