"""examples/python/every_message.py as it is written with LangChain."""

import asyncio

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient


async def main():
    math = {"transport": "stdio", "command": "mcp1/bin/python", "args": ["math_server.py"]}
    agent = create_agent("openai:local", await MultiServerMCPClient({"math": math}).get_tools())
    for message in (await agent.ainvoke({"messages": "what's (3 + 5) x 12?"}))["messages"]:
        print(repr(message))


asyncio.run(main())
