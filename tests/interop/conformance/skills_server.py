"""A Skills server on the official Python SDK."""

from mcp.extensions.skills.server import SkillDefinition, Skills
from mcp.server.mcpserver import MCPServer

refunds = SkillDefinition(
    name="refunds",
    description="Refund an order.",
    instructions="Read references/policy.md first.",
    files={"references/policy.md": "Thirty days.\n", "assets/stamp.bin": b"\0\xff"},
)
greeting = SkillDefinition(name="greeting", description="Greet a guest.", instructions="Say hello.")
MCPServer("skills", extensions=[Skills(refunds, greeting)]).run()
