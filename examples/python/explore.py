"""Lists a server's tools, reads a resource, and renders a prompt with arguments."""

from swb import Client

with Client({"learning": {"transport": "http", "url": "http://127.0.0.1:18100/mcp"}}) as swb:
    for tool in swb.tools("learning")["tools"]:
        print(f"{tool['name']}: {tool['description']}")
    print(swb.read("learning", "guide://mcp").text)
    for message in swb.prompt("learning.explain_topic", {"topic": "MCP"}):
        print(message["content"]["text"])
