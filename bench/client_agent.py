"""The Python client with a function of its own, timed in the same way as langchain_agent.py.

Usage: client_agent.py [COMMAND...]. With a command it brings that server, and otherwise it uses the
daemon's.
"""

import json
import sys

from swb import Client


def function_echo(message: str) -> str:
    """Echoes the message."""
    return f"Echo: {message}"


def serve(command: list[str]) -> None:
    servers = {"own": {"command": command[0], "args": command[1:]}} if command else None
    with Client(servers) as swb:
        for line in sys.stdin:
            turn = swb.ask(json.loads(line)["params"]["question"], tools=[function_echo], yes=True)
            result = {"answer": turn.answer}
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1:])
