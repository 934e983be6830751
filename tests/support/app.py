"""The app under Textual's pilot, with a scripted model, and its screen as text."""

import asyncio
import os
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

from textual import events
from textual._context import visible_screen_stack

from pygent.tui.app import PygentApp
from pygent.tui.approval.panel import QUIET

SNAPSHOTS = Path(__file__).parents[1] / "tui" / "snapshots"


class User:
    """Reads the screen and presses keys."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def requests(self):
        return self.app.agent.parts.provider.requests

    @property
    def typed(self):
        return self.app.main.composer.text

    def screen(self):
        visible_screen_stack.set(self.app._background_screens)  # Or a dialog may be drawn with nothing behind it.
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()) + "\n"

    async def until(self, condition, seconds=30):
        deadline = asyncio.get_running_loop().time() + seconds
        while not condition():
            assert asyncio.get_running_loop().time() < deadline, f"It never came. The screen:\n{self.screen()}"
            await asyncio.sleep(0.02)

    async def see(self, text):
        await self.until(lambda: text in self.screen())

    async def press(self, *keys):
        """Press keys. The pilot's own way waits for an idle processor after each, which is slow."""
        for key in keys:
            self.app.post_message(events.Key("space" if key == " " else key, key if len(key) == 1 else None))
            if len(key) > 1:
                await self.pilot.pause(0.01)
        await self.pilot.pause(0.01)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause(0.01)

    async def submit(self, text):
        await self.paste(text)
        await self.press("enter")

    async def answer(self, key):
        """Answer the prompt, once it takes keys."""
        before = await self.prompted()
        await self.press(key)
        await self.until(lambda: self._asked() != before or self.app.screen is not self.app.main)

    async def prompted(self):
        """Wait until a prompt has been up for long enough to be answered."""
        await self.until(lambda: self.app.main.approval.prompt)
        await asyncio.sleep(QUIET + 0.05)
        return self._asked()

    def _asked(self):
        return self.app.main.approval.prompt, self.app.main.approval._menu

    async def finish(self):
        """Wait for the turn to end, and give its result."""
        await self.until(lambda: self.app.last_result and not self.app.agent.busy)
        result, self.app.last_result = self.app.last_result, None
        return result

    async def matches(self, name):
        """Compare the screen with a stored one. SNAPSHOT_UPDATE=1 stores it, and SNAPSHOT_PICTURES=DIR draws it too."""
        path = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("SNAPSHOT_UPDATE"):
            await self.pilot.pause(1.5)
            path.write_text(self.screen())
        try:
            await self.until(lambda: self.screen() == path.read_text(), 10)
        except AssertionError:
            assert self.screen() == path.read_text()
        if folder := os.environ.get("SNAPSHOT_PICTURES"):
            Path(folder, f"{name}.svg").write_text(self.app.export_screenshot())


@asynccontextmanager
async def running(app, size=(120, 36), opened=True):
    # As Textual does in a real terminal from Python 3.12 on, and not under its pilot.
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    # These keys come faster than anyone types, and would count as a paste.
    with mock.patch("pygent.tui.input.bursts.GAP", 0):
        async with app.run_test(size=size, notifications=True) as pilot:
            user = User(pilot)
            await user.until(lambda: app.opened.is_set() or not opened)
            yield user


def open_app(project, *steps, size=(120, 36), prompt="", resume=False, **options):
    """Open the app on a project. `options` go to `project.agent`."""
    return running(PygentApp(lambda: project.agent(*steps, **options), prompt, resume), size, opened=resume != "")
