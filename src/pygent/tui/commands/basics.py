"""Commands for the app itself."""

from pygent.tui.app import PygentApp
from pygent.tui.commands import command, table


@command("clear")
async def clear(app: PygentApp, _text: str) -> None:
    """Start a new session; this one stays saved."""
    app.agent.switch_session()
    app.show_session()


@command("help", during_turn=True)
async def show_help(app: PygentApp, _text: str) -> None:
    """List the commands."""
    app.say("\n".join(f"/{row.name} {row.arguments}".ljust(24) + row.summary for row in table().values()))


@command("quit", during_turn=True)
async def leave(app: PygentApp, _text: str) -> None:
    """Leave pygent."""
    app.exit()
