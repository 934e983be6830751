"""The list of completions above the input: commands after "/", files and folders after "@"."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from rich.text import Text
from textual import work
from textual.widgets import Static

from pygent.errors import PygentError
from pygent.messages import printable
from pygent.slash.command import SlashCommand
from pygent.tui.drawing.canvas import one_line
from pygent.tui.drawing.theme import Palette
from pygent.tui.input.completion import best_matches
from pygent.tui.input.mentions import mention

ROWS = 7
_WORD = re.compile(r"\A/[\w:-]*\Z|(?<!\S)@[^\s\"]{0,200}\Z")


class Suggestions(Static):
    """Suggests completions for what is typed. `commands` and `files` are set once there is an agent."""

    def __init__(self) -> None:
        super().__init__()
        self.commands: Callable[[], Mapping[str, SlashCommand]] = dict
        self.files: Callable[[], list[str]] = list
        self._paths: list[str] | None = None
        self._typed = ""
        self._dismissed: str | None = None
        self._rows: list[tuple[str, str]] = []
        self._chosen: int | None = None
        self.display = False

    def follow(self, before_cursor: str, *, at_once: bool = False) -> None:
        """Suggest completions for the last word. With `at_once`, do not wait for the background search."""
        found = None if before_cursor == self._dismissed else _WORD.search(before_cursor)
        if (typed := found[0] if found else "") != self._typed:
            self._typed = typed
            self._dismissed = self._dismissed if not typed else None
            if typed.startswith("@"):
                self._find_files(typed)
            else:
                self._paths = None  # The next mention lists the files again.
                self._offer(self._commands_like(typed[1:]) if typed else [])
        if at_once and self._paths is not None and any(w.node is self and not w.is_finished for w in self.workers):
            self.workers.cancel_node(self)
            self._offer(_files_like(typed, self._paths))

    def dismiss(self, before_cursor: str) -> None:
        """Offer nothing until the text changes."""
        self._dismissed = before_cursor
        self.follow(before_cursor)

    def move(self, step: int) -> None:
        """Choose the row above or below."""
        self._chosen = ((self._chosen or 0) + step) % len(self._rows)
        self._draw()

    def choice(self, *, by_enter: bool) -> tuple[str, str] | None:
        """Return the typed word and its completion. Enter accepts no fuzzy command, and keeps a complete word."""
        whole = self._rows[self._chosen or 0][0]
        guessed = whole.startswith("/") and not whole.startswith(self._typed)
        if by_enter and self._chosen is None and (guessed or self._typed in ("/", *dict(self._rows))):
            return None
        return self._typed, whole

    def _commands_like(self, typed: str) -> list[tuple[str, str]]:
        table = self.commands()
        rows = [table[name] for name in (best_matches(typed, table) if typed else table)]
        return [(f"/{row.name}", row.summary) for row in rows]

    @work(exclusive=True)
    async def _find_files(self, typed: str) -> None:
        paths = self._paths
        if paths is None:
            paths = []
            with suppress(PygentError, OSError):
                paths = await asyncio.to_thread(lambda: _with_folders(self.files()))
        rows = await asyncio.to_thread(_files_like, typed, paths)
        if typed == self._typed:
            self._paths = paths or None
            self._offer(rows)

    def _offer(self, rows: list[tuple[str, str]]) -> None:
        self._rows = rows
        self._chosen = None
        self.display = bool(rows)
        self.screen.set_class(bool(rows), "suggesting")
        if rows:
            self._draw()

    def _draw(self) -> None:
        palette = Palette.of(self.app.current_theme)
        chosen = self._chosen or 0
        first = max(chosen - ROWS + 1, 0)
        width = max(len(word) for word, _ in self._rows) + 2
        lines = []
        for number, (word, summary) in enumerate(self._rows[first : first + ROWS], first):
            mark, style = ("▸", f"bold {palette.primary}") if number == chosen else (" ", "")
            lines.append(
                Text.assemble((f"{mark} {one_line(word):<{width}}", style), (one_line(summary), palette.muted))
            )
        self.update(Text("\n").join(lines))


def _with_folders(files: list[str]) -> list[str]:
    folders: set[str] = set()
    for name in files:
        while (name := name.rpartition("/")[0]) and f"{name}/" not in folders:
            folders.add(f"{name}/")
    return [*files, *folders]


def _files_like(typed: str, paths: list[str]) -> list[tuple[str, str]]:
    return [(mention(path), "") for path in best_matches(typed[1:], paths) if printable(path) == path]
