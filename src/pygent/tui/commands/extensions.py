"""Commands that show what extends the agent."""

from pygent.extensions.mcp.feature import MCP
from pygent.extensions.tool_counts import ToolCounts
from pygent.tui.app import PygentApp
from pygent.tui.commands import command


@command("tools", during_turn=True)
async def show_tools(app: PygentApp, _text: str) -> None:
    """List the tools with their risk, source, calls and errors."""
    app.say(app.agent.parts.feature(ToolCounts).table(counts=True))


@command("mcp", during_turn=True)
async def show_servers(app: PygentApp, _text: str) -> None:
    """Show the state of each MCP server."""
    lines = [f"{server.name}  {server.status}" for server in app.agent.parts.feature(MCP).servers]
    app.say("\n".join(lines) or "No MCP server is configured. `pygent mcp add` adds one.")
