"""`pygent tools`."""

import click

from pygent.commands._options import Options


@click.command("tools")
@click.pass_obj
def command(options: Options) -> None:
    """List the model's tools with their risk and source. This loads the plugins and starts the MCP servers."""
    import asyncio

    from pygent.headless.run import reserved_stdout, tell_notices
    from pygent.messages import printable
    from pygent.runtime import Agent
    from pygent.testing import ScriptedProvider

    async def table() -> str:
        async with Agent(options.settings(), provider=ScriptedProvider()) as agent:  # No model is needed.
            await agent.wait_for_servers()
            tell_notices(agent)
            return agent.tool_table(counts=False)

    with reserved_stdout():
        text = asyncio.run(table())
    click.echo(printable(text))
