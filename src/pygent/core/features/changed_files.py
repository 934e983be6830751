"""Keeps track of which files differ from before the turn."""

import asyncio
import hashlib
from pathlib import Path

from pygent.core.action import Action
from pygent.core.parts import Feature, Proceed, Turn
from pygent.tools.context import ToolResult


class ChangedFiles(Feature):
    """Fills in `files_changed` from the paths that calls say they write."""

    async def before_turn(self, turn: Turn) -> None:
        """Start afresh."""
        self._before: dict[Path, bytes | None] = {}

    async def around_call(self, turn: Turn, action: Action, proceed: Proceed) -> ToolResult:
        """Compare each written path with how the turn first found it."""
        paths = [Path(target) for target in action.targets("write")]
        for path in paths:
            if path not in self._before:
                self._before[path] = await asyncio.to_thread(_fingerprint, path)
        result = await proceed()
        turn.revision += bool(paths)
        for path in paths:
            name = self.parts.workspace.name(path)
            if await asyncio.to_thread(_fingerprint, path) == self._before[path]:
                turn.files_changed.discard(name)
            elif not name.startswith(".pygent/"):
                turn.files_changed.add(name)
        return result


def _fingerprint(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
