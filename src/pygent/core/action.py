"""A validated tool call, as it passes through dispatch."""

from dataclasses import dataclass, field

from pygent.messages import Json, ToolCall
from pygent.tools.base import Tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import Assessment, EffectKind
from pygent.workspace.changes import Proposal
from pygent.workspace.process import Monitor


@dataclass
class Action:
    """A valid call, with everything that is known about it before it runs.

    Attributes:
        call: The call as the model made it.
        tool: The tool that it names.
        arguments: The validated arguments.
        context: The context that the tool will receive.
        assessment: Its risk and effects.
        proposal: What it will write, for a tool that proposes.
        allowed_by_hook: Whether a hook approved it. That counts as an allow rule for its tool.
        ask_reason: Why a hook wants the user to be asked, if one does.
        monitors: One for each program that it has run in a sandbox.
    """

    call: ToolCall
    tool: Tool
    arguments: Json
    context: ToolContext
    assessment: Assessment
    proposal: Proposal | None = None
    allowed_by_hook: bool = False
    ask_reason: str = ""
    monitors: list[Monitor] = field(default_factory=list)

    def targets(self, kind: EffectKind) -> list[str]:
        """Return the targets of the call's effects of one kind."""
        return [effect.target for effect in self.assessment.effects if effect.kind == kind]
