"""A streamable HTTP server with two tools, a resource and a prompt. Needs `fastmcp`.

Usage: python learning_server.py [PORT]
"""

import sys

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError

CITIES = {
    "北京": "北京是中国的首都，有故宫和长城。",
    "上海": "上海位于长江入海口，是中国的金融中心。",
    "杭州": "杭州是浙江的省会，以西湖闻名。",
}

server = FastMCP("learning")


@server.tool(annotations={"readOnlyHint": True})
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


@server.tool(annotations={"readOnlyHint": True})
def get_city_info(city: str) -> str:
    """Describe a Chinese city, given its name in Chinese."""
    if city not in CITIES:
        raise ToolError(f"Unknown city {city}. Known cities: {', '.join(CITIES)}")
    return CITIES[city]


@server.resource("guide://mcp")
def guide() -> str:
    """A short guide to MCP."""
    return "An MCP server offers tools to call, resources to read and prompts to fill in."


@server.prompt
def explain_topic(topic: str) -> str:
    """Ask for a beginner's explanation of a topic."""
    return f"Explain {topic} to a beginner, with one example."


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 18100
    server.run(transport="http", host="127.0.0.1", port=port, show_banner=False)
