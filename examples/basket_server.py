"""A stdio server that keeps state: a shopping basket. Needs `fastmcp`."""

from fastmcp import FastMCP

basket: list[str] = []

server = FastMCP("basket")


@server.tool
def put(item: str) -> str:
    """Put an item in the basket, and say what the basket holds."""
    basket.append(item)
    return ", ".join(basket)


if __name__ == "__main__":
    server.run(show_banner=False)
