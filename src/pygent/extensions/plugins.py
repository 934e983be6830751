"""Plugins: Python files, installed packages and objects given to `Agent`, which add tools, commands and hooks."""

import asyncio
import inspect
import re
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from pygent.core.parts import AgentContext, Feature, PromptCommand
from pygent.errors import PygentError, UsageError, explain
from pygent.events import Notice
from pygent.extensions.decorators import Command, Hook
from pygent.extensions.hooks import Hooks
from pygent.extensions.plugin_sources import find_plugins, plugin_objects_in
from pygent.messages import Json, ToolRisk
from pygent.tools.base import Tool, invoke
from pygent.tools.registry import tools_in

IMPORT_SECONDS = 30


class Plugins(Feature):
    """Loads the plugins, and keeps the state of those that have `state_dict` and `load_state_dict`."""

    state_key = "Plugins"

    def __init__(self, parts: AgentContext, hooks: Hooks) -> None:
        super().__init__(parts)
        self._hooks = hooks
        self._stateful: dict[str, Any] = {}
        self._waiting: Json = {}  # Loaded state whose plugin is not imported yet.

    async def start(self) -> None:
        """Import each plugin. One that fails is reported and skipped."""
        for name, place, load in find_plugins(self.parts.settings):
            try:
                async with asyncio.timeout(IMPORT_SECONDS):
                    plugin = await invoke(load)
                self.register(plugin, f"plugin {name}", name)
                for key, plugin_object in plugin_objects_in(plugin).items():
                    self.register(plugin_object, f"plugin {name}", f"{name}.{key}")
            except Exception as error:
                lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == place]
                cause = f"its import took over {IMPORT_SECONDS} s." if type(error) is TimeoutError else explain(error)
                where = f"{place}, line {lines[-1]}" if lines else place
                self.parts.emit(Notice(f"Skipped the plugin {where}: {cause}", "warning"))

    def register(self, plugin_object: object, source: str, name: str | None = None) -> None:
        """Register a tool, a function, a class, or a module or object that holds tools, commands and hooks.

        Raises:
            UsageError: A tool cannot be used. Nothing was registered.
        """
        plugin_object = _instance(plugin_object) if inspect.isclass(plugin_object) else plugin_object
        members = [inspect.getattr_static(plugin_object, key) for key in dir(plugin_object)]
        marked = [member for member in members if isinstance(member, Command | Hook)]
        found = tools_in(plugin_object)
        if not found and not marked and not isinstance(plugin_object, ModuleType):
            if not callable(plugin_object):
                raise UsageError(
                    f"{plugin_object!r:.80} is not a tool. Give a function, or an object with @tool methods."
                )
            found = [Tool(plugin_object, getattr(plugin_object, "__name__", type(plugin_object).__name__))]
        # A module may have one tool under two names, or import one of pygent's own.
        new = {id(tool): tool for tool in found if self.parts.tools.find(tool.name) is not tool}
        tools = [self._checked(tool, source) for tool in new.values()]
        if len({tool.name for tool in tools}) < len(tools):
            raise UsageError("Two of its tools have the same name. Rename one with @tool(name=...).")

        for tool in tools:
            self.parts.tools.add(tool)
        for member in marked:
            unbound = inspect.isfunction(member.function) and not isinstance(plugin_object, ModuleType)
            function = member.function.__get__(plugin_object) if unbound else member.function
            if isinstance(member, Hook):
                self._hooks.hooks.append(replace(member, function=function))
            else:
                summary = (inspect.getdoc(function) or "").partition("\n")[0]
                expand = partial(_expand, member.name, function)
                self.parts.commands[member.name] = PromptCommand(member.name, summary, expand)
        self._keep_state(name or type(plugin_object).__name__, plugin_object)
        for tool in tools:
            self._keep_state(tool.name, getattr(tool.function, "__self__", None))

    def state_dict(self) -> Json:
        """Return each plugin's state, by name."""
        return self._waiting | {name: owner.state_dict() for name, owner in self._stateful.items()}

    def load_state_dict(self, state: Json) -> None:
        """Give each plugin its state, now or when it is imported."""
        self._waiting = dict(state)
        for name in self._stateful.keys() & state.keys():
            self._stateful[name].load_state_dict(self._waiting.pop(name))

    def _keep_state(self, name: str, owner: Any) -> None:
        known = any(owner is other for other in self._stateful.values())
        if not known and hasattr(owner, "state_dict") and hasattr(owner, "load_state_dict"):
            while name in self._stateful:
                name += "+"
            self._stateful[name] = owner
            if name in self._waiting:
                owner.load_state_dict(self._waiting.pop(name))

    def _checked(self, tool: Tool, source: str) -> Tool:
        """Return this agent's copy of a tool, after checking that it cannot make a request fail."""
        function: Any = _instance(tool.function) if inspect.isclass(tool.function) else tool.function
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
            raise UsageError(f'Models refuse the tool name "{tool.name}". Use up to 64 letters, digits, _ and -.')
        if self.parts.tools.find(tool.name):
            raise UsageError(f'Two tools are named "{tool.name}". Rename one with @tool(name=...).')
        try:
            function = function if inspect.isroutine(function) or isinstance(function, partial) else function.__call__
            tool = replace(tool, function=function, source=source, risk=ToolRisk(tool.risk.lower()))
            _ = tool.spec
        except Exception as error:
            cause = explain(error).partition("\n")[0]
            raise UsageError(f'The tool "{tool.name}" cannot be described: {cause} Check its type hints.') from None
        return tool


def _instance(kind: type) -> Any:
    try:
        return kind()
    except TypeError as error:
        raise UsageError(f"{kind.__name__} cannot be made without arguments ({error}). Give an instance.") from None


async def _expand(name: str, function: Callable[[str], Any], text: str) -> str | None:
    try:
        prompt = await invoke(function, text)
    except (Exception, SystemExit) as error:
        raise PygentError(f"/{name} failed: {explain(error)}") from None
    return None if prompt is None else str(prompt)
