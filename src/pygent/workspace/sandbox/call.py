"""What the sandbox needs from the tool call that it runs a command for."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pygent.errors import RefusedError
from pygent.workspace.process import SandboxKind

HistoryAccess = Literal["hidden", "if it has no secrets", "shown"]


@dataclass(frozen=True)
class Destination:
    """Where a command wants to connect to.

    Attributes:
        kind: `private` if the host has turned out to have a loopback, private or link-local address, and `host port`
            for one of `sandbox.host_ports`.
    """

    host: str
    port: int
    kind: Literal["host", "private", "host port"] = "host"


# Raises a `RefusedError`, or returns whether the host was allowed by its exact name and so may have any address.
Permit = Callable[[Destination], Awaitable[bool]]


async def _refuse_all(destination: Destination) -> bool:
    raise RefusedError(f"This command may not reach {destination.host}.")


@dataclass(frozen=True)
class SandboxedCall:
    """One call's part in the sandbox.

    Attributes:
        kind: Which sandbox it runs in.
        permit: Decides whether a host may be reached. It may ask the user.
        notify: Shows the user a notice.
        is_offline: Whether `permit` is sure to refuse every host.
        uncovered: The paths that undo could not bring back, each with the reason. They stay read-only.
        history: For the read-only sandbox, whether git's objects are in sight. They can hold secret files.
    """

    kind: SandboxKind = "writable"
    permit: Permit = _refuse_all
    notify: Callable[[str], None] = lambda text: None
    is_offline: bool = True
    uncovered: Mapping[Path, str] = field(default_factory=dict)
    history: HistoryAccess = "hidden"
