"""Reads Codex's saved sessions, which it calls rollouts. Each is a list of items of the Responses API, among events."""

import glob
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from pygent.errors import UsageError
from pygent.messages import AssistantMessage, Json, ToolCall, ToolMessage, UserMessage
from pygent.other_agents.folders import codex_folder
from pygent.other_agents.transcripts import MALFORMED, SessionSource, Transcript, is_in_project, read_entries

# Codex sends its own context in the user's role. Pygent sends its own.
_CONTEXT = re.compile(
    r"# AGENTS\.md instructions|<(environment_context|user_instructions|recommended_plugins)>|</?image\b"
)
_NOT_TYPED = re.compile(r"<(turn_aborted|user_shell_command|subagent_notification|skill)>")
_FAILED = re.compile(r"(?m)^(?:Process exited with code|Exit code:) (?!0$)")
_WITHOUT_TEXT = ("web_search_call", "tool_search_call", "tool_search_output", "ghost_snapshot", "compaction")


def _files(root: Path) -> dict[str, Path]:
    files = {}
    for path in sorted((codex_folder() / "sessions").rglob("rollout-*.jsonl")):
        with suppress(OSError, UsageError, StopIteration, *MALFORMED):
            header = next(read_entries(path))["payload"]
            is_sub_agent = isinstance(header.get("source"), dict) and "subagent" in header["source"]
            if is_in_project(header.get("cwd"), root) and not is_sub_agent:
                files[str(header["id"])] = path
    return files


def _entries(path: Path, visited: tuple[Path, ...] = ()) -> Iterator[Json]:
    """A fork's file does not repeat what it shares with its origin, and names that file instead."""
    for entry in read_entries(path):
        match entry:
            case {"payload": {"history_base": {"thread_id": str(origin), "end_ordinal_exclusive": int(end)}}}:
                found = codex_folder().glob(f"*sessions/**/rollout-*{glob.escape(Path(origin).name)}.jsonl")
                if base := next((file for file in found if file not in (path, *visited)), None):
                    yield from takewhile(partial(_is_before, end), _entries(base, (*visited, path)))
                else:
                    yield {}
        yield entry


def _is_before(end: int, entry: Json) -> bool:
    return not isinstance(entry.get("ordinal"), int) or entry["ordinal"] < end


class _Reader:
    """Joins the items of each reply into one message."""

    def __init__(self, entries: Iterable[Json]) -> None:
        self.transcript = Transcript()
        self._names: dict[str, str] = {}
        self._thoughts: list[str] = []
        for entry in entries:
            try:
                self._add(entry)
            except MALFORMED:
                self.transcript.skipped += 1

    def _add(self, entry: Json) -> None:
        transcript = self.transcript
        match entry["type"], entry.get("payload"):
            case "response_item", item if not (entry.get("metadata") or {}).get("compaction_output"):
                self._add_item(item)
            case "compacted", {"message": str(summary)} if summary:  # OpenAI's own summaries are encrypted.
                transcript.summary = summary
                transcript.summarised = len(transcript.messages)
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0:
                starts = [n for n, each in enumerate(transcript.messages) if each.role == "user" and not each.automatic]
                del transcript.messages[min(starts[-turns:], default=len(transcript.messages)) :]
                if transcript.summarised > len(transcript.messages):
                    transcript.summary = ""
                    transcript.summarised = 0

    def _add_item(self, item: Any) -> None:
        transcript = self.transcript
        match item:
            case {"role": "user", "content": list(blocks)}:
                text, images = transcript.content([block for block in blocks if not _is_context(block)])
                if text or images:
                    transcript.messages.append(UserMessage(text, images, bool(_NOT_TYPED.match(text))))
            case {"role": "assistant", "content": content}:
                self._add_to_reply(transcript.content(content)[0])
            case {"type": "reasoning"}:
                self._thoughts.append(transcript.content(item.get("summary"))[0])
            case {"type": "function_call", "call_id": str(call_id), "name": str(name), "arguments": str(arguments)}:
                self._add_to_reply("", ToolCall(call_id, name, _parse(arguments)))
            case {"type": "custom_tool_call", "call_id": str(call_id), "name": str(name), "input": str(text)}:
                self._add_to_reply("", ToolCall(call_id, name, {"input": text}))
            case {"type": "local_shell_call", "call_id": str(call_id), "action": {"command": command}}:
                self._add_to_reply("", ToolCall(call_id, "shell", {"command": command}))
            case {"type": "function_call_output" | "custom_tool_call_output", "call_id": str(call_id)}:
                text, images = transcript.content(item["output"])
                failed = _FAILED.search(text.partition("Output:")[0])
                transcript.messages.append(ToolMessage(call_id, self._names[call_id], text, not failed, images))
            case {"role": "developer" | "system"}:
                pass
            case {"type": kind} if kind in _WITHOUT_TEXT:
                pass
            case _:
                transcript.skipped += 1

    def _add_to_reply(self, text: str, *calls: ToolCall) -> None:
        messages = self.transcript.messages
        if not (text or calls):
            return
        self._names |= {call.id: call.name for call in calls}
        reply = messages[-1] if len(messages) > self.transcript.summarised else None
        if isinstance(reply, AssistantMessage):
            messages.pop()
        else:
            reply = AssistantMessage()
        text = "\n\n".join(filter(None, [reply.text, text]))
        reasoning = "\n\n".join(filter(None, [reply.reasoning, *self._thoughts]))
        self._thoughts.clear()
        messages.append(replace(reply, text=text, tool_calls=reply.tool_calls + calls, reasoning=reasoning))


def _is_context(block: object) -> bool:
    return isinstance(block, dict) and bool(_CONTEXT.match(str(block.get("text"))))


def _parse(arguments: str) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(arguments), dict):
            return values
    return {"input": arguments}


CODEX = SessionSource("Codex", _files, _entries, lambda entries: _Reader(entries).transcript)
