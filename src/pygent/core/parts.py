"""An agent's components, the state of one turn, and the hooks that features implement."""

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
from pygent.events import Checks, Event, Proof, Status, StopReason
from pygent.messages import AssistantMessage, Json, ToolCall, Usage, UserMessage
from pygent.prompter import QuestionCallback
from pygent.session.models import Session
from pygent.tools.context import ToolResult
from pygent.tools.registry import Registry
from pygent.workspace.paths import MAX_OUTPUT, Workspace

CallNext = Callable[[], Awaitable[ToolResult]]
MIN_OUTPUT_LIMIT = 4000


@dataclass(frozen=True)
class PromptCommand:
    """A slash command from a file, a plugin or an MCP server. The text that `expand` returns goes to the model."""

    name: str
    summary: str
    expand: Callable[[str], Awaitable[str | None]]


@dataclass
class AgentContext:
    """One agent's components. `provider` and `session` can be replaced, so look them up when they are needed.

    Attributes:
        prompt: The system prompt, without the features' sections.
        inbox: Messages that wait for the next step. The turn continues while there are any.
        events: Events that the front end has not read yet.
        question_callback: Asks the user a question, and returns None if they decline. Unset if nobody can answer.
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
    question_callback: QuestionCallback | None = None

    def emit(self, event: Event) -> None:
        """Send an event to the front end."""
        self.events.put_nowait(event)

    async def use_provider(self, provider: Provider) -> None:
        """Switch to another model, and close the previous provider."""
        provider.warm()
        await provider.prepare()
        previous = self.provider
        self.provider = provider
        await previous.close()

    @property
    def output_limit(self) -> int:
        """The maximum characters in one tool result: about an eighth of the context window."""
        context_window = self.provider.context_window
        return min(max(context_window // 2, MIN_OUTPUT_LIMIT), MAX_OUTPUT) if context_window else MAX_OUTPUT


@dataclass
class Turn:
    """The state of one task, from the user's message to the `Result`, which is built from these fields.

    `revision` increases with each call that changed a file, so that a feature can detect changes since it last looked.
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
    tests_weakened: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    proof: Proof | None = None
    draft: str | None = None
    files_switched: set[str] = field(default_factory=set)

    @property
    def files_edited(self) -> set[str]:
        """The changed files, without those that changed only because another branch was checked out."""
        return self.files_changed - self.files_switched


class Feature:
    """Behaviour that is added through hooks, so that the loop and dispatch need no branch for it.

    Features are called in the order of `AgentContext.features`. Their `@tool` methods become tools. Raising a
    `LimitError` stops the turn; raising a `ToolError` in a call's hook fails only that call.

    Attributes:
        state_key: The name under which its `state_dict` is saved. It is part of a stored format, so it never changes.
    """

    state_key: ClassVar[str] = ""

    def __init__(self, parts: AgentContext) -> None:
        self.parts = parts

    async def start(self) -> None:
        """Called when the agent opens. Keep it fast: the first request waits for it."""

    async def close(self) -> None:
        """Called when the agent closes."""

    def prompt(self) -> str:
        """Return a section for the system prompt. It must be stable, or the provider's prompt cache misses."""
        return ""

    async def before_turn(self, turn: Turn) -> None:
        """Called when a turn begins. Its first message is still in the inbox."""

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """Called before a message is added to the conversation."""
        return message

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Called before a request is sent to the model."""
        return request

    async def on_provider_error(self, turn: Turn, error: ProviderError) -> bool:
        """Called when a request fails. Return true if the error was handled and the step should be retried."""
        return False

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Called before a call is validated and its permissions are checked."""
        return call

    async def before_approval(self, turn: Turn, action: Action) -> Json | None:
        """Called with a valid call before the gate decides on it. Return other arguments to replace the call's."""
        return None

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Wrap a call that has been permitted. The first feature is the outermost."""
        return await call_next()

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Called with every result, including denials and errors, before the model and the session receive it."""
        return result

    async def after_step(self, turn: Turn) -> None:
        """Called once `turn.reply` is stored and its calls have results. Add to the inbox to continue the turn."""

    async def after_turn(self, turn: Turn) -> None:
        """Called when the turn ends, whatever its status."""

    def state_dict(self) -> Json:
        """Return JSON values to save with the agent's state. Leave out what the session already records."""
        return {}

    def load_state_dict(self, state: Json) -> None:
        """Restore the state that `state_dict` returned."""
