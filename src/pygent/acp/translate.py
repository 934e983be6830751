"""Converts between the protocol's types and pygent's own."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from acp import schema

from pygent import events
from pygent.core.attachments import Attachment
from pygent.errors import UsageError
from pygent.messages import Image, Json, fenced, printable
from pygent.runtime.status import AgentStatus
from pygent.slash.command import SlashCommand

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.CurrentModeUpdate
    | schema.AvailableCommandsUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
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


def read_prompt(blocks: Iterable[object]) -> tuple[str, list[Attachment]]:
    """An editor's prompt as text and attachments."""
    texts = []
    attachments = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                texts.append(block.text)
            case schema.ImageContentBlock():
                attachments.append(Attachment("", Image(block.mime_type, block.data)))
            case schema.ResourceContentBlock():
                texts.append(_place(block.uri))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                # The read rules check the file's name, so remove the selection's "#L1-5" from it.
                path, _, selection = resource.uri.partition("#")
                note = f"[The selection #{selection}]\n" if selection else ""
                attachments.append(Attachment(_place(path) or "untitled", note + resource.text))
            case _:
                raise UsageError("pygent takes text, images and text files. Remove the other attachment.")
    if not (attachments or "".join(texts).strip()):
        raise UsageError("The prompt is empty. Say what to do.")
    return "\n".join(texts), attachments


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


def update_for(event: events.Event, root: Path) -> Update | None:
    """Return the update to send to an editor for an event, if any."""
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
            shown = diffs(event.changes) or ([block(event.diff, "diff")] if event.diff else [])
            status: schema.ToolCallStatus = "completed" if event.ok else "failed"
            return schema.ToolCallProgress(tool_call_id=event.id, status=status, content=[*shown, block(event.output)])
    return None


def commands_update(commands: Iterable[SlashCommand]) -> Update:
    """Slash commands for the editor's menu. Each can be followed by text."""
    rows = []
    for row in commands:
        hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=row.arguments or "details"))
        rows.append(schema.AvailableCommand(name=row.name, description=printable(row.summary), input=hint))
    return schema.AvailableCommandsUpdate(available_commands=rows)


def command_output(text: str) -> Update:
    """What a slash command said, which the editor shows as it is and not as Markdown."""
    return schema.AgentMessageChunk(content=_text(f"{fenced(printable(text))}\n"))


def usage_update(status: AgentStatus) -> Update | None:
    """How full the context window is, and the session's cost. The protocol needs the context window to be known."""
    if not status.context_window:
        return None
    cost = None if status.usage.cost is None else schema.Cost(amount=status.usage.cost, currency="USD")
    return schema.UsageUpdate(used=status.context_tokens, size=status.context_window, cost=cost)


def diffs(changes: Iterable[events.WrittenFile]) -> list[Content]:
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
