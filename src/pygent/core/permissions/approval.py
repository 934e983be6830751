"""The question that the gate puts to the user, and the answer."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from pygent.messages import Json, ToolRisk
from pygent.workspace.changes import FileChange


@dataclass(frozen=True)
class ApprovalRequest:
    """A call that waits for a yes or a no.

    Attributes:
        id: The call's id.
        name: The tool.
        arguments: As the model gave them.
        risk: The call's risk.
        reason: Why it is asking.
        command: The command line that would run, if any.
        changes: What would be written, if that is known.
        offers_edits: Whether `Decision.allow_edits` would be honoured.
        rules: Short rules that would let such a call run unasked, to offer for keeping.
    """

    id: str
    name: str
    arguments: Json
    risk: ToolRisk
    reason: str
    command: str = ""
    changes: tuple[FileChange, ...] = ()
    offers_edits: bool = False
    rules: tuple[str, ...] = ()

    @property
    def diff(self) -> str:
        """The changes as a unified diff."""
        return "".join(change.diff for change in self.changes)


@dataclass(frozen=True)
class Decision:
    """The answer to an `ApprovalRequest`.

    Attributes:
        approved: Whether the call may run.
        reason: With a refusal, words that the model gets.
        allow_edits: Approve edits for the rest of the session too.
        arguments: Run with these in place of the model's.
        contents: Bytes to write in place of the proposed ones, by the name of the change.
        rules: `allow` rules to keep.
        scope: Whether the rules hold for this session, or for this project from now on.
    """

    approved: bool
    reason: str = ""
    allow_edits: bool = False
    arguments: Json | None = None
    contents: Mapping[str, bytes] = field(default_factory=dict)
    rules: tuple[str, ...] = ()
    scope: Literal["session", "project"] = "session"


ApprovalCallback = Callable[[ApprovalRequest], Awaitable[bool | Decision]]
