"""The model's plan, and the messages that tell it when plan mode is on."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema

from pygent.core.parts import Feature, Turn
from pygent.events import PlanUpdated
from pygent.messages import ToolRisk, UserMessage
from pygent.tools.base import tool

PLAN_MODE = (
    "Plan mode is on: nothing can be changed, and shell runs in a read-only sandbox with no network. Explore, record "
    "your steps with update_plan, then propose the plan and stop. The user's approval starts the work."
)
WORK_MODE = "Plan mode is off: you may now change files and run commands."
_SYNONYMS = {"completed": "done", "complete": "done", "todo": "pending", "in-progress": "in_progress"}


class Step(BaseModel, defer_build=True):
    """One step of the plan."""

    step: str = Field(min_length=1, max_length=500)
    status: Annotated[
        Literal["pending", "in_progress", "done"], BeforeValidator(lambda word: _SYNONYMS.get(str(word), word))
    ] = "pending"


def _as_step(value: Any) -> Any:
    return {"step": value} if isinstance(value, str) else value


# Spelled out, since a `$ref` costs more tokens and some servers reject it.
_STATUS = {"type": "string", "enum": ["pending", "in_progress", "done"]}
_SCHEMA = {"type": "array", "items": {"type": "object", "properties": {"step": {"type": "string"}, "status": _STATUS}}}
Steps = Annotated[list[Annotated[Step, BeforeValidator(_as_step)]], Field(max_length=100), WithJsonSchema(_SCHEMA)]


class Planning(Feature):
    """Stores the plan in the session. A change of mode is sent as a message, so that the prompt stays stable."""

    _told_planning = False

    @tool(risk=ToolRisk.LOW, reads_only=lambda _: False)
    async def update_plan(self, steps: Steps) -> str:
        """Replace the plan that the user sees. For work of several steps."""
        plan = [step.model_dump() for step in steps]
        self.parts.session.record("plan", {"steps": plan})
        self.parts.emit(PlanUpdated(plan))
        return f"Plan updated: {sum(step.status == 'done' for step in steps)} of {len(steps)} done."

    async def before_turn(self, turn: Turn) -> None:
        """Find the mode that the model was last told, since the session may have been resumed or rewound."""
        messages = (entry.message for entry in reversed(self.parts.session.branch))
        notes = (message.text for message in messages if isinstance(message, UserMessage) and message.automatic)
        latest = next((note for note in notes if note.startswith("Plan mode is o")), WORK_MODE)
        self._told_planning = latest != WORK_MODE  # A stored session can have an earlier wording of PLAN_MODE.
        self._tell_mode()

    async def after_step(self, turn: Turn) -> None:
        """Report a change of mode during a turn, unless the turn is ending."""
        if turn.reply.tool_calls or self.parts.inbox:
            self._tell_mode()

    def _tell_mode(self) -> None:
        planning = self.parts.gate.mode == "plan"
        if planning != self._told_planning:
            self._told_planning = planning
            self.parts.inbox.append(UserMessage(PLAN_MODE if planning else WORK_MODE, automatic=True, lasting=True))
