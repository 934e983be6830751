"""Says in words what a call does, and how it turned out."""

import re
from typing import NamedTuple

from pygent.events import ToolCalled
from pygent.tui.drawing.canvas import count
from pygent.workspace.checks.report import read_log

COMMAND_TOOLS = ("shell", "run_tests", "git", "background_output", "background_input")
NOT_STARTED = ("waiting", "refused", "not run")
# A last line in square brackets is pygent's note to the model, not the command's output.
_NOTES = re.compile(r"(?:^|\n)\[[A-Z][^\n]*\.\]\s*\Z")
_ENDINGS = re.compile(
    r"^\[(Interrupted|Timed out after [\d.]+ s|Exit status \d+)|^`.*` (timed out after \d+ s)", re.MULTILINE
)


class Verb(NamedTuple):
    """One verb in the forms for a call that did not run, is running and has run, and the argument that follows it."""

    plain: str
    running: str
    past: str
    argument: str = ""


_EDIT = Verb("Edit", "Editing", "Edited", "path")
_RUN = Verb("Run", "Running", "Ran", "command")
_VERBS = {
    "read_file": Verb("Read", "Reading", "Read", "path"),
    "list_files": Verb("List", "Listing", "Listed", "path"),
    "search": Verb("Search for", "Searching for", "Searched for", "pattern"),
    "web_search": Verb("Search the web for", "Searching the web for", "Searched the web for", "query"),
    "web_fetch": Verb("Fetch", "Fetching", "Fetched", "url"),
    "create_file": Verb("Write", "Writing", "Wrote", "path"),
    "delete_file": Verb("Delete", "Deleting", "Deleted", "path"),
    "move_file": Verb("Move", "Moving", "Moved"),
    "outline": Verb("Outline", "Outlining", "Outlined", "path"),
    "repo_map": Verb("Map", "Mapping", "Mapped", "path"),
    "lsp_rename": Verb("Rename", "Renaming", "Renamed", "symbol"),
    "background_output": Verb("Check", "Checking", "Checked"),
    "background_input": Verb("Type into", "Typing into", "Typed into"),
    "background_stop": Verb("Stop", "Stopping", "Stopped"),
    "update_plan": Verb("Update", "Updating", "Updated"),
    "find_tools": Verb("Load tools for", "Loading tools for", "Loaded tools for", "query"),
    "delegate": Verb("Delegate", "Delegating", "Delegated", "task"),
    "ask_user": Verb("Ask", "Asking", "Asked"),
    "remember": Verb("Remember", "Remembering", "Remembered"),
    "recall": Verb("Recall", "Recalling", "Recalled", "query"),
    **dict.fromkeys(("edit_file", "edit_files", "apply_patch"), _EDIT),
    **dict.fromkeys(("shell", "run_tests", "git", "!", "!!"), _RUN),
    **dict.fromkeys(("find_symbol", "lsp_definition"), Verb("Look up", "Looking up", "Looked up", "symbol")),
    **dict.fromkeys(
        ("find_references", "lsp_references"), Verb("Find uses of", "Finding uses of", "Found uses of", "symbol")
    ),
}
_START = Verb("Start", "Starting", "Started", "command")
_CALL = Verb("Call", "Calling", "Called")


def verb_of(call: ToolCalled, state: str) -> str:
    """The first words of a call's line."""
    verb = _verb(call)
    if state == "failed" and verb is not _RUN:
        return f"Could not {verb.plain.lower()}"
    return verb.running if state == "running" else verb.plain if state in NOT_STARTED else verb.past


def subject_of(call: ToolCalled, output: str = "") -> str:
    """What a call acts on. The model chose the arguments, so they may have any shape."""
    verb = _verb(call)
    if verb is _CALL:
        return f"{call.name} {call.subject}".strip()
    match call.name, call.arguments:
        case "git", _:
            return f"git {call.subject.removeprefix('git ')}"
        case "run_tests", _:
            line = re.match(r"`(.+)` ", output)
            return line[1] if line else call.subject or "the tests"
        case "ask_user", {"question": question}:
            return f'"{question}"'
        case "update_plan", _:
            return "the plan"
        case "move_file", {"source": source, "destination": destination}:
            return f"{source} to {destination}"
        case "edit_files", {"edits": list(edits)}:
            return ", ".join(dict.fromkeys(str(edit.get("path")) for edit in edits if isinstance(edit, dict)))
        case "apply_patch", {"input": str(patch)}:
            return ", ".join(re.findall(r"^\*\*\* \w+ File: (.+)", patch, re.MULTILINE)) or "files"
        case "list_files" | "repo_map", arguments:
            parts = [arguments.get("path"), arguments.get("pattern")]
            return "/".join(str(part).rstrip("/") for part in parts if part not in (None, ".")) or "the project"
        case name, {"id": number} if name.startswith("background_"):
            return f"background command {number}"
    value = call.arguments.get(verb.argument)
    return value if isinstance(value, str) else call.subject


def outcome_of(call: ToolCalled, output: str, *, ok: bool) -> str:
    """A few words about a finished call's result, or an empty string."""
    lines = [line for line in output.split("\n") if line]
    if call.name in COMMAND_TOOLS or _verb(call) is _RUN:
        return _command_outcome(call, output, lines, ok=ok)
    if not ok:
        return ""
    match call.name, call.arguments:
        case "search", {"files_only": True}:
            return _found(lines, r"(?!\[|No (matches|files))", "file")
        case "search", _:
            return _found(lines, r".+?:\d+:", "match", "matches")
        case "list_files", _:
            return _found(lines, r"(?!\[[\d,]+ more|No files\.)", "file")
        case "update_plan", {"steps": list(steps)}:
            done = sum(isinstance(step, dict) and step.get("status") == "done" for step in steps)
            return f"{done} of {len(steps)} done"
        case "read_file", {"offset": int(first)} if first > 1:
            return f"from line {first:,}"
    return ""


def without_notes(output: str) -> str:
    """A command's result without pygent's notes at its end."""
    while (shorter := _NOTES.sub("", output)) != output:
        output = shorter
    return output


def _verb(call: ToolCalled) -> Verb:
    if call.name == "shell" and True in (call.arguments.get("background"), call.arguments.get("tty")):
        return _START
    return _VERBS.get(call.name, _CALL)


def _command_outcome(call: ToolCalled, output: str, lines: list[str], *, ok: bool) -> str:
    if call.name == "run_tests":  # Its result is a report, with the counts on the second line.
        counts = next((line for line in lines[1:2] if re.match(r"(packages: )?\d+ [a-z]", line)), "")
    else:
        counts, _ = read_log(output)
    endings = [(first or second).lower() for first, second in _ENDINGS.findall(output)]
    if ok or (re.search(r"(?i)[1-9]\d* (failed|error)|ran: failed", counts) and endings[-1:] != ["interrupted"]):
        return counts
    return " · ".join(filter(None, [counts, endings[-1] if endings else "failed"]))


def _found(lines: list[str], pattern: str, noun: str, plural: str = "") -> str:
    number = sum(bool(re.match(pattern, line)) for line in lines)
    has_more = any(re.match(r"\[(There are more|[\d,]+ more|[\d,]+ characters left out)", line) for line in lines)
    words = count(number, noun, plural)
    return f"over {words}" if has_more else words if number else f"no {plural or noun + 's'}"
