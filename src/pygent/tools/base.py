"""The `@tool` decorator, and the `Tool` that it makes from a function."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from types import MethodType
from typing import Any, Self, overload

from pygent.messages import Json, ToolRisk
from pygent.tools.context import ToolContext
from pygent.tools.effects import Assessment, Effect
from pygent.tools.schema import Signature
from pygent.workspace.changes import Proposal

Function = Callable[..., Any]
Assessor = Callable[[Json, ToolContext], Awaitable[Assessment]]


@dataclass
class Tool:
    """A function that the model can call. The `tool` decorator creates one, and documents the attributes."""

    function: Function
    name: str
    description: str | None = None
    risk: ToolRisk = ToolRisk.HIGH
    assessor: Assessor | None = None
    reads_only: Callable[[Json], bool] | None = None
    deferred: bool = False
    source: str = "built-in"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function directly, as its unit tests would."""
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """Bind to an object, so that `@tool` works on methods."""
        return self if instance is None else replace(self, function=MethodType(self.function, instance))

    @cached_property
    def signature(self) -> Signature:
        """The arguments' schema and validator, built on first use to keep start-up short."""
        return Signature(self.function)

    @property
    def spec(self) -> Json:
        """The tool's description for a request, in OpenAI's format."""
        description = self.description or self.signature.summary
        function = {"name": self.name, "description": description, "parameters": self.signature.schema}
        return {"type": "function", "function": function}

    @property
    def proposes(self) -> bool:
        """Whether the function only returns a `Proposal`, and so can run before approval to show the diff."""
        return self.signature.returns is Proposal

    def validate(self, arguments: Json) -> Json:
        """Validate the model's arguments and convert their types, or raise `ToolError`."""
        return self.signature.validate(arguments)

    def only_reads(self, arguments: Json) -> bool:
        """Return whether a call with these unvalidated arguments may run concurrently with others."""
        return self.reads_only(arguments) if self.reads_only else self.risk is ToolRisk.LOW

    async def assess(self, arguments: Json, context: ToolContext) -> Assessment:
        """Return the risk and effects of a call with these validated arguments."""
        if self.assessor:
            return await self.assessor(arguments, context)
        effects = (
            Effect(mark.kind, str(context.workspace.resolve(path, follow=mark.follow)), destroys=mark.destroys)
            for mark, path in self.signature.touched(arguments)
        )
        return Assessment(self.risk, tuple(effects))

    async def run(self, arguments: Json, context: ToolContext) -> Any:
        """Call the function with validated arguments. Only dispatch may do so, since this checks no permission."""
        positional, named = self.signature.bind(arguments, context)
        return await invoke(self.function, *positional, **named)


async def invoke(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a sync or async function without blocking the event loop.

    A sync function gets a daemon thread: it cannot be interrupted, and in the default pool it would keep pygent from
    exiting.
    """
    if inspect.iscoroutinefunction(function):
        try:
            return await function(*args, **kwargs)
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError("something that it waited for was cancelled") from None  # The user did not interrupt.
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
        except BaseException as error:
            future.set_exception(RuntimeError(f"it tried to end the process with {error!r}"))

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    value = await asyncio.wrap_future(future)
    return await value if inspect.isawaitable(value) else value


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    risk: ToolRisk = ToolRisk.HIGH,
    assessor: Assessor | None = None,
    reads_only: Callable[[Json], bool] | None = None,
    deferred: bool = False,
) -> Callable[[Function], Tool]: ...
def tool(function: Function | None = None, /, *, name: str | None = None, **options: Any) -> Any:
    """Make a tool of a function, a method or a class with `__call__`. Its type hints and docstring become the schema.

    Args:
        function: The function, when the decorator is used without parentheses.
        name: What the model calls it; by default the function's name.
        **options: `description` replaces the docstring's. `risk` is HIGH unless you say otherwise. `assessor` and
            `reads_only` serve pygent's own tools, where risk and effects depend on the arguments. A
            `deferred` tool costs only its name until `find_tools` loads it.
    """

    def decorate(function: Function) -> Tool:
        return Tool(function, name or function.__name__, **options)

    return decorate(function) if function else decorate
