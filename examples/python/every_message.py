"""Asks for a sum, and prints every message with its call ids, finish reason and token counts."""

from swb import Client

math = {"transport": "stdio", "command": "mcp1/bin/python", "args": ["math_server.py"]}
with Client({"math": math}) as swb:
    for message in swb.ask("what's (3 + 5) x 12?", model="local").messages:
        print(message)
