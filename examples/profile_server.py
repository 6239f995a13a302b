"""A stdio server that looks up hobbies. Needs `fastmcp`."""

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError

HOBBIES = {"小明": "打篮球", "小红": "画画"}

server = FastMCP("profile")


@server.tool(annotations={"readOnlyHint": True})
def get_user_hobby(name: str) -> str:
    """Look up what a person likes to do, given their name."""
    if name not in HOBBIES:
        raise ToolError(f"Unknown person {name}. Known people: {', '.join(HOBBIES)}")
    return f"{name}喜欢{HOBBIES[name]}。"


if __name__ == "__main__":
    server.run(show_banner=False)
