"""Answers an editor's requests on stdin and stdout."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from pygent import __version__
from pygent.acp.conversation import Conversation
from pygent.acp.sign_in import auth_methods, authenticate
from pygent.acp.translate import mcp_settings, read_prompt
from pygent.config.settings import Settings
from pygent.errors import CancelledByUserError, NoModelError, PygentError, UsageError, explain
from pygent.messages import Json
from pygent.session.storage import SessionStore

LoadSettings = Callable[[Path, Json], Settings]  # For a folder, with the editor's MCP servers.
MAX_MESSAGE_BYTES = 50_000_000
_AUTH_REQUIRED = -32000
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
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
    """Convert a failure to a protocol error that carries pygent's message."""
    try:
        yield
    except NoModelError as error:
        raise acp.RequestError(_AUTH_REQUIRED, str(error)) from None
    except (PygentError, OSError) as error:
        code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL_ERROR
        raise acp.RequestError(code, explain(error)) from None


def _absolute(cwd: str) -> Path:
    if not Path(cwd).is_absolute():
        raise UsageError(f'cwd must be an absolute path, and "{cwd}" is not.')
    return Path(cwd)


class _Server:
    """The agent's side of the protocol. The SDK calls these methods by name."""

    def __init__(self, load_settings: LoadSettings) -> None:
        self.conversations: dict[str, Conversation] = {}
        self._load_settings = load_settings

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
            ),
        )
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            auth_methods=auth_methods(client_capabilities),
            agent_info=schema.Implementation(name="pygent", title="Pygent", version=__version__),
        )

    async def authenticate(self, method_id: str, **_: Any) -> schema.AuthenticateResponse:
        with _reported():
            await authenticate(method_id, self._load_settings(Path.home(), {}))
        return schema.AuthenticateResponse()

    async def new_session(self, cwd: str, mcp_servers: Sequence[object] = (), **_: Any) -> schema.NewSessionResponse:
        with _reported():
            conversation = self._open(cwd, mcp_servers, resume=False)
            options = await conversation.open()
        return schema.NewSessionResponse(
            session_id=conversation.id, modes=conversation.modes, config_options=[*options]
        )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] = (), **_: Any
    ) -> schema.LoadSessionResponse:
        with _reported():
            # After `/clear` or `/resume`, a conversation holds a session other than the one that it is named after.
            for known in list(self.conversations.values()):
                if (known.id == session_id) != (known.agent.session.id == session_id):
                    await self.close_session(known.id)
            conversation = self.conversations.get(session_id) or self._open(cwd, mcp_servers, resume=session_id)
            await conversation.send_history()
            options = await conversation.open()
        return schema.LoadSessionResponse(modes=conversation.modes, config_options=[*options])

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        """Sessions belong to a project, so with no `cwd` this lists the current folder's and the open projects'."""
        open_roots = (conversation.agent.settings.root for conversation in self.conversations.values())
        sessions = {}
        with _reported():
            for folder in [_absolute(cwd)] if cwd else dict.fromkeys([Path.cwd(), *open_roots]):
                for summary in await asyncio.to_thread(SessionStore(self._load_settings(folder, {})).summaries):
                    updated = datetime.fromtimestamp(summary.updated, UTC).isoformat()
                    sessions[summary.id] = schema.SessionInfo(
                        session_id=summary.id, cwd=str(folder), title=summary.title, updated_at=updated
                    )
        return schema.ListSessionsResponse(sessions=list(sessions.values()))

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        with _reported():
            conversation = self._find(session_id)
            del self.conversations[session_id]
            await conversation.agent.close()
        return schema.CloseSessionResponse()

    async def set_config_option(
        self, session_id: str, config_id: str, value: object, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _reported():
            options = await self._find(session_id).set_option(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(config_options=[*options])

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        with _reported():
            self._find(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        with _reported():
            try:
                result = await self._find(session_id).run(*read_prompt(prompt))
            except CancelledByUserError:
                return schema.PromptResponse(stop_reason="cancelled")
            if result.status == "failed" and not result.stop_reason:
                raise PygentError(result.error)
        return schema.PromptResponse(stop_reason=result.stop_reason or _STOP_REASONS[result.status])

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self.conversations.get(session_id):
            conversation.cancel()

    def _open(self, cwd: str, servers: Sequence[object] | None, *, resume: str | bool) -> Conversation:
        conversation = Conversation(
            self._editor, self._load_settings(_absolute(cwd), mcp_settings(servers or ())), resume
        )
        self.conversations[conversation.id] = conversation
        return conversation

    def _find(self, session_id: str) -> Conversation:
        if session_id not in self.conversations:
            raise UsageError(f'The session "{session_id}" is not open here. Load it, or start a new one.')
        return self.conversations[session_id]
