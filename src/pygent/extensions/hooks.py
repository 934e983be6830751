"""Hooks: the user's commands and plugins' functions that run at events, and may block them."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace

from pygent.config.secrets import redact
from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.errors import LimitError, RefusedError, ToolError, explain
from pygent.events import Notice
from pygent.extensions.decorators import BlockedError, Hook
from pygent.extensions.hook_commands import MAX_CHARACTERS, HookFailedError, from_settings
from pygent.extensions.hook_inputs import describe_call, imported_settings, inputs_for, may_run_for
from pygent.extensions.tool_names import unknown_tool
from pygent.messages import Json, UserMessage
from pygent.other_agents.claude_hooks import HookReply
from pygent.other_agents.tool_names import own_tool_names
from pygent.tools.aliases import translate
from pygent.tools.base import invoke
from pygent.tools.context import ToolResult

MAX_RESTARTS = 3


class Hooks(Feature):
    """Runs the hooks of each event, in order.

    Attributes:
        hooks: Those of the config, then those that plugins add.
    """

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self.hooks: list[Hook] = [from_settings(entry, parts.settings) for entry in parts.settings.hooks]
        self._named: set[Hook] = set()
        self._started_session = ""
        self._restarts = 0
        self._ended = False
        self._stop_reason = ""
        self._early_context: dict[str, str] = {}
        self._background: set[asyncio.Task[HookReply]] = set()

    def applies_to(self, tool: str) -> bool:
        """Return whether any hook runs before or after a tool's calls."""
        return any(may_run_for(hook, tool) for hook in self.hooks if hook.event.endswith("_tool"))

    def hooked_tools(self, tools: Sequence[str]) -> list[set[str]]:
        """Return, for each hook on calls, those of some tools that it runs for."""
        on_calls = (hook for hook in self.hooks if hook.event.endswith("_tool"))
        return [{tool for tool in tools if may_run_for(hook, tool)} for hook in on_calls]

    async def start(self) -> None:
        """Check the tool names in hooks, now that plugins have added theirs. A misspelt guard would never run."""
        for hook in (hook for hook in self.hooks if not imported_settings(hook)):
            names = [name for name in (hook.match or "").split("|") if not own_tool_names(name)]
            if problem := unknown_tool(self.parts, f"The {hook.event} hook `{hook.name}`", names):
                self.parts.emit(Notice(problem, "warning"))

    async def close(self) -> None:
        """Stop the hooks that still run in the background."""
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    async def before_turn(self, turn: Turn) -> None:
        """Run `session_start` at a session's first turn in this process."""
        self._restarts = 0
        self._ended = False
        self._stop_reason = ""
        self._early_context.clear()
        if self._started_session != self.parts.session.id:
            self._started_session = self.parts.session.id
            try:
                self._tell_model(_context(await self._fire("session_start", resumed=bool(self.parts.session.messages))))
            except BlockedError:
                self._started_session = ""
                self.parts.inbox.clear()
                raise

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """Run `user_message`. A blocked message is never added to the conversation."""
        if not message.automatic:
            self._tell_model(_context(await self._fire("user_message", text=message.text)))
        return message

    async def before_approval(self, turn: Turn, action: Action) -> Json | None:
        """Run the imported `before_tool` hooks, which may approve the call, ask about it, or change it."""
        self._stop_if_told()
        replies = await self._fire("before_tool", action, early=True)
        if not replies:
            return None
        calls = describe_call(action)
        allowed = [payload["tool_input"] for payload, reply in replies if reply.decision == "allow"]
        action.allowed_by_hook = all(call.input in allowed for call in calls)
        action.ask_reason = _ask_reason(replies)
        self._early_context[action.call.id] = _context(replies)
        if (new_input := _new_input(replies)) is None:
            return None
        if not calls[0].is_exact:
            raise _cannot_change(new_input)
        name = action.call.name if "__" in action.call.name else calls[0].name  # An MCP tool has no alias.
        return translate(replace(action.call, name=name, arguments=new_input), self.parts.tools).arguments

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Run `before_tool` and `after_tool`."""
        before = await self._fire("before_tool", action)
        if (new_input := _new_input(before)) is not None:
            raise _cannot_change(new_input)
        if reason := _ask_reason(before):
            decision = await self.parts.gate.authorize(replace(action, ask_reason=reason))
            if decision.contents or decision.arguments not in (None, action.call.arguments):
                raise BlockedError("The user wants this call changed, so it did not run. Ask them how.")
        try:
            result = await call_next()
        except ToolError as error:
            if isinstance(error, RefusedError) or not self.applies_to(action.call.name):
                raise
            result = ToolResult(explain(error), ok=False)
        texts = [result.text, self._early_context.pop(action.call.id, ""), _context(before)]
        try:
            after = await self._fire("after_tool", action, ok=result.ok, output=result.text)
        except BlockedError as blocked:
            return replace(result, ok=False, text="\n".join(filter(None, [*texts, f"The call ran. {blocked}"])))
        texts[0] = next((reply.new_output for _, reply in after if reply.new_output is not None), result.text)
        return replace(result, text="\n".join(filter(None, [*texts, _context(after)])))

    async def after_step(self, turn: Turn) -> None:
        """Run `turn_end` when the model is done. A hook that blocks makes the model continue, a few times at most."""
        self._stop_if_told()
        if turn.reply.tool_calls or self.parts.inbox:
            return
        try:
            self._ended = True
            await self._end(turn)
        except BlockedError as blocked:
            if self._stop_reason:
                self.parts.emit(Notice(self._stop_reason))
            elif self._restarts < MAX_RESTARTS:
                self._restarts = self._restarts + 1
                self._ended = False
                self._tell_model(str(blocked))
            else:
                self.parts.emit(Notice(f"Stopping after {MAX_RESTARTS} more tries. {blocked}", "warning"))

    async def after_turn(self, turn: Turn) -> None:
        """Run `turn_end` for a turn that failed or reached a limit. An interrupt does not wait for hooks."""
        if not self._ended and turn.status != "interrupted":
            try:
                await self._end(turn)
            except BlockedError as blocked:
                self.parts.emit(Notice(str(blocked), "warning"))

    async def _end(self, turn: Turn) -> None:
        changed = sorted(turn.files_changed)
        await self._fire(
            "turn_end", status=turn.status, text=turn.reply.text, files_changed=changed, restarts=self._restarts
        )

    def _stop_if_told(self) -> None:
        if self._stop_reason:
            raise LimitError(self._stop_reason)

    def _tell_model(self, text: str) -> None:
        if text:
            self.parts.inbox.append(UserMessage(redact(text, self.parts.settings), automatic=True))

    async def _fire(
        self, event: str, action: Action | None = None, *, early: bool = False, **details: object
    ) -> list[tuple[Json, HookReply]]:
        """Run an event's hooks and return the input and reply of each run, or raise `BlockedError`."""
        fields = {"event": event, "session_id": self.parts.session.id, "root": str(self.parts.settings.root)} | details
        replies = []
        for hook in self.hooks:
            imported = imported_settings(hook)
            if hook.event != event or (event == "before_tool" and early != bool(imported)):
                continue
            for payload in inputs_for(hook, fields, action, self.parts.gate):
                if imported and imported.in_background:
                    task = asyncio.create_task(self._run(hook, payload))
                    self._background.add(task)
                    task.add_done_callback(self._background.discard)
                else:
                    replies.append((payload, self._obey(hook, await self._run(hook, payload))))
        return replies

    async def _run(self, hook: Hook, payload: Json) -> HookReply:
        try:
            async with asyncio.timeout(hook.timeout):
                said = await invoke(hook.function, json.loads(json.dumps(payload)))
        except BlockedError as blocked:
            return HookReply("block", str(blocked))
        except (Exception, SystemExit) as error:
            return self._failed(hook, error)
        if isinstance(said, HookReply):
            return said
        return HookReply(context=said.strip() if isinstance(said, str) else "")

    def _failed(self, hook: Hook, error: BaseException) -> HookReply:
        cause = f"it took over {hook.timeout} s." if isinstance(error, TimeoutError) else explain(error)
        problem = f"The {hook.event} hook `{hook.name}` failed: {cause}"
        # A broken guard must not let calls through. But in Claude Code, a hook's other exit statuses mean "continue".
        is_tolerated = imported_settings(hook) and isinstance(error, HookFailedError)
        if hook not in self._named:
            self._named.add(hook)
            self.parts.emit(Notice(problem, "warning"))
        if hook.event == "before_tool" and not is_tolerated:
            raise BlockedError(f"{problem} The call did not run.") from None
        return HookReply()

    def _obey(self, hook: Hook, reply: HookReply) -> HookReply:
        """Act on the parts of a reply that mean the same at every event."""
        if reply.notice:
            self.parts.emit(Notice(reply.notice[:MAX_CHARACTERS]))
        if reply.stop_reason:
            self._stop_reason = f"The {hook.event} hook stopped the task: {reply.stop_reason[:MAX_CHARACTERS]}"
            raise BlockedError(self._stop_reason)
        if reply.decision == "block":
            reason = reply.reason[:MAX_CHARACTERS] or hook.name
            if not (hook.event == "session_start" and imported_settings(hook)):
                raise BlockedError(f"The {hook.event} hook blocked it: {reason}")
            self.parts.emit(Notice(reason, "warning"))
        return replace(
            reply, context=reply.context and f"[From the {hook.event} hook:]\n{reply.context[:MAX_CHARACTERS]}"
        )


def _context(replies: list[tuple[Json, HookReply]]) -> str:
    return "\n".join(reply.context for _, reply in replies if reply.context)


def _ask_reason(replies: list[tuple[Json, HookReply]]) -> str:
    reasons = (reply.reason[:500] or "it gave no reason" for _, reply in replies if reply.decision == "ask")
    return next((f"a hook asks for your approval: {reason}" for reason in reasons), "")


def _new_input(replies: list[tuple[Json, HookReply]]) -> Json | None:
    changed = (reply.new_input for payload, reply in replies if reply.new_input not in (None, payload["tool_input"]))
    return next(changed, None)


def _cannot_change(new_input: Json) -> BlockedError:
    return BlockedError(
        f"A hook wants this call changed to {json.dumps(new_input)}, so it did not run. "
        "Make that call instead, with `shell`, `edit_file` or `create_file`."
    )
