"""What a call would do, in terms that the gate and the journal understand without knowing the tool."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pygent.messages import ToolRisk

EffectKind = Literal["read", "write", "shell", "web"]


@dataclass(frozen=True)
class Effect:
    """One thing that a call touches. `target` is a resolved absolute path, a command line or a host."""

    kind: EffectKind
    target: str


@dataclass(frozen=True)
class Assessment:
    """A tool's own account of one call. The gate may raise the risk, and never lowers it.

    `sandboxable` says that the call only starts programs, through `ToolContext.launch`, and may be confined.
    """

    risk: ToolRisk
    effects: tuple[Effect, ...] = ()
    sandboxable: bool = False


@dataclass(frozen=True)
class Touches:
    """Marks a parameter as a path that is read or written. `follow` is false where a link itself is meant."""

    kind: Literal["read", "write"]
    follow: bool = True


ReadPath = Annotated[str, Touches("read")]
WritePath = Annotated[str, Touches("write")]
EntryPath = Annotated[str, Touches("write", follow=False)]
