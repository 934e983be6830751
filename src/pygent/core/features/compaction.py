"""Keeps requests inside the context window: first by pruning old tool output, then with a summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pygent.context import tokens
from pygent.context.compacted_history import UNREADABLE, CompactedHistory, CompactionState
from pygent.context.compaction import last_step, tail_start, user_messages_to_keep
from pygent.context.prompt import for_context_window
from pygent.core.loop import build_request
from pygent.core.parts import AgentContext, Feature, Turn
from pygent.core.providers.base import Request
from pygent.core.summary import summarise
from pygent.errors import ContextOverflowError, ProviderError, UsageError
from pygent.events import Notice
from pygent.messages import Message, SystemMessage, UserMessage

# Shares of the conversation's token budget: the context window minus the reply, system prompt and tools.
FULL = 0.85
ENOUGH = 0.6  # If pruning leaves more than this, it would soon be needed again, and each time loses the cache.
TAIL = 0.25
KEPT_USER_MESSAGES = 0.15
MIN_TOKEN_BUDGET = 400
MAX_OVERFLOWS = 6
AFTER_OVERFLOW = 0.8  # The share of a request to retry with, when the limit that it exceeded is unknown.
DEFAULT_TOKEN_BUDGET = 32_000  # For a summary that the user requests while the context window is unknown.
_LABELS = {"system": "System prompt", "user": "Messages", "assistant": "Replies", "tool": "Tool results"}


class Compaction(Feature):
    """Shortens what is sent. Each change is recorded in the session, so it survives a restart and can be undone."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._latest_view: CompactedHistory | None = None
        self._sent = 0  # The estimated size of the latest request.
        self._scale = 1.0  # The provider's token count for a request, divided by that estimate.
        self._overflows = 0
        self._ceiling: int | None = None  # Set by an overflow. It lasts one turn, since it may be a guess.

    @property
    def state(self) -> CompactionState:
        """The current compaction state."""
        return self._view.state

    @property
    def context_window(self) -> int | None:
        """The number of tokens that a request and its reply may take, if that is known."""
        return min(filter(None, (self.parts.provider.context_window, self._ceiling)), default=None)

    async def learn_context_window(self) -> None:
        """Ask the model's server for its context window, if that has not been done yet."""
        await self.parts.provider.prepare()

    def context_usage(self) -> Counter[str]:
        """Return the estimated tokens of the next request, by kind of content."""
        request = self.next_request()
        sizes = Counter({f"{len(request.tools)} tools": tokens.count(list(request.tools))})
        for message in request.messages:
            sizes[_LABELS[message.role]] += tokens.size(message)
        return sizes

    def next_request(self) -> Request:
        """Return the request that would be sent now."""
        return self._shortened(build_request(self.parts))

    async def compact(self, turn: Turn, focus: str = "") -> None:
        """Summarise the whole conversation now. The usage is added to `turn`, even if the summary fails."""
        end = len(self.parts.session.messages)
        if end <= self.state.summarised:
            raise UsageError("There is nothing new to summarise.")
        await self.learn_context_window()
        await self._summarise(turn, end, self._token_budget(self.next_request()) or DEFAULT_TOKEN_BUDGET, focus)

    def edit_summary(self, summary: str) -> None:
        """Replace the summary with the user's text."""
        self._view.store(replace(self.state, summary=summary))

    def undo_summary(self) -> None:
        """Restore the messages that the latest summary replaced."""
        if not self.state.summarised:
            raise UsageError("There is no summary to undo.")
        self._view.store(self._view.before_summary())

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """Reject a message that can never fit, before it is added to the conversation."""
        if self.context_window and (error := self._too_large(message)):
            raise error
        return message

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Shorten the request, compacting further if it is close to the context window."""
        messages = request.messages[1:]
        short = self._shortened(request)
        if (token_budget := self._token_budget(short)) and self._view.size(messages) > FULL * token_budget:
            await self._shorten_history(turn, messages, token_budget)
            short = self._shortened(request)
        self._sent = _fixed(short) + self._view.size(messages)
        return short

    async def on_provider_error(self, turn: Turn, error: ProviderError) -> bool:
        """After an overflow, make the next attempt smaller. Leave out a new message that can never fit."""
        self._overflows += 1
        if not isinstance(error, ContextOverflowError) or self._overflows > MAX_OVERFLOWS:
            return False
        sent = self._sent * self._scale
        self._ceiling = error.window if error.window and error.window < sent else int(AFTER_OVERFLOW * sent)
        for at, message in reversed(list(enumerate(self.state.sendable(self.parts.session.messages)))):
            if not isinstance(message, UserMessage):
                break
            if too_large := self._too_large(message):
                self._view.store(replace(self.state, left_out=(*self.state.left_out, at)))
                raise too_large
        return True

    async def after_step(self, turn: Turn) -> None:
        """Calibrate the estimates against the provider's own count."""
        self._overflows = 0
        self._scale = min(max(turn.reply.usage.input_tokens / max(self._sent, 1), 1), 2)

    async def after_turn(self, turn: Turn) -> None:
        """Reset the overflow state for the next turn."""
        self._overflows = 0
        self._ceiling = None

    @property
    def _view(self) -> CompactedHistory:
        if not (self._latest_view and self._latest_view.follows(self.parts.session)):
            self._latest_view = CompactedHistory(self.parts.session)
            if self._latest_view.unreadable:
                self.parts.emit(Notice(UNREADABLE, "warning"))
        return self._latest_view

    async def _shorten_history(self, turn: Turn, messages: Sequence[Message], token_budget: int) -> None:
        state = self.state
        unanswered = last_step(messages)
        start = min(tail_start(messages, int(TAIL * token_budget)), unanswered)
        pruned = replace(state, pruned=max(start, state.pruned))
        if sum(map(tokens.size, pruned.shorten(messages))) <= ENOUGH * token_budget:
            self._view.store(pruned)
            self.parts.emit(Notice("The context window is nearly full, so old tool output was removed from it."))
            return
        pending = sum(map(tokens.size, messages[unanswered:]))
        if pending > ENOUGH * token_budget and not isinstance(messages[unanswered], UserMessage):
            start = len(messages)  # Even the latest results do not fit, so summarise them too.
        if start > state.summarised:
            self.parts.emit(Notice("The context window is nearly full; summarising. /summary shows the result."))
        # With nothing new, this shortens an old summary for a smaller context window.
        if end := max(start, state.summarised):
            await self._summarise(turn, end, token_budget)

    async def _summarise(self, turn: Turn, end: int, token_budget: int, focus: str = "") -> None:
        state = self.state
        session = self.parts.session
        messages = state.sendable(session.messages[:end])
        summary = await summarise(self.parts, turn, state.summary, messages[state.summarised :], token_budget, focus)
        plan = "\n".join(f"- [{step['status']}] {step['step']}" for step in session.plan)
        kept = tuple(user_messages_to_keep(messages, int(KEPT_USER_MESSAGES * token_budget)))
        self._view.store(replace(state, summarised=end, summary=summary, plan=plan, kept=kept))

    def _token_budget(self, request: Request) -> int | None:
        """Return how many estimated tokens the conversation may take."""
        if not (context_window := self.context_window):
            return None
        reply = min(self.parts.settings.llm.max_tokens or min(context_window // 8, 32_000), context_window // 2)
        if (token_budget := int((context_window - reply) / self._scale) - _fixed(request)) < MIN_TOKEN_BUDGET:
            raise ProviderError(
                f"The system prompt and tools ({_fixed(request):,} tokens) leave no room in a context window of "
                f"{context_window:,}. "
                "Shorten AGENTS.md and the prompts, lower llm.max_tokens, or use a model with a larger context window."
            )
        return token_budget

    def _too_large(self, message: UserMessage) -> ProviderError | None:
        limit = int(FULL * (self._token_budget(self.next_request()) or 0))
        if not limit or tokens.size(message) <= limit:
            return None
        return ProviderError(
            f"That message is about {tokens.size(message):,} tokens, and the context window has room for at most "
            f"{limit:,}. Save the text to a file and name the file, or use a model with a larger context window."
        )

    def _shortened(self, request: Request) -> Request:
        system = SystemMessage(for_context_window(request.messages[0].text, self.context_window))
        return replace(request, messages=[system, *self._view.shorten(request.messages[1:])])


def _fixed(request: Request) -> int:
    return tokens.size(request.messages[0]) + tokens.count(list(request.tools))
