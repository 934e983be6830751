"""The debugger's breakpoints, what it shows at a stop, and how the user continues."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, Self

from pygent.config.rules import Rule
from pygent.core.providers.base import Request
from pygent.core.providers.wire import to_openai
from pygent.errors import UsageError
from pygent.messages import Json, ToolCall
from pygent.tools.context import ToolResult

__all__ = ["Resume", "Stop"]

Point = Literal["request", "before", "after", "error"]
POINTS: tuple[Point, ...] = ("request", "before", "after", "error")
Move = Literal["continue", "step", "skip", "retry"]


@dataclass(frozen=True)
class Breakpoint:
    """A point in the run and, for calls, the rule that a call must match to stop there."""

    point: Point
    rule: Rule | None = None

    def __str__(self) -> str:
        if not self.rule:
            return self.point
        return f"{self.point}:{self.rule.pattern if self.rule.kind == 'tool' else self.rule}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `POINT`, `POINT:TOOL` or `POINT:RULE`. A tool or a rule alone stops before the call."""
        head, _, rest = text.strip().partition(":")
        point = next((point for point in POINTS if point == head.strip().lower()), None)
        target = (rest if point else text).strip()
        if point and not target:
            return cls(point)
        if point != "request" and (named := re.fullmatch(r"([\w*.-]+)|\w+\s*\(.*\)", target, re.DOTALL)):
            return cls(point or "before", Rule("tool", target) if named[1] else Rule.parse(target))
        raise UsageError(
            f'"{text}" is not a breakpoint. Write request, before, after or error; the last three can name a tool '
            "or a rule, as in after:edit_file or before:shell(git *)."
        )


@dataclass(frozen=True)
class Stop:
    """A run that is paused at a breakpoint.

    Attributes:
        point: `request`, `before` or `after` a call, or `error`: a call or a request that failed.
        checkpoint: Makes a checkpoint of the given name, to rewind to later.
        request: The request that is about to be sent.
        call: The call, if the stop is at one.
        result: The result that is about to be sent to the model.
        error: Why a request failed.
    """

    point: Point
    checkpoint: Callable[[str], object] = field(repr=False)
    request: Request | None = None
    call: ToolCall | None = None
    result: ToolResult | None = None
    error: str = ""

    @property
    def title(self) -> str:
        """Where the run is, in a few words."""
        if self.request:
            return f"Before a request: {len(self.request.messages)} messages, {len(self.request.tools)} tools"
        if not self.call:
            return "A request failed"
        return f"{self.call.name} failed" if self.point == "error" else f"{self.point.title()} {self.call.name}"

    @property
    def text(self) -> str:
        """The whole request in OpenAI's format, or the call's arguments and result, or the error."""
        if self.request:
            return as_text({"tools": list(self.request.tools), "messages": list(map(to_openai, self.request.messages))})
        if not self.call:
            return self.error
        outcome = f"\n\nResult:\n{self.result.text}" if self.result else f"\n\n{self.call.fault}".rstrip()
        return as_text(self.call.arguments) + outcome

    @property
    def choices(self) -> dict[str, str]:
        """The available actions, by key."""
        if self.result:
            own = {"r": "result"}
        elif self.call:
            own = {"k": "skip", "a": "arguments"}
        else:
            own = {"k": "skip"} if self.request else {"r": "retry"}
        return {"c": "continue", "s": "step", **own, "p": "checkpoint", "q": "interrupt"}


@dataclass(frozen=True)
class Resume:
    """How a run continues from a `Stop`.

    Attributes:
        move: `continue` to the next breakpoint, or `step` to the next request, call or result. `skip` leaves a call
            out, or at a request ends the turn. `retry` sends a failed request again. Neither changes stepping.
        arguments: Before a call, arguments in place of the model's. They are validated and pass the gate as usual.
        result: Text for the model in place of the call's result. With `skip`, it is used as the call's result.
    """

    move: Move = "continue"
    arguments: Json | None = None
    result: str | None = None


DebugCallback = Callable[[Stop], Awaitable[Resume | None]]


def as_text(value: Json) -> str:
    """Format JSON for a person to read or edit."""
    return json.dumps(value, indent=2, ensure_ascii=False)


def read_arguments(text: str) -> Json:
    """Parse arguments that the user typed, or raise `UsageError`."""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f'That is not JSON ({error}). Write an object, as in {{"path": "a.py"}}.') from None
    if not isinstance(arguments, dict):
        raise UsageError('The arguments must be a JSON object, as in {"path": "a.py"}.')
    return arguments
