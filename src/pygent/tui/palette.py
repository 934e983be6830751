"""The command palette's view of the table of slash commands."""

from collections.abc import Callable
from functools import partial
from typing import cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from pygent.slash.command import SlashCommand
from pygent.tui.base_app import BaseApp
from pygent.tui.drawing.canvas import one_line


class SlashCommands(Provider):
    """Offers every command, and finds one by its name or its summary."""

    async def discover(self) -> Hits:
        """Yield all commands."""
        for row, label, run in self._rows():
            yield DiscoveryHit(label, run, text=row.name)

    async def search(self, query: str) -> Hits:
        """Yield the commands that match. Matches by name rank first."""
        matcher = self.matcher(query)
        for row, label, run in self._rows():
            if score := matcher.match(f"/{row.name}") or 0.01 * (query.lower() in row.summary.lower()):
                yield Hit(score, label, run, text=row.name)

    def _rows(self) -> list[tuple[SlashCommand, Content, Callable[[], object]]]:
        app = cast("BaseApp", self.app)
        return [
            (row, _label(row, app.keymap.key_of(row.name)), partial(app.run_action, f"command({row.name!r})"))
            for row in app.commands().values()
        ]


def _label(row: SlashCommand, key: str) -> Content:
    name = f"/{one_line(row.name):<13} "
    return Content.assemble((name, "bold"), (one_line(row.summary), "not bold"), (f"  {key}", "dim not bold"))
