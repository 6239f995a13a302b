"""examples/python/explore.py as it is written with LangChain."""

import asyncio

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main():
    client = MultiServerMCPClient(
        {"learning": {"transport": "http", "url": "http://127.0.0.1:18100/mcp"}}
    )
    for tool in await client.get_tools():
        print(f"{tool.name}: {tool.description}")
    print((await client.get_resources("learning", uris="guide://mcp"))[0].as_string())
    for message in await client.get_prompt("learning", "explain_topic", arguments={"topic": "MCP"}):
        print(message.text)


asyncio.run(main())
