"""Answers an editor's requests on standard input and output."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from pygent import __version__
from pygent.acp.conversation import Conversation
from pygent.acp.translate import mcp_settings, user_message
from pygent.config.settings import Settings
from pygent.errors import PygentError, UsageError, explain
from pygent.messages import Json

LoadSettings = Callable[[Path, Json], Settings]  # For a folder, with the editor's MCP servers.
MAX_MESSAGE_BYTES = 50_000_000
_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
_STOP_REASONS: dict[str, schema.StopReason] = {
    "finished": "end_turn",
    "limit": "max_turn_requests",
    "interrupted": "cancelled",
}


async def serve(load_settings: LoadSettings) -> None:
    """Serve until the editor closes the connection or ends the process."""
    server = _Server(load_settings)
    reader, writer = await acp.stdio_streams(MAX_MESSAGE_BYTES)
    with redirect_stdout(sys.stderr):  # A plugin's print() would break the stream.
        # The SDK answers "method not found" for the parts of the protocol that the server lacks.
        listening = asyncio.create_task(acp.run_agent(cast("acp.Agent", server), writer, reader))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, listening.cancel)
        try:
            with suppress(asyncio.CancelledError):
                await listening
        finally:
            for conversation in server.conversations.values():
                await conversation.agent.close()


@contextmanager
def _reported() -> Iterator[None]:
    """Give the editor pygent's own words for a failure."""
    try:
        yield
    except (PygentError, OSError) as error:
        code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL_ERROR
        raise acp.RequestError(code, explain(error)) from None


class _Server:
    """The agent's side of the protocol. The SDK calls these methods by name."""

    def __init__(self, load_settings: LoadSettings) -> None:
        self.conversations: dict[str, Conversation] = {}
        self._load_settings = load_settings

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
        )
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            agent_info=schema.Implementation(name="pygent", title="Pygent", version=__version__),
        )

    async def new_session(self, cwd: str, mcp_servers: Sequence[object] = (), **_: Any) -> schema.NewSessionResponse:
        with _reported():
            conversation = self._open(cwd, mcp_servers, resume=False)
        return schema.NewSessionResponse(session_id=conversation.id, modes=conversation.modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] = (), **_: Any
    ) -> schema.LoadSessionResponse:
        with _reported():
            conversation = self.conversations.get(session_id) or self._open(cwd, mcp_servers, resume=session_id)
        await conversation.retell()
        return schema.LoadSessionResponse(modes=conversation.modes)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        with _reported():
            self._find(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        with _reported():
            result = await self._find(session_id).run(user_message(prompt))
            if result.status == "failed":
                raise PygentError(result.error)
        return schema.PromptResponse(stop_reason=_STOP_REASONS[result.status])

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self.conversations.get(session_id):
            conversation.cancel()

    def _open(self, cwd: str, servers: Sequence[object] | None, *, resume: str | bool) -> Conversation:
        conversation = Conversation(self._editor, self._load_settings(Path(cwd), mcp_settings(servers or ())), resume)
        self.conversations[conversation.id] = conversation
        return conversation

    def _find(self, session_id: str) -> Conversation:
        if session_id not in self.conversations:
            raise UsageError(f'The session "{session_id}" is not open here. Load it, or start a new one.')
        return self.conversations[session_id]
