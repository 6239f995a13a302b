"""LangChain's agent on one explicit MCP session, behind enough JSON-RPC to be timed like swb.

Usage: langchain_agent.py [--function] MODEL_URL COMMAND... With --function the agent also has a
function of its own. It needs tests/interop/pins/langchain-agent.txt.
"""

# That environment is too large to install for the sake of a type check.
# mypy: disable-error-code="import-not-found"

import asyncio
import json
import sys

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI


async def function_echo(message: str) -> str:
    """Echoes the message."""
    return f"Echo: {message}"


async def serve(functions: list[object], url: str, program: str, *arguments: str) -> None:
    entry = {"transport": "stdio", "command": program, "args": list(arguments)}
    async with MultiServerMCPClient({"ev": entry}).session("ev") as session:
        model = ChatOpenAI(model="instant", base_url=url, api_key="unused")
        agent = create_agent(model, [*await load_mcp_tools(session), *functions])
        while line := await asyncio.to_thread(sys.stdin.readline):
            question = json.loads(line)["params"]["question"]
            messages = (await agent.ainvoke({"messages": [("user", question)]}))["messages"]
            result = {"answer": messages[-1].content}
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--function":
        asyncio.run(serve([function_echo], *sys.argv[2:]))
    else:
        asyncio.run(serve([], *sys.argv[1:]))
