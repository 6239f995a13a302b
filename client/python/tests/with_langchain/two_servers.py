"""examples/python/two_servers.py as it is written with LangChain."""

import asyncio

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient

servers = {
    "learning": {"transport": "http", "url": "http://127.0.0.1:18100/mcp"},
    "profile": {
        "transport": "stdio",
        "command": "fastmcp/bin/python",
        "args": ["profile_server.py"],
    },
}


async def main():
    agent = create_agent("openai:local", await MultiServerMCPClient(servers).get_tools())
    result = await agent.ainvoke({"messages": "What is the hobby of 小明? And what is 8 + 9?"})
    print(result["messages"][-1].text)


asyncio.run(main())
