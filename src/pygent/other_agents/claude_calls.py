"""Describes a call of pygent's as the calls that Claude Code would make, so that its hooks recognise them.

Pygent has more tools. A guard on `Bash` must also see the `git` tool, and one on `Edit` each file of a patch.
"""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pygent.messages import Json
from pygent.other_agents.tool_names import CLAUDE_CODE, own_tool_names

# For each of pygent's tools, Claude Code's tool that takes the same arguments. The first in the table wins.
_EQUIVALENTS = {alias.tool: name for name, alias in reversed(CLAUDE_CODE.items()) if name != "MultiEdit"}


@dataclass(frozen=True)
class ClaudeCall:
    """A tool's name and input. If `is_exact`, it is the whole call, so a hook may change the input."""

    name: str
    input: Json
    is_exact: bool = False


@dataclass(frozen=True)
class Write:
    """One file that a call writes. The texts are None where there is no file, and empty where they are unknown."""

    path: str
    before: str | None = ""
    after: str | None = ""


def claude_calls(
    tool: str, arguments: Json, root: Path, commands: Sequence[str], writes: Sequence[Write]
) -> list[ClaudeCall]:
    """Return one or more calls that together describe a call, given the commands that it runs and what it writes."""
    if name := _EQUIVALENTS.get(tool):
        return [ClaudeCall(name, _claude_input(name, arguments, root), is_exact=True)]
    if "__" in tool:
        return [ClaudeCall(f"mcp__{tool}", arguments, is_exact=True)]
    commands = list(commands)
    paths = [write.path for write in writes]
    if tool == "move_file":
        commands.append(shlex.join(["mv", *paths]))
    elif deleted := [write.path for write in writes if write.after is None or tool == "delete_file"]:
        commands.append(shlex.join(["rm", *deleted]))
    calls = [*(ClaudeCall("Bash", {"command": command}) for command in commands), *_edits(writes)]
    return calls or [ClaudeCall(tool, arguments, is_exact=True)]


def claude_names(tool: str) -> list[str]:
    """Return the names that `claude_calls` may give to a tool's calls."""
    if name := _EQUIVALENTS.get(tool):
        return [name]
    if "__" in tool:
        return [f"mcp__{tool}"]
    has_a_similar_job = any(tool in own_tool_names(name) for name in ("Bash", "Edit", "Write"))
    return ["Bash", "Edit", "Write"] if has_a_similar_job else [tool]


def _claude_input(name: str, arguments: Json, root: Path) -> Json:
    renamed = {own: theirs for theirs, own in reversed(list(CLAUDE_CODE[name].renamed.items()))}
    values = {renamed.get(key, key): value for key, value in arguments.items()}
    if "file_path" in values:
        values["file_path"] = os.path.realpath(root / os.path.expanduser(values["file_path"]))
    if name == "Bash" and isinstance(values.get("timeout"), int | float):
        values["timeout"] = round(values["timeout"] * 1000)
    if name == "Grep" and "output_mode" in values:
        values["output_mode"] = "files_with_matches" if values["output_mode"] else "content"
    if name == "TodoWrite" and isinstance(steps := values.get("todos"), list):
        values["todos"] = [{"content": step.get("step"), **step} for step in steps if isinstance(step, dict)]
    return values


def _edits(writes: Sequence[Write]) -> Iterator[ClaudeCall]:
    for write in writes:
        if write.before is None:
            yield ClaudeCall("Write", {"file_path": write.path, "content": write.after})
            continue
        old = write.before.splitlines(keepends=True)
        new = (write.after or "").splitlines(keepends=True)
        start = _same_at_start(old, new)
        end = _same_at_start(old[start:][::-1], new[start:][::-1])
        old_string, new_string = ("".join(lines[start : len(lines) - end]) for lines in (old, new))
        yield ClaudeCall("Edit", {"file_path": write.path, "old_string": old_string, "new_string": new_string})


def _same_at_start(first: list[str], second: list[str]) -> int:
    differing = (position for position, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))
