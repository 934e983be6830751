"""Plugins: Python files, installed packages and objects given to `Agent`, which add tools, commands and hooks."""

import asyncio
import inspect
import os
import re
import secrets
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from pygent.config.folders import config_folder
from pygent.config.settings import Settings
from pygent.context.documents import own_folders
from pygent.core.parts import Feature, Parts, PromptCommand
from pygent.errors import PygentError, UsageError, explain
from pygent.events import Notice
from pygent.extensions.hooks import Hooks
from pygent.extensions.marks import Command, Hook
from pygent.messages import Json, ToolRisk
from pygent.tools.base import Tool, invoke
from pygent.tools.registry import tools_in

IMPORT_SECONDS = 30


class Plugins(Feature):
    """Loads the plugins, and keeps the state of those that have `state_dict` and `load_state_dict`."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._stateful: dict[str, Any] = {}
        self._waiting: Json = {}  # Loaded state whose owner has not arrived.

    async def start(self) -> None:
        """Import each plugin. One that fails is named and left out."""
        for name, place, load in _find(self.parts.settings):
            try:
                async with asyncio.timeout(IMPORT_SECONDS):
                    plugin = await invoke(load)
                self.adopt(plugin, f"plugin {name}", name)
                for key, holder in _holders_in(plugin).items():
                    self.adopt(holder, f"plugin {name}", f"{name}.{key}")
            except Exception as error:
                lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == place]
                cause = f"its import took over {IMPORT_SECONDS} s." if type(error) is TimeoutError else explain(error)
                where = f"{place}, line {lines[-1]}" if lines else place
                self.parts.emit(Notice(f"Skipped the plugin {where}: {cause}", "warning"))

    def adopt(self, holder: object, source: str, name: str | None = None) -> None:
        """Take in a tool, a function, a class, or a module or object that holds tools, commands and hooks.

        Raises:
            UsageError: A tool cannot be used. Nothing was taken in.
        """
        holder = _instance(holder) if inspect.isclass(holder) else holder
        members = [inspect.getattr_static(holder, key) for key in dir(holder)]
        marked = [member for member in members if isinstance(member, Command | Hook)]
        found = tools_in(holder)
        if not found and not marked and not isinstance(holder, ModuleType):
            if not callable(holder):
                raise UsageError(f"{holder!r:.80} is no tool. Give a function, or an object with @tool methods.")
            found = [Tool(holder, getattr(holder, "__name__", type(holder).__name__))]
        # A module may have one tool under two names, or import one of pygent's own.
        new = {id(tool): tool for tool in found if self.parts.tools.find(tool.name) is not tool}
        tools = [self._checked(tool, source) for tool in new.values()]
        if len({tool.name for tool in tools}) < len(tools):
            raise UsageError("Two of its tools have one name. Rename one with @tool(name=...).")

        for tool in tools:
            self.parts.tools.add(tool)
        for member in marked:
            unbound = inspect.isfunction(member.function) and not isinstance(holder, ModuleType)
            function = member.function.__get__(holder) if unbound else member.function
            if isinstance(member, Hook):
                self.parts.feature(Hooks).hooks.append(replace(member, function=function))
            else:
                summary = (inspect.getdoc(function) or "").partition("\n")[0]
                expand = partial(_expand, member.name, function)
                self.parts.commands[member.name] = PromptCommand(member.name, summary, expand)
        self._keep_state(name or type(holder).__name__, holder)
        for tool in tools:
            self._keep_state(tool.name, getattr(tool.function, "__self__", None))

    def state_dict(self) -> Json:
        """Each owner's state, by name."""
        return self._waiting | {name: owner.state_dict() for name, owner in self._stateful.items()}

    def load_state_dict(self, state: Json) -> None:
        """Give each owner its state: now, or when it is imported."""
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
        """This agent's copy of a tool, once it is sure that no request will fail over it."""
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


def _holders_in(plugin: object) -> dict[str, object]:
    """A module's objects that have marked methods, and its own such classes of which it made no object."""

    def has_marks(kind: type) -> bool:
        return any(isinstance(member, Tool | Command | Hook) for base in kind.__mro__ for member in vars(base).values())

    if not isinstance(plugin, ModuleType):
        return {}
    public = {key: member for key, member in vars(plugin).items() if not key.startswith("_")}
    objects = {key: member for key, member in public.items() if has_marks(type(member))}
    return objects | {
        key: kind
        for key, kind in public.items()
        if inspect.isclass(kind) and kind.__module__ == plugin.__name__ and has_marks(kind)
        if not kind.__subclasses__() and not any(isinstance(member, kind) for member in vars(plugin).values())
    }


async def _expand(name: str, function: Callable[[str], Any], text: str) -> str | None:
    try:
        prompt = await invoke(function, text)
    except (Exception, SystemExit) as error:
        raise PygentError(f"/{name} failed: {explain(error)}") from None
    return None if prompt is None else str(prompt)


def _find(settings: Settings) -> Iterator[tuple[str, str, Callable[[], object]]]:
    """Each plugin's name, where it is, and how to load it."""
    if _any_entry_points():
        from importlib.metadata import entry_points

        for point in entry_points(group="pygent"):
            yield point.name, f"{point.name} ({point.value})", point.load
    folders = own_folders(settings, "plugins") if settings.provenance.trusted else [config_folder() / "plugins"]
    files = {path.stem: path for folder in folders for path in sorted(folder.glob("[!_.]*.py"))}
    for name, path in files.items():
        yield name, str(path), partial(_import_file, path)


def _any_entry_points() -> bool:
    """A glance that spares most launches `importlib.metadata`, which takes many times as long to say no."""
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.endswith((".dist-info", ".egg-info")):
                    with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                        if b"[pygent]" in file.read():
                            return True
    return False


def _import_file(path: Path) -> ModuleType:
    """Run a file as a module of this agent's own. It is the source that was trusted, so no bytecode is used."""
    module = ModuleType(f"pygent_plugin_{secrets.token_hex(4)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module
