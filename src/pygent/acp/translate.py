"""Between the protocol's shapes and pygent's own."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from acp import schema

from pygent import events
from pygent.core.parts import PromptCommand
from pygent.errors import UsageError
from pygent.messages import Image, Json, UserMessage, fenced, printable
from pygent.workspace.changes import FileChange

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.CurrentModeUpdate
    | schema.AvailableCommandsUpdate
)
Content = schema.ContentToolCallContent | schema.FileEditToolCallContent | schema.TerminalToolCallContent

_KINDS: dict[str, schema.ToolKind] = {
    "read_file": "read",
    "list_files": "search",
    "search": "search",
    "find_symbol": "search",
    "edit_file": "edit",
    "create_file": "edit",
    "delete_file": "delete",
    "move_file": "move",
    "shell": "execute",
    "git": "execute",
    "run_tests": "execute",
    "web_fetch": "fetch",
    "update_plan": "think",
}
_PROGRESS: dict[str, Literal["in_progress", "completed"]] = {"in_progress": "in_progress", "done": "completed"}


def user_message(blocks: Iterable[object]) -> UserMessage:
    """An editor's prompt as one message."""
    texts, images = [], []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                texts.append(block.text)
            case schema.ImageContentBlock():
                images.append(Image(block.mime_type, block.data))
            case schema.ResourceContentBlock():
                texts.append(_place(block.uri))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                texts.append(f"{_place(resource.uri)}:\n{fenced(resource.text)}")
            case _:
                raise UsageError("pygent takes text, images and text files. Remove the other attachment.")
    if not (images or "".join(texts).strip()):
        raise UsageError("The prompt is empty. Say what to do.")
    return UserMessage("\n".join(texts), tuple(images))


def mcp_settings(servers: Iterable[object]) -> Json:
    """The editor's MCP servers, as `[mcp.servers]` would hold them."""
    found: Json = {}
    for server in servers:
        match server:
            case schema.McpServerStdio():
                found[server.name] = {"command": server.command, "args": server.args, "env": _table(server.env)}
            case schema.HttpMcpServer() | schema.SseMcpServer():
                found[server.name] = {"url": server.url, "headers": _table(server.headers), "transport": server.type}
    return {re.sub(r"[^A-Za-z0-9_-]", "-", name): values for name, values in found.items()}


def update_for(event: events.Event, root: Path, changes: Sequence[FileChange] = ()) -> Update | None:
    """What an editor is told of an event, if anything. `changes` are those of a call that has finished."""
    match event:
        case events.MessageSent(automatic=False):
            return schema.UserMessageChunk(content=_text(event.text))
        case events.TextDelta():
            return schema.AgentMessageChunk(content=_text(event.text))
        case events.ReasoningDelta():
            return schema.AgentThoughtChunk(content=_text(event.text))
        case events.Notice(level="info"):
            return schema.AgentThoughtChunk(content=_text(f"{event.text}\n"))
        case events.Notice(text=text) | events.Waiting(reason=text) | events.Result(status="limit", error=text):
            return schema.AgentMessageChunk(content=_text(f"\n\n{fenced(f'pygent: {text}')}\n\n"))
        case events.PlanUpdated():
            return schema.AgentPlanUpdate(entries=[_plan_entry(step) for step in event.steps])
        case events.ToolCalled():
            path = event.arguments.get("path")
            return schema.ToolCallStart(
                tool_call_id=event.id,
                title=printable(f"{event.name} {event.subject}".strip()),
                kind=_KINDS.get(event.name, "other"),
                status="pending",
                locations=[schema.ToolCallLocation(path=str(root / path))] if isinstance(path, str) else None,
                raw_input=event.arguments,
            )
        case events.ToolStarted():
            return schema.ToolCallProgress(tool_call_id=event.id, status="in_progress")
        case events.ToolFinished():
            # A stored session has only the unified diff, not the files as they were.
            shown = diffs(changes) or ([block(event.diff, "diff")] if event.diff else [])
            status: schema.ToolCallStatus = "completed" if event.ok else "failed"
            return schema.ToolCallProgress(tool_call_id=event.id, status=status, content=[*shown, block(event.output)])
    return None


def commands_update(commands: Iterable[PromptCommand]) -> Update:
    """Slash commands for the editor's menu. Each can be followed by text."""
    text = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="details"))
    rows = [schema.AvailableCommand(name=row.name, description=printable(row.summary), input=text) for row in commands]
    return schema.AvailableCommandsUpdate(available_commands=rows)


def diffs(changes: Iterable[FileChange]) -> list[Content]:
    """Changes as an editor draws them."""
    return [
        schema.FileEditToolCallContent(
            path=str(change.path),
            old_text=None if change.before is None else change.before.decode(change.encoding, "replace"),
            new_text=(change.after or b"").decode(change.encoding, "replace"),
        )
        for change in changes
    ]


def block(text: str, language: str = "") -> Content:
    """Text in a tool call, which the editor shows as it is and not as Markdown."""
    return schema.ContentToolCallContent(content=_text(fenced(printable(text), language)))


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def _place(uri: str) -> str:
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "") if parts.scheme == "file" else uri


def _table(pairs: Iterable[Any]) -> dict[str, str]:
    return {pair.name: pair.value for pair in pairs}


def _plan_entry(step: dict[str, str]) -> schema.PlanEntry:
    return schema.PlanEntry(content=step["step"], priority="medium", status=_PROGRESS.get(step["status"], "pending"))
