"""Accepts calls that use other agents' names for tools and arguments, as models that were trained on those make."""

import os
import re
import shlex
from dataclasses import replace
from typing import Any

from pygent.messages import Json, ToolCall
from pygent.other_agents.tool_names import ALIASES
from pygent.tools.registry import Registry

_ALWAYS_IGNORED = ("description", "explanation")
_PATCH_COMMAND = re.compile(
    r"""\s*(?:cd\s+(?P<folder>[\w./-]+)\s*&&\s*)?"""
    r"""apply_?patch\s*<<\s*(?P<quote>['"]?)(?P<marker>\w+)(?P=quote)[ \t]*\n"""
    r"(?P<patch>.*\n)(?P=marker)\s*",
    re.DOTALL,
)
_PATCH_PATH = re.compile(r"^(\*\*\* (?:(?:Add|Delete|Update) File|Move to): )(.+)$", re.MULTILINE)


def translate(call: ToolCall, tools: Registry) -> ToolCall:
    """Return the call with pygent's names for its tool and arguments.

    An argument that is not in the table is left as it is, so that validation rejects it.
    """
    alias = None if tools.find(call.name) else ALIASES.get(call.name)
    tool = tools.find(alias.tool if alias else call.name)
    if tool is None or tool.source != "built-in":
        return call
    own = tool.spec["function"]["parameters"]["properties"]
    arguments: Json = {}
    for name, value in call.arguments.items():
        if name in own:
            arguments[name] = value
        elif (renamed := _own_name(tool.name, name)) and renamed not in call.arguments:
            arguments[renamed] = _own_value(name, value, arguments.get(renamed), is_converted=alias is not None)
        elif not _is_ignored(tool.name, name):
            arguments[name] = value
    call = replace(call, name=tool.name, arguments=alias.convert(arguments) if alias else arguments)
    return _from_shell(call) if call.name == "shell" and tools.find("apply_patch") else call


def _own_name(tool: str, argument: str) -> str | None:
    names = (alias.renamed.get(argument) for alias in ALIASES.values() if alias.tool == tool)
    return next(filter(None, names), None)


def _own_value(argument: str, value: Any, earlier: Any, *, is_converted: bool) -> Any:
    if argument == "output_mode":
        return value == "files_with_matches"
    if argument == "timeout_ms" and not is_converted and isinstance(value, int | float):
        return value / 1000
    if isinstance(value, int) and isinstance(earlier, int):  # Both -A and -B become `context`.
        return max(value, earlier)
    return value


def _is_ignored(tool: str, argument: str) -> bool:
    ignored = (alias.ignored for alias in ALIASES.values() if alias.tool == tool)
    return argument in _ALWAYS_IGNORED or any(argument in names for names in ignored)


def _from_shell(call: ToolCall) -> ToolCall:
    """Convert two forms that OpenAI's models use: a command as a list of words, and a patch as a command."""
    command = call.arguments.get("command")
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        if len(command) == 2 and command[0] in ("apply_patch", "applypatch"):
            return replace(call, name="apply_patch", arguments={"input": command[1]})
        is_script = len(command) == 3 and command[0] in ("bash", "sh") and command[1] in ("-c", "-lc")
        command = command[2] if is_script else shlex.join(command)
        call = replace(call, arguments=call.arguments | {"command": command})
    if not (isinstance(command, str) and (found := _PATCH_COMMAND.fullmatch(command))):
        return call
    folder = os.path.join(str(call.arguments.get("workdir") or ""), found["folder"] or "")
    patch = _PATCH_PATH.sub(lambda line: line[1] + os.path.join(folder, line[2]), found["patch"])
    return replace(call, name="apply_patch", arguments={"input": patch})
