"""The draft that this process works in, if any. It is global because a mount namespace is."""

import asyncio
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

from pygent.errors import ToolError, explain

if TYPE_CHECKING:
    from pygent.workspace.drafts.draft import Draft


@dataclass(frozen=True)
class CurrentDraft:
    """A draft that was entered.

    Attributes:
        lock: Reserves the draft for as long as the process lives.
        copied: Done when the copy is in place, with notices for the user.
    """

    draft: "Draft"
    lock: BinaryIO
    copied: Future[list[str]] = field(default_factory=Future)


CURRENT: CurrentDraft | None = None


async def wait_for_draft() -> None:
    """Wait until the draft is in place, if there is one. Call it before watching the project or starting a program."""
    if CURRENT:
        try:
            await asyncio.shield(asyncio.wrap_future(CURRENT.copied))
        except Exception as error:
            raise ToolError(f"The draft could not be made. {explain(error)}") from None


def block_until_draft() -> None:
    """As `wait_for_draft`, for a thread."""
    if CURRENT:
        CURRENT.copied.result()
