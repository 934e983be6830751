"""An MCP server with a tool, a resource and a prompt: `pygent mcp add sums -- python /path/to/mcp_server.py`."""

from mcp.server import MCPServer

server = MCPServer("sums")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.resource("sums://rules")
def rules() -> str:
    """The house rules."""
    return "Show your working."


@server.prompt()
def check(claim: str) -> str:
    """Have a sum checked."""
    return f"Is it true that {claim}?"


server.run()
