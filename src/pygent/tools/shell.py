"""The tool that runs commands."""

from pygent.messages import ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import CommandLine
from pygent.workspace import process


@tool(risk=ToolRisk.HIGH)
async def shell(command: CommandLine, context: ToolContext, timeout: float = 120) -> ToolResult:
    """Run a bash command in the project root, with no input. timeout is in seconds."""
    finished = await process.run(context.launch(process.shell_argv(command)), timeout, context.show)
    if finished.status == 0:
        return ToolResult(finished.output or "[No output.]")
    ending = f"Timed out after {timeout:g} s" if finished.status is None else f"Exit status {finished.status}"
    return ToolResult(f"{finished.output.rstrip()}\n[{ending}.]".lstrip(), ok=False)
