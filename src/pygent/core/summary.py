"""Has the model summarise a conversation, in as many requests as its window needs."""

from collections import deque
from collections.abc import Sequence
from itertools import accumulate, islice, takewhile

from pygent.context.compaction import SUMMARY_PROMPT, transcript
from pygent.context.tokens import clip, count
from pygent.core.parts import Parts, Turn
from pygent.core.providers.base import Request
from pygent.errors import ContextOverflowError
from pygent.events import Notice, Waiting
from pygent.messages import AssistantMessage, Message, SystemMessage, UserMessage

SMALLEST_PORTION = 200
LONGEST_MESSAGE = 2400
LONGEST_SUMMARY = 4000


async def summarise(parts: Parts, turn: Turn, notes: str, messages: Sequence[Message], room: int, focus: str) -> str:
    """Fold messages into the earlier notes. `room` is how many tokens a request may hold; the turn pays for them."""
    portion, length = room // 2, min(room // 8, LONGEST_SUMMARY)
    instructions = f"{SUMMARY_PROMPT} Stay under {length // 2} words." + (f" Dwell on: {focus}" if focus else "")
    lines = deque(transcript(messages, min(portion, LONGEST_MESSAGE)))
    while lines:
        taken = max(len(list(takewhile(portion.__ge__, accumulate(map(count, lines))))), 1)
        text = clip("\n".join(islice(lines, taken)), portion)
        question = f"Earlier notes:\n{clip(notes, portion) or 'None.'}\n\nTranscript:\n{text}"
        try:
            reply = await _ask(parts, Request([SystemMessage(instructions), UserMessage(question)], light=True))
        except ContextOverflowError:
            portion //= 2  # The model that summarises may have a smaller window than the one that works.
            if portion < SMALLEST_PORTION:
                raise
            continue
        turn.usage += reply.usage
        notes = clip(reply.text.strip(), length) or notes
        for _ in range(taken):
            lines.popleft()
    return notes


async def _ask(parts: Parts, request: Request) -> AssistantMessage:
    reply = AssistantMessage()
    async for item in parts.provider.stream(request):
        if isinstance(item, AssistantMessage):
            reply = item
        elif isinstance(item, Notice | Waiting):
            parts.emit(item)
    return reply
