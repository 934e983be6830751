"""Decides whether a hook runs for an event, and builds its input: pygent's fields, and Claude Code's beside them."""

import os
import re

from pygent.core.action import Action
from pygent.core.permissions.gate import Gate
from pygent.extensions.decorators import Hook
from pygent.extensions.hook_commands import CommandHook
from pygent.messages import Json
from pygent.other_agents.claude_calls import ClaudeCall, Write, claude_calls, claude_names
from pygent.other_agents.claude_hooks import ImportedHook, hook_input


def imported_settings(hook: Hook) -> ImportedHook | None:
    """Return the hook's entry, if it is from another agent's settings."""
    return hook.imported if isinstance(hook, CommandHook) else None


def may_run_for(hook: Hook, tool: str) -> bool:
    """Return whether a hook could run for some call of a tool."""
    return any(_matches(hook, name) for name in (tool, *claude_names(tool)))


def inputs_for(hook: Hook, event: Json, action: Action | None, gate: Gate) -> list[Json]:
    """Return one input for each time that the hook should run.

    A hook that names Claude Code's tools runs for each call that Claude Code would make: for each file of a patch, say.
    """
    imported = imported_settings(hook)
    if not action:
        inputs = [hook_input(event, gate.mode, None)]
        return list(filter(imported.accepts, inputs)) if imported else inputs
    name = action.call.name
    event = event | {"tool": name, "arguments": action.call.arguments, "paths": action.targets("write")}
    inputs = [hook_input(event | {"call_id": action.call.id}, gate.mode, call) for call in describe_call(action)]
    if not imported and _matches(hook, name):
        return inputs[:1]
    if event["event"] == "after_tool" and event["ok"]:  # A formatter must not be given a file that was deleted.
        inputs = [
            each for each in inputs if each["tool_name"] != "Edit" or os.path.exists(each["tool_input"]["file_path"])
        ]
    if not imported:
        return [each for each in inputs if _matches(hook, each["tool_name"])]
    if imported.conditions and not any(gate.matches(rule, name, action.assessment) for rule in imported.conditions):
        return []
    return list(filter(imported.accepts, inputs))


def describe_call(action: Action) -> list[ClaudeCall]:
    """Return the calls that Claude Code would make to do the same."""
    writes = {path: Write(path) for path in action.targets("write")}
    for change in action.proposal.changes if action.proposal else ():
        before = None if change.before is None else change.before.decode(change.encoding, "replace")
        after = None if change.deletes else change.after.decode(change.encoding, "replace")
        writes[str(change.path)] = Write(str(change.path), before, after)
    root = action.context.workspace.root
    return claude_calls(action.call.name, action.call.arguments, root, action.targets("shell"), list(writes.values()))


def _matches(hook: Hook, tool: str) -> bool:
    return re.fullmatch(hook.match or ".*", tool) is not None
