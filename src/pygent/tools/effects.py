"""The effects of a call, in terms that the permission gate and undo understand without knowing the tool."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pygent.messages import ToolRisk

EffectKind = Literal["read", "write", "shell", "web"]


@dataclass(frozen=True)
class Effect:
    """One thing that a call touches. `target` is a resolved absolute path, a command line or a host.

    `destroys` is false for a write that keeps the file's content, as a move does.
    """

    kind: EffectKind
    target: str
    destroys: bool = field(default=True, kw_only=True, compare=False)


@dataclass(frozen=True)
class Assessment:
    """A tool's own statement of one call's risk and effects. The gate may raise the risk, but never lowers it.

    `sandboxable` means that the call only starts programs, through `ToolContext.launch`, and can run in the sandbox.
    `may_only_read` means that it may also be tried in the read-only sandbox.
    """

    risk: ToolRisk
    effects: tuple[Effect, ...] = ()
    sandboxable: bool = False
    may_only_read: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Touches:
    """Marks a parameter as a path that is read or written. With `follow` false, a symlink itself is the target."""

    kind: Literal["read", "write"]
    follow: bool = True
    destroys: bool = True


ReadPath = Annotated[str, Touches("read")]
WritePath = Annotated[str, Touches("write")]
EntryPath = Annotated[str, Touches("write", follow=False)]
MovedPath = Annotated[str, Touches("write", follow=False, destroys=False)]
