"""An approval request for the user, and the user's decision."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from pygent.messages import Json, ToolRisk
from pygent.workspace.changes import FileChange


@dataclass(frozen=True)
class ApprovalRequest:
    """A call that waits for the user's approval.

    Attributes:
        id: The call's id.
        name: The tool.
        arguments: The arguments as the model gave them.
        risk: The call's risk.
        reason: Why approval is needed.
        command: The command line that would run, if any.
        changes: What would be written, if that is known.
        offers_edits: Whether `Decision.allow_edits` would be honoured.
        rules: Suggested `allow` rules that would let such calls run without approval.
        host: The host that a running command wants to reach, if that is the question. Approving with no rule lets
            this one command reach it. Such a request has an id of its own, and can arrive between turns.
        leaves_sandbox: Whether commands run in the sandbox now, and this one would run outside it.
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
    host: str = ""
    leaves_sandbox: bool = False

    @property
    def diff(self) -> str:
        """The changes as a unified diff."""
        return "".join(change.diff for change in self.changes)


@dataclass(frozen=True)
class Decision:
    """The answer to an `ApprovalRequest`.

    Attributes:
        approved: Whether the call may run.
        reason: The reason for a denial, which is sent to the model.
        allow_edits: Approve edits for the rest of the session too.
        arguments: Run with these in place of the model's.
        contents: Bytes to write in place of the proposed ones, by the name of the change.
        rules: `allow` rules to save.
        scope: Whether the rules apply to this session, or for this project from now on.
    """

    approved: bool
    reason: str = ""
    allow_edits: bool = False
    arguments: Json | None = None
    contents: Mapping[str, bytes] = field(default_factory=dict)
    rules: tuple[str, ...] = ()
    scope: Literal["session", "project"] = "session"


ApprovalCallback = Callable[[ApprovalRequest], Awaitable[bool | Decision]]
