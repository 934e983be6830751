"""Commands that fill the input."""

import asyncio

from pygent.errors import UsageError
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.input.desktop import clipboard_image, edit_in_editor


@command("editor", during_turn=True)
async def open_editor(app: PygentApp, _text: str) -> None:
    """Write the message in $EDITOR."""
    composer = app.composer
    with app.batch_update(), app.suspend():  # The turn goes on meanwhile, but nothing may be drawn.
        try:
            text = await asyncio.to_thread(edit_in_editor, composer.whole_text)
        except (UsageError, OSError) as error:  # Raised inside, it would leave the app suspended.
            app.say(str(error), "error")
            text = composer.text
    composer.put(text, alone=True)
    app.refresh(layout=True)


@command("image", during_turn=True)
async def paste_image(app: PygentApp, _text: str) -> None:
    """Attach the image on the clipboard."""
    app.composer.put(await asyncio.to_thread(clipboard_image))
