"""examples/python/local_model.py as it is written with LangChain."""

import asyncio

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient


async def main():
    client = MultiServerMCPClient(
        {"learning": {"transport": "http", "url": "http://127.0.0.1:18100/mcp"}}
    )
    tools = await client.get_tools()
    agent = create_agent("openai:local", tools, system_prompt="Use a tool for every sum.")
    messages = (await agent.ainvoke({"messages": "What is 18 + 24?"}))["messages"]
    for message in messages:
        for call in getattr(message, "tool_calls", []):
            print("call:", call["name"], call["args"])
        if message.type == "tool":
            print("result:", message.text)
    print(messages[-1].text)


asyncio.run(main())
