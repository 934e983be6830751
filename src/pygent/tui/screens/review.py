"""The screen of `/diff`: what the agent changed, for the session or by turn, with a way to revert one file."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import OptionList

from pygent.errors import PygentError, explain
from pygent.messages import printable
from pygent.runtime import Agent
from pygent.tui.drawing.canvas import count, one_line
from pygent.tui.drawing.code import Diff, diff_pieces
from pygent.tui.widgets.block_view import BlockView
from pygent.workspace.undo.history import History, RecordedChange
from pygent.workspace.undo.report import Report
from pygent.workspace.undo.review import by_file, diff_of, letter


class Review(ModalScreen[None]):
    """Files on the left, and the chosen one's diff on the right.

    Attributes:
        reports: The reports of the reverts so far.
    """

    DEFAULT_CSS = """
    Review.sheet OptionList { width: 1fr; height: 1fr; max-height: 100%; text-wrap: nowrap; text-overflow: ellipsis; }
    Review.sheet BlockView { width: 3fr; margin-left: 1; padding-left: 2; border-left: solid $panel; }
    """
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Back"),
        Binding("left", "scope(-1)", "Earlier turn"),
        Binding("right", "scope(1)", "Later turn"),
        Binding("pageup", "page(-1)", "Scroll up", priority=True),
        Binding("pagedown", "page(1)", "Scroll down", priority=True),
        Binding("r", "revert", "Revert the file"),
    ]

    def __init__(self, agent: Agent, changes: list[RecordedChange]) -> None:
        super().__init__(classes="sheet")
        self._agent = agent
        self._changes = changes
        self._contents = History(agent.settings).store.contents
        self._scope = 0  # The session; from 1 on, a turn.
        self._files: list[tuple[str, list[RecordedChange]]] = []
        self.reports: list[Report] = []
        self._box = Vertical()
        self._list = OptionList(compact=True)
        self._diff = BlockView[Diff]()

    def compose(self) -> ComposeResult:
        """Build the panes."""
        with self._box:
            self._box.border_subtitle = "↑↓ file · ←→ turn · PgUp PgDn scroll · r revert the file · Esc back"
            yield Horizontal(self._list, self._diff)

    def on_mount(self) -> None:
        """Begin with the whole session."""
        self.action_scope(0)

    def action_scope(self, step: int) -> None:
        """Go to another turn, wrapping around to the whole session."""
        turns = list({change.call.turn: change.call for change in self._changes}.values())
        self._scope = (self._scope + step) % (len(turns) + 1)
        turn = turns[self._scope - 1] if self._scope else None
        self._files = list(by_file(one for one in self._changes if not turn or one.call.turn == turn.turn).items())
        title = f"Turn {self._scope} of {len(turns)}: {turn.title}" if turn else "The whole session"
        self._box.border_title = Text(one_line(f"{title} · {count(len(self._files), 'file')}"))
        place = 0 if step else self._list.highlighted or 0
        self._diff.fill([])
        self._list.set_options(Text(printable(f"{letter(own)} {name}")) for name, own in self._files)
        self._list.highlighted = min(place, len(self._files) - 1) if self._files else None

    @work(exclusive=True, group="diff")
    async def on_option_list_option_highlighted(self) -> None:
        """Show the file's diff."""
        if (place := self._list.highlighted) is not None:
            contents = self._contents
            changes = self._files[place][1]
            self._diff.fill(await asyncio.to_thread(lambda: diff_pieces(diff_of(contents, changes))), (0, 0))

    def action_page(self, pages: int) -> None:
        """Scroll the diff."""
        self._diff.page(pages)

    async def action_revert(self) -> None:
        """Revert the changes shown for this file."""
        if (place := self._list.highlighted) is None:
            return
        name, changes = self._files[place]
        try:
            report = await self._agent.revert(changes, f"the changes to {name}")
            self._changes = await self._agent.changes()
        except (PygentError, OSError) as error:
            self.notify(printable(explain(error)), severity="error", markup=False)
            return
        self.reports.append(report)
        self.notify(str(report), markup=False)
        self.action_scope(0)
