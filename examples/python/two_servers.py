"""Uses an HTTP server and a stdio server in one agent, from a dict of connections."""

from swb import Client

servers: dict[str, dict[str, object]] = {
    "learning": {"transport": "http", "url": "http://127.0.0.1:18100/mcp"},
    "profile": {
        "transport": "stdio",
        "command": "fastmcp/bin/python",
        "args": ["profile_server.py"],
    },
}
with Client(servers) as swb:
    print(swb.ask("What is the hobby of 小明? And what is 8 + 9?", model="local").answer)
