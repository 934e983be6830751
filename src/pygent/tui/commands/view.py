"""Commands for finding things, and for how the app looks."""

from pygent.errors import UsageError, did_you_mean
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.dialogs import Choose
from pygent.tui.drawing.canvas import count, one_line
from pygent.tui.drawing.markdown import code_blocks
from pygent.tui.screens.help import Help


@command("help", during_turn=True)
async def show_help(app: PygentApp, _text: str) -> None:
    """List the keys and the commands."""
    app.push_screen(Help(app.commands().values()))


@command("find", "[WORDS]", during_turn=True)
async def find(app: PygentApp, text: str) -> None:
    """Search the conversation."""
    app.main.find_bar.open(one_line(text))


@command("copy", during_turn=True)
async def copy(app: PygentApp, _text: str) -> None:
    """Copy a reply or a code block."""
    choices: list[tuple[str, str]] = []
    for reply in [reply for reply in app.main.transcript.replies if reply.strip()][:-11:-1]:
        choices.append((f"Reply  {one_line(reply)}", reply))
        for code in code_blocks(reply):
            choices.append((f"  Code, {count(code.count(chr(10)), 'line')}  {one_line(code)}", code.removesuffix("\n")))
    if not choices:
        raise UsageError("There is no reply to copy yet.")
    question = Choose("Copy, newest first", [label for label, _ in choices]).add_class("one-line")
    if (chosen := await app.push_screen_wait(question) if choices[1:] else 0) is not None:
        app.copy_to_clipboard(choices[chosen][1])


@command("calls", during_turn=True)
async def open_calls(app: PygentApp, _text: str) -> None:
    """Open the tool calls in full, the latest first."""
    if not (calls := app.presenter.activity.blocks):
        raise UsageError("No tool has been called yet.")
    app.main.open_call(calls[-1])


@command("expand", during_turn=True)
async def expand(app: PygentApp, _text: str) -> None:
    """Show or fold reasoning and long messages."""
    app.main.transcript.expanded = not app.main.transcript.expanded
    app.main.transcript.redraw()


@command("panel", during_turn=True)
async def toggle_panel(app: PygentApp, _text: str) -> None:
    """Show or hide the tool panel."""
    app.main.show_panel(app.main.transcript.inline_calls)


@command("theme", "[NAME]", during_turn=True)
async def set_theme(app: PygentApp, text: str) -> None:
    """Change the theme for this run."""
    if not (name := text.strip().lower()):
        app.search_themes()
    elif name in app.available_themes:
        app.theme = name
    else:
        raise UsageError(f'There is no theme "{name}".{did_you_mean(name, app.available_themes)}')
