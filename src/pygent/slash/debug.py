"""Commands for breakpoints, and for what extends the agent."""

from pygent.errors import UsageError
from pygent.extensions.stops import Breakpoint
from pygent.runtime import Agent
from pygent.slash.command import UI, command

_NO_BREAKPOINTS = (
    "No breakpoints. Set one with /break request, /break error, /break shell or /break after:write(src/**)."
)
_NOTHING_STOPS = "This front end has no debugger, so nothing will stop. Use the app, or `pygent -p --step`."


@command("break", "[WHERE | off]", during_turn=True)
async def toggle_breakpoint(agent: Agent, ui: UI, text: str) -> None:
    """Set or remove a breakpoint: request, error, before:TOOL, after:TOOL."""
    breakpoints = agent.features.debugger.breakpoints
    if text.lower() == "off":
        breakpoints.clear()
    elif text:
        named = Breakpoint.parse(text)
        if named in breakpoints:
            breakpoints.remove(named)
        else:
            breakpoints.append(named)
    listed = ", ".join(map(str, breakpoints))
    ui.notify(f"Breakpoints: {listed}. Name one again to remove it." if breakpoints else _NO_BREAKPOINTS)
    if breakpoints and not agent.debug_callback:
        ui.notify(_NOTHING_STOPS, "warning")


@command("step", during_turn=True)
async def toggle_stepping(agent: Agent, ui: UI, _text: str) -> None:
    """Turn stopping at every request, call and result on or off."""
    debugger = agent.features.debugger
    debugger.stepping = not debugger.stepping
    ui.notify("Stopping at every request, call and result." if debugger.stepping else "No longer stepping.")
    if debugger.stepping and not agent.debug_callback:
        ui.notify(_NOTHING_STOPS, "warning")


@command("tools", during_turn=True)
async def show_tools(agent: Agent, ui: UI, _text: str) -> None:
    """List the tools with their risk, source, calls and errors."""
    await _wait_for_extensions(agent, ui)
    ui.notify(agent.tool_table(counts=True))


@command("mcp", "[login NAME]", during_turn=True)
async def show_servers(agent: Agent, ui: UI, text: str) -> None:
    """Show the state of each MCP server, or sign in to one."""
    match text.split():
        case ["login", name]:
            await agent.open()
            await agent.features.mcp.log_in(name, ui)
        case [_, *_]:
            raise UsageError("Write /mcp to see the servers, or /mcp login NAME.")
    await _wait_for_extensions(agent, ui)
    lines = [f"{server.name}  {server.status}" for server in agent.features.mcp.servers]
    ui.notify("\n".join(lines) or "No MCP server is configured. `pygent mcp add` adds one.")


async def _wait_for_extensions(agent: Agent, ui: UI) -> None:
    """A script cannot ask again later, so it gets the state once everything has started."""
    if not ui.can_ask:
        await agent.open()
        await agent.wait_for_servers()
