"""Gives an HTTP server's tools to a local model, and prints each call and result."""

from swb import Client

with Client({"learning": {"transport": "http", "url": "http://127.0.0.1:18100/mcp"}}) as swb:
    turn = swb.ask("What is 18 + 24?", model="local", system="Use a tool for every sum.")
    for message in turn.messages:
        for call in message.get("toolCalls", []):
            print("call:", call["name"], call["arguments"])
        if message["role"] == "tool":
            print("result:", message["content"])
    print(turn.answer)
