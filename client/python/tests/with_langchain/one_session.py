"""examples/python/one_session.py as it is written with LangChain."""

import asyncio

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main():
    basket = {"transport": "stdio", "command": "fastmcp/bin/python", "args": ["basket_server.py"]}
    async with MultiServerMCPClient({"basket": basket}).session("basket") as session:
        for item in ("eggs", "flour"):
            print((await session.call_tool("put", {"item": item})).content[0].text)


asyncio.run(main())
