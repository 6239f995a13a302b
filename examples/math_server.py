"""A stdio server for arithmetic, on the official SDK. Needs `mcp<2`."""

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

READ_ONLY = ToolAnnotations(readOnlyHint=True)

server = FastMCP("math")


@server.tool(annotations=READ_ONLY)
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


@server.tool(annotations=READ_ONLY)
def multiply(a: int, b: int) -> int:
    """Multiply two integers."""
    return a * b


@server.tool(annotations=READ_ONLY)
def subtract(a: int, b: int) -> int:
    """Subtract b from a."""
    return a - b


if __name__ == "__main__":
    server.run()
