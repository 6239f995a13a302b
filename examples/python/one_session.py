"""Holds one explicit session, so that several calls share a server's state."""

from swb import Client

basket = {"transport": "stdio", "command": "fastmcp/bin/python", "args": ["basket_server.py"]}
with Client({"basket": basket}, session="shopping") as swb:
    for item in ("eggs", "flour"):
        print(swb.call("basket.put", {"item": item}).text)
