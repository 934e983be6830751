"""Turns a session of Claude Code or Codex into one of pygent's. The original is only read."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.config.variables import map_strings
from pygent.context.compacted_history import CompactedHistory, CompactionState
from pygent.context.compaction import user_messages_to_keep
from pygent.errors import UsageError
from pygent.messages import AssistantMessage, Message, ToolMessage, UserMessage
from pygent.other_agents.claude_sessions import CLAUDE_CODE
from pygent.other_agents.codex_sessions import CODEX
from pygent.other_agents.transcripts import SessionSource
from pygent.runtime.wiring import TOOL_MODULES
from pygent.session.models import Session, Summary, opening_words
from pygent.tools.aliases import translate
from pygent.tools.registry import Registry, tools_in
from pygent.workspace.paths import MAX_OUTPUT
from pygent.workspace.spill import shorten

SOURCES = {"claude": CLAUDE_CODE, "codex": CODEX}
TITLE_ENTRIES = 100  # The entries that a listing reads from each session.
KEPT_TOKENS = 4000  # Of the user's own messages from before a summary.
NOTE = (
    "[The conversation so far took place in {}, and was imported. Use only the tools that you have now. Files may have "
    "changed since, so read one again before you edit it.]"
)


def list_sessions(source: SessionSource, root: Path) -> list[Summary]:
    """The sessions that another agent has for a project, newest first."""
    summaries = []
    for session_id, path in source.files(root).items():
        with suppress(OSError, UsageError):
            start = source.read(islice(source.entries(path), TITLE_ENTRIES))
            if title := start.title or next(filter(None, map(opening_words, start.messages)), ""):
                summaries.append(Summary(session_id, path.stat().st_mtime, " ".join(title.split())))
    return sorted(summaries, key=lambda summary: summary.updated, reverse=True)


def import_session(source: SessionSource, name: str, settings: Settings) -> Session:
    """Read the session that has this id, this start of an id, or this path. Secrets in it are redacted.

    Raises:
        UsageError: There is no such session, or it holds no conversation.
    """
    path = _find(source, name, settings.root)
    transcript = source.read(source.entries(path))
    if not any(message.role == "user" for message in transcript.messages):
        raise UsageError(f"{path} holds no conversation in the format of {source.name}. Check the file, and --from.")

    def clean(text: str) -> str:
        return redact(text.encode(errors="backslashreplace").decode(), settings)

    tools = Registry()
    for tool in (tool for module in TOOL_MODULES for tool in tools_in(module)):
        tools.add(tool)
    session = Session()
    names: dict[str, str] = {}
    summarised = 0
    for count, message in enumerate(transcript.messages, 1):
        session.add(_adapt(message, names, tools, clean, settings.root))
        if count == transcript.summarised:  # A call that has no result is given one, which moves the positions.
            summarised = len(session.messages)
    if summarised and transcript.summary:
        kept = tuple(user_messages_to_keep(session.messages[:summarised], KEPT_TOKENS))
        CompactedHistory(session).store(CompactionState(0, summarised, clean(transcript.summary), kept=kept))
    session.add(UserMessage(NOTE.format(source.name), automatic=True))
    session.title = clean(transcript.title)
    if count := transcript.skipped:
        session.notices.append(f"Left out {count} {'entry' if count == 1 else 'entries'} that pygent cannot read.")
    return session


def _find(source: SessionSource, name: str, root: Path) -> Path:
    if Path(name).is_file():
        return Path(name)
    found = {key: path for key, path in source.files(root).items() if key.startswith(name)}
    if len(found) > 1 and name not in found:
        raise UsageError(f'{len(found)} sessions of {source.name} start with "{name}". Give more of the id.')
    if not found:
        raise UsageError(f'{source.name} has no session "{name}" in this project. Leave out the ID to list them.')
    return found.get(name) or found.popitem()[1]


def _adapt(
    message: Message, names: dict[str, str], tools: Registry, clean: Callable[[str], str], root: Path
) -> Message:
    """Return a message as pygent would have stored it. `names` collects the tool of each call."""
    match message:
        case AssistantMessage():
            calls = []
            for call in (translate(call, tools) for call in message.tool_calls):
                names[call.id] = re.sub(r"[^A-Za-z0-9_-]", "_", call.name.removeprefix("mcp__"))[:64] or "unnamed"
                calls.append(replace(call, name=names[call.id], arguments=map_strings(clean, call.arguments)))
            return replace(
                message, text=clean(message.text), tool_calls=tuple(calls), reasoning=clean(message.reasoning)
            )
        case ToolMessage():
            text = clean(message.text)
            short = shorten(text, MAX_OUTPUT, root) if len(text) > MAX_OUTPUT else text
            return replace(message, name=names.get(message.call_id, message.name), text=short)
    return replace(message, text=clean(message.text))
