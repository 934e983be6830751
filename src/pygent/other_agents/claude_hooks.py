"""Claude Code's protocol for hooks: the fields that a hook reads, and the JSON decisions that it prints."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pygent.config.settings import HookSettings, Mode
from pygent.messages import Json
from pygent.other_agents.claude_calls import ClaudeCall

EVENTS: dict[str, Any] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "user_message",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "Stop": "turn_end",
}
_MODES = {"plan": "plan", "ask": "default", "edits": "acceptEdits", "auto": "auto", "unrestricted": "bypassPermissions"}
_OUTPUT_KEYS = {"continue", "stopReason", "suppressOutput", "systemMessage", "decision", "hookSpecificOutput"}
_DECISIONS: dict[str, Literal["allow", "ask", "block"]] = {
    "allow": "allow",
    "approve": "allow",
    "ask": "ask",
    "defer": "ask",
    "deny": "block",
    "block": "block",
}


class ImportedHook(HookSettings):
    """A hook from Claude Code's settings.

    Unlike pygent's own, it runs before approval, and a guard that fails does not block the call.

    Attributes:
        claude_event: Its event, as Claude Code names it.
        conditions: Pygent's rules, one of which must match the call.
        in_background: Whether nothing waits for it.
        folder: The folder whose `.claude` it is from, or None for the user's own.
        scripts: The digest of each script that it names, as the user trusted it.
    """

    claude_event: str
    conditions: list[str]
    in_background: bool
    folder: Path | None
    scripts: dict[Path, str] = {}  # noqa: RUF012

    def accepts(self, payload: Json) -> bool:
        """Return whether its event and matcher fit the input that `hook_input` built."""
        subject = payload.get("tool_name") or payload.get("source")
        is_matched = subject is None or re.fullmatch(self.match or ".*", subject) is not None
        return payload["hook_event_name"] == self.claude_event and is_matched

    @property
    def output_is_context(self) -> bool:
        """Whether the model gets the plain text that it prints."""
        return self.event in ("session_start", "user_message")


@dataclass(frozen=True)
class HookReply:
    """What one hook said.

    Attributes:
        decision: What should happen to the call, the message or the end of the turn.
        reason: Why.
        context: Text for the model.
        notice: Text for the user.
        stop_reason: If it is set, the task ends.
        new_input: The call's input, in Claude Code's form, if the hook changed it.
        new_output: Text that replaces the call's result.
    """

    decision: Literal["allow", "ask", "block"] | None = None
    reason: str = ""
    context: str = ""
    notice: str = ""
    stop_reason: str = ""
    new_input: Json | None = None
    new_output: str | None = None


def matcher_pattern(matcher: str) -> str | None:
    """Return a regular expression for the whole name. A matcher is a list of names, or else is not anchored."""
    if matcher.strip() in ("", "*"):
        return None
    matcher = re.sub(r"\bTask\b", "Agent", matcher)
    if re.fullmatch(r"[\w ,|-]+", matcher):
        return "|".join(re.findall(r"[\w-]+", matcher))
    return re.compile(f".*(?:{matcher}).*").pattern


def hook_environment(folder: Path) -> dict[str, str]:
    """The environment variables that a hook expects."""
    return {"CLAUDE_PROJECT_DIR": str(folder)}


def without_project_variable(command: str) -> str:
    """Return a command line with its paths relative to the project."""
    return re.sub(r"""\$\{?CLAUDE_PROJECT_DIR(:-[^}]*)?\}?/|"\$\{?CLAUDE_PROJECT_DIR\}?"/""", "./", command)


def hook_input(event: Json, mode: Mode, call: ClaudeCall | None) -> Json:
    """Return pygent's event with Claude Code's fields beside its own."""
    # There is no transcript in Claude Code's format, so a hook that reads one finds it empty.
    fields: Json = {"cwd": event["root"], "permission_mode": _MODES[mode], "transcript_path": os.devnull}
    if call:
        fields |= {"tool_name": call.name, "tool_input": call.input, "tool_use_id": event["call_id"]}
    match event["event"]:
        case "session_start":
            fields |= {"hook_event_name": "SessionStart", "source": "resume" if event["resumed"] else "startup"}
        case "user_message":
            fields |= {"hook_event_name": "UserPromptSubmit", "prompt": event["text"]}
        case "before_tool":
            fields |= {"hook_event_name": "PreToolUse"}
        case "after_tool" if event["ok"]:
            response = {"success": True, "stdout": event["output"], "stderr": "", "interrupted": False}
            if call and "file_path" in call.input:
                response["filePath"] = call.input["file_path"]
            fields |= {"hook_event_name": "PostToolUse", "tool_response": response}
        case "after_tool":
            fields |= {"hook_event_name": "PostToolUseFailure", "error": event["output"]}
        case "turn_end":
            fields |= {
                "hook_event_name": "Stop" if event["status"] == "finished" else "StopFailure",
                "stop_hook_active": event["restarts"] > 0,
                "last_assistant_message": event["text"],
            }
    return event | fields


def parse_reply(output: str) -> HookReply | None:
    """Return what a hook printed, if that is a JSON decision. Lines of logging before it are skipped."""
    for start in list(re.finditer(r"(?m)^\s*?\{", output))[:20]:
        with suppress(ValueError, RecursionError):
            values = json.loads(output[start.start() :])
            if _OUTPUT_KEYS.intersection(values) or "permissionDecision" in values:
                return _reply(values)
    return None


def _reply(values: Json) -> HookReply:
    specific = values.get("hookSpecificOutput")
    values = values | (specific if isinstance(specific, dict) else {})
    words = [str(values.get(key)).lower() for key in ("permissionDecision", "decision")]
    decisions = [_DECISIONS[word] for word in words if word in _DECISIONS]
    new_input = values.get("updatedInput")
    new_output = values.get("updatedToolOutput", values.get("updatedMCPToolOutput"))
    stops = values.get("continue") is False
    return HookReply(
        decision="block" if "block" in decisions else next(iter(decisions), None),
        reason=str(values.get("permissionDecisionReason") or values.get("reason") or ""),
        context=str(values.get("additionalContext") or ""),
        notice=str(values.get("systemMessage") or ""),
        stop_reason=str(values.get("stopReason") or "it gave no reason") if stops else "",
        new_input=new_input if isinstance(new_input, dict) else None,
        new_output=new_output if isinstance(new_output, str | None) else json.dumps(new_output, ensure_ascii=False),
    )
