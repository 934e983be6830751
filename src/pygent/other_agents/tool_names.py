"""The names that other agents give to tools and their arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pygent.messages import Json


@dataclass(frozen=True)
class Alias:
    """Another agent's tool, in pygent's terms.

    Attributes:
        tool: Pygent's tool.
        renamed: Pygent's name for each argument that has another name.
        ignored: Arguments that change nothing about what runs.
        convert: Converts the values that differ in form, after renaming.
    """

    tool: str
    renamed: Mapping[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    convert: Callable[[Json], Json] = dict


def _timeout_in_seconds(arguments: Json) -> Json:
    timeout = arguments.get("timeout")
    return arguments | {"timeout": timeout / 1000} if isinstance(timeout, int | float) else arguments


def _multi_edit(arguments: Json) -> Json:
    edits = arguments.get("edits")
    if not isinstance(edits, list) or not all(isinstance(edit, dict) for edit in edits):
        return arguments
    return {"edits": [{"path": arguments.get("path"), **edit} for edit in edits]}


def _todo_list(arguments: Json) -> Json:
    steps = arguments.get("steps")
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        return arguments
    return {"steps": [{"step": step.get("content"), "status": step.get("status", "pending")} for step in steps]}


_PATH = {"file_path": "path"}
_GREP = {"-i": "ignore_case", "-C": "context", "-A": "context", "-B": "context", "output_mode": "files_only"}
_BACKGROUND_ID = {"bash_id": "id", "shell_id": "id", "task_id": "id"}
_SUB_AGENT = Alias("delegate", {"prompt": "task", "subagent_type": "agent"})

CLAUDE_CODE = {
    "Bash": Alias("shell", {"run_in_background": "background"}, convert=_timeout_in_seconds),
    "BashOutput": Alias("background_output", _BACKGROUND_ID),
    "KillShell": Alias("background_stop", _BACKGROUND_ID),
    "Read": Alias("read_file", _PATH),
    "Edit": Alias("edit_file", _PATH),
    "MultiEdit": Alias("edit_files", _PATH, convert=_multi_edit),
    "Write": Alias("create_file", _PATH, convert=lambda arguments: {**arguments, "overwrite": True}),
    "Glob": Alias("list_files"),
    "LS": Alias("list_files"),
    "Grep": Alias("search", _GREP, ignored=("-n", "head_limit")),
    "WebFetch": Alias("web_fetch", ignored=("prompt",)),
    "WebSearch": Alias("web_search"),
    "TodoWrite": Alias("update_plan", {"todos": "steps"}, convert=_todo_list),
    "Agent": _SUB_AGENT,
    "Task": _SUB_AGENT,
    "Skill": Alias("skill", {"skill": "name"}),
}
CODEX = {
    "exec_command": Alias("shell", {"cmd": "command"}, ignored=("yield_time_ms", "max_output_tokens", "justification")),
    "shell_command": Alias("shell", {"timeout_ms": "timeout"}, ignored=("justification",), convert=_timeout_in_seconds),
    "write_stdin": Alias(
        "background_input", {"session_id": "id", "chars": "text"}, ignored=("yield_time_ms", "max_output_tokens")
    ),
    "update_plan": Alias("update_plan", {"plan": "steps"}),
    "view_image": Alias("read_file"),
    "applypatch": Alias("apply_patch", {"patch": "input"}),
}
ALIASES = CLAUDE_CODE | CODEX

# Pygent has more tools than Claude Code. Where a file lists one of Claude Code's, it means these as well.
_SAME_JOB = {
    "Bash": ("git", "run_tests", "background_*"),
    "Edit": ("edit_files", "apply_patch", "lsp_rename"),
    "MultiEdit": ("edit_file",),
    "Write": ("delete_file", "move_file", "apply_patch"),
    "NotebookEdit": ("edit_file",),
    "NotebookRead": ("read_file",),
    "Grep": ("find_symbol", "find_references"),
    "LSP": ("lsp_definition", "lsp_references"),
    "AskUserQuestion": ("ask_user",),
    "KillBash": ("background_stop",),
    "TaskStop": ("background_stop",),
    "TaskOutput": ("background_output",),
}


def own_tool_names(name: str) -> tuple[str, ...]:
    """Return pygent's tools for a tool or MCP server as Claude Code names it. They may have `*` as a wildcard."""
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return (f"{server}__{tool or '*'}",)
    alias = CLAUDE_CODE.get(name)
    return (*([alias.tool] if alias else []), *_SAME_JOB.get(name, ()))
