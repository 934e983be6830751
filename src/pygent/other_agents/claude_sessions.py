"""Reads Claude Code's saved sessions. Each is a tree of entries, with one entry for each block of a reply."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pygent.errors import UsageError
from pygent.messages import AssistantMessage, Json, ToolCall, ToolMessage, UserMessage, attachment_section
from pygent.other_agents.folders import claude_folder
from pygent.other_agents.transcripts import MALFORMED, SessionSource, Transcript, is_in_project, read_entries

_MAX_FOLDER_NAME = 200
_HEAD = 100  # The entries that are searched for the folder that a session was started in.
_REMINDER = re.compile(r"\A(?:\s*<(system-reminder|local-command-caveat)>.*?</\1>\s*)+", re.DOTALL)
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.DOTALL)
_NOT_TYPED = re.compile(r"<(local-command-|bash-std|task-notification>)|\[Request interrupted")


def _files(root: Path) -> dict[str, Path]:
    files = {}
    # Different paths can give the same folder name, so the entries decide. An emoji counts as two characters.
    name = "".join(c if c.isascii() and c.isalnum() else "-" * (1 + (ord(c) > 0xFFFF)) for c in str(root))
    for path in (claude_folder() / "projects").glob(f"{name[:_MAX_FOLDER_NAME]}*/*.jsonl"):
        with suppress(OSError, ValueError, UsageError):
            first = next((entry for entry in islice(read_entries(path), _HEAD) if "cwd" in entry), {})
            if is_in_project(first.get("cwd"), root) and not first.get("isSidechain"):
                files[path.stem] = path
    return files


class _Reader:
    """Reads the branch that ends in the newest message. Branches that the user rewound are left out."""

    def __init__(self, entries: Iterable[Json]) -> None:
        self.transcript = Transcript()
        self._tree: dict[str, Json] = {}
        # The parts of a reply, and the results of its parallel calls, are not all on the branch.
        self._replies: dict[str, list[object]] = {}
        self._results: dict[str, Json] = {}
        self._positions: dict[str, int] = {}
        self._preserved = ""
        self._titles: dict[str, str] = {}
        for entry in entries:
            try:
                self._index(entry)
            except MALFORMED:
                self.transcript.skipped += 1
        self.transcript.title = self._titles.get("custom-title") or self._titles.get("ai-title", "")
        for entry in self._branch():
            self._positions[entry["uuid"]] = len(self.transcript.messages)
            try:
                self._add(entry)
            except MALFORMED:
                self.transcript.skipped += 1

    def _index(self, entry: Json) -> None:
        kind = entry["type"]
        if title := entry.get("customTitle") or entry.get("aiTitle"):
            self._titles[kind] = str(title)
        if "uuid" not in entry or entry.get("isSidechain") or entry["uuid"] in self._tree:
            return
        self._tree[entry["uuid"]] = entry
        match entry:
            case {"type": "assistant", "message": {"content": content}}:
                blocks = content if isinstance(content, list) else [content]
                self._replies.setdefault(_reply_id(entry), []).extend(blocks)
            case {"type": "user", "message": {"content": list(blocks)}}:
                self._results |= {block["tool_use_id"]: block for block in blocks if _is_result(block)}

    def _branch(self) -> list[Json]:
        """Follow parents back from the newest message. If a parent is missing, use the preceding entry."""
        entries = list(self._tree.values())
        places = {uuid: place for place, uuid in enumerate(self._tree)}
        place = max((n for n, entry in enumerate(entries) if entry["type"] in ("user", "assistant")), default=-1)
        branch = []
        while place >= 0:
            branch.append(entry := entries[place])
            parent = entry.get("parentUuid", "missing") or entry.get("logicalParentUuid")
            place = min(places.get(str(parent), place), place - 1) if parent else -1
        return branch[::-1]

    def _add(self, entry: Json) -> None:
        transcript = self.transcript
        match entry:
            case {"isApiErrorMessage": True} | {"message": {"model": "<synthetic>"}}:
                pass
            case {"type": "assistant", "message": {"content": _}}:
                self._add_reply(self._replies.pop(_reply_id(entry), []))
            case {"isCompactSummary": True}:
                transcript.summary, _ = transcript.content(entry["message"]["content"])
                transcript.summarised = self._positions.get(self._preserved, len(transcript.messages))
            case {"type": "user", "message": {"content": content}}:
                self._add_user_message(content, is_typed=not entry.get("isMeta"))
            case {"subtype": "compact_boundary"}:
                self._preserved = str(entry.get("compactMetadata", {}).get("preservedSegment", {}).get("headUuid"))
            case {"attachment": {"type": "queued_command", "prompt": content} as queued}:
                self._add_user_message(content, is_typed=queued.get("origin", {}).get("kind", "human") == "human")
            case {"attachment": {"type": "file", "content": {"file": {"filePath": str(path), "content": str(text)}}}}:
                if transcript.messages and isinstance(last := transcript.messages[-1], UserMessage):
                    transcript.messages[-1] = replace(last, text=last.text + attachment_section(path, text))
            case {"type": "user" | "assistant"}:
                transcript.skipped += 1

    def _add_user_message(self, content: object, *, is_typed: bool) -> None:
        blocks = [block for block in content if not _is_result(block)] if isinstance(content, list) else content
        text, images = self.transcript.content(blocks)
        text = _REMINDER.sub("", text)
        if text.startswith("<command-"):
            text = " ".join(_COMMAND.findall(text)).strip()
        if text or images:
            self.transcript.messages.append(UserMessage(text, images, not is_typed or bool(_NOT_TYPED.match(text))))

    def _add_reply(self, blocks: list[object]) -> None:
        calls = []
        thoughts = []
        rest = []
        for block in blocks:
            match block:
                case {"type": "tool_use", "id": str(call_id), "name": str(name), "input": dict(arguments)}:
                    calls.append(ToolCall(call_id, name, arguments))
                case {"type": "thinking", "thinking": str(thought)}:
                    thoughts.append(thought)
                case {"type": "redacted_thinking"}:
                    pass
                case _:
                    rest.append(block)
        text, _ = self.transcript.content(rest)
        if text or calls:
            self.transcript.messages.append(AssistantMessage(text, tuple(calls), "\n\n".join(thoughts)))
        for call in calls:
            if result := self._results.get(call.id):
                text, images = self.transcript.content(result.get("content"))
                self.transcript.messages.append(
                    ToolMessage(call.id, call.name, text, not result.get("is_error"), images)
                )


def _reply_id(entry: Json) -> str:
    return str(entry["message"].get("id") or entry["uuid"])


def _is_result(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") == "tool_result"


CLAUDE_CODE = SessionSource("Claude Code", _files, read_entries, lambda entries: _Reader(entries).transcript)
