"""What an agent is made of, the state of one turn, and the named points at which features attach."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import ClassVar

from pygent.config.settings import Settings
from pygent.core.action import Action
from pygent.core.permissions.gate import Gate
from pygent.core.providers.base import Provider, Request
from pygent.errors import ProviderError
from pygent.events import Checks, Event, Status, StopReason
from pygent.messages import AssistantMessage, Json, ToolCall, Usage, UserMessage
from pygent.session.models import Session
from pygent.tools.context import ToolResult
from pygent.tools.registry import Registry
from pygent.workspace.paths import MAX_OUTPUT, Workspace

CallNext = Callable[[], Awaitable[ToolResult]]
MIN_OUTPUT_LIMIT = 4000


@dataclass(frozen=True)
class PromptCommand:
    """A slash command that a file, a plugin or a server adds. What `expand` makes of its text goes to the model."""

    name: str
    summary: str
    expand: Callable[[str], Awaitable[str | None]]


@dataclass
class AgentContext:
    """One agent's parts. `provider` and `session` can be replaced, so look them up when they are needed.

    Attributes:
        prompt: The system prompt, without the features' sections.
        inbox: Messages that wait for the next step. The turn goes on while there are any.
        events: What the front end has yet to see.
    """

    settings: Settings
    workspace: Workspace
    provider: Provider
    gate: Gate
    session: Session
    prompt: str
    tools: Registry
    features: list["Feature"] = field(default_factory=list)
    commands: dict[str, PromptCommand] = field(default_factory=dict)
    inbox: deque[UserMessage] = field(default_factory=deque)
    events: asyncio.Queue[Event] = field(default_factory=asyncio.Queue)

    def emit(self, event: Event) -> None:
        """Send an event to the front end."""
        self.events.put_nowait(event)

    async def use_provider(self, provider: Provider) -> None:
        """Switch to another model, and close the one before."""
        provider.warm()
        await provider.prepare()
        previous, self.provider = self.provider, provider
        await previous.close()

    @property
    def output_limit(self) -> int:
        """The most characters of one tool result: about an eighth of the context window, at four characters a token."""
        context_window = self.provider.context_window
        return min(max(context_window // 2, MIN_OUTPUT_LIMIT), MAX_OUTPUT) if context_window else MAX_OUTPUT


@dataclass
class Turn:
    """The work on one task, from the user's message to the `Result`, which is made from these fields.

    `revision` goes up with each call that changed a file, so that a feature can tell whether any did since it looked.
    """

    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    reply: AssistantMessage = field(default_factory=AssistantMessage)
    files_changed: set[str] = field(default_factory=set)
    revision: int = 0
    checks: Checks = "not_run"
    status: Status = "finished"
    error: str = ""
    stop_reason: StopReason | None = None


class Feature:
    """Behaviour that attaches at named points, so that the loop and dispatch need no branch for it.

    Features are called in the order of `AgentContext.features`. Their `@tool` methods become tools. Raising a
    `LimitError` stops the turn; raising a `ToolError` at a call's point fails only that call.

    Attributes:
        state_key: The name under which its `state_dict` is saved. It is part of a stored format, so it never changes.
    """

    state_key: ClassVar[str] = ""

    def __init__(self, parts: AgentContext) -> None:
        self.parts = parts

    async def start(self) -> None:
        """The agent opens. Keep it quick: the first request waits."""

    async def close(self) -> None:
        """The agent closes."""

    def prompt(self) -> str:
        """A section for the system prompt. It must hold still, or providers' caches miss."""
        return ""

    async def before_turn(self, turn: Turn) -> None:
        """A turn begins; its first message is still in the inbox."""

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """A message is about to join the conversation."""
        return message

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """A request is about to go to the model."""
        return request

    async def on_provider_error(self, turn: Turn, error: ProviderError) -> bool:
        """A request failed. Return true if that is dealt with, and the step should be tried again."""
        return False

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """A call is about to be validated and judged."""
        return call

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """A call has passed the gate. The first feature is the outermost."""
        return await call_next()

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """A call has a result, be it a refusal or an error, which the model and the session are about to get."""
        return result

    async def after_step(self, turn: Turn) -> None:
        """`turn.reply` is stored, and its calls have their results. To keep the turn going, add to the inbox."""

    async def after_turn(self, turn: Turn) -> None:
        """The turn is over, whatever its status."""

    def state_dict(self) -> Json:
        """State to save with the agent's, as JSON values. What is recorded in the session needs no place here."""
        return {}

    def load_state_dict(self, state: Json) -> None:
        """Take back what `state_dict` gave."""
