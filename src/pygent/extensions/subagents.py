"""Sub-agents: `delegate` runs a task in a fresh context and returns only the answer."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from copy import copy
from dataclasses import replace
from functools import partial

from pygent.config.first_time import not_shown_before
from pygent.context.documents import describe_unsupported
from pygent.core.agent import BaseAgent
from pygent.core.parts import AgentContext, Feature, PromptCommand, Turn
from pygent.core.providers.base import Provider
from pygent.core.providers.discovery import choose_provider
from pygent.core.providers.switching import Router
from pygent.errors import ToolError
from pygent.events import Event, Notice, Result, ToolCalled, ToolFinished, ToolOutput, ToolStarted
from pygent.extensions.parent_hooks import ParentHooks, SubAgentProvider
from pygent.extensions.roles import Role, choose_role, find_roles
from pygent.extensions.skills import Skills
from pygent.extensions.tool_names import unknown_tool
from pygent.messages import Json, ToolRisk
from pygent.session.models import Session
from pygent.session.storage import SessionStore
from pygent.tools.base import Tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.registry import Registry

Factory = Callable[[AgentContext, ParentHooks], BaseAgent]

BRIEFING = "You are a sub-agent with one task. Nobody can answer questions, and only your last message is passed on."
REVIEW = (
    'Call delegate with agent "reviewer" and the task below, then pass on its findings in full. Change nothing.\n\n'
    "Task: Review {}"
)
_NOT_INHERITED = ("delegate", "update_plan", "find_tools")


class SubAgents(Feature):
    """The `delegate` tool and `/review`.

    Args:
        parts: The parent agent's components.
        skills: The parent's skills, which a sub-agent may use too.
        factory: Builds a sub-agent from its parent's components and the `ParentHooks` that hold its own.
    """

    def __init__(self, parts: AgentContext, skills: Skills, factory: Factory) -> None:
        super().__init__(parts)
        self._skills = skills
        self._factory = factory
        self._roles = find_roles(parts.settings, self._warn)
        self._turn = Turn()
        named = "".join(f"\n- {name}: {role.summary}" for name, role in self._roles.items())
        description = (
            "Hand a task to a sub-agent with a fresh context, and get its answer. It sees only `task`, so say all that "
            f"it needs. Read-only ones run side by side. With no `agent` it has your tools; or name one:{named}"
        )
        parts.tools.add(
            Tool(self._delegate, "delegate", description, ToolRisk.LOW, reads_only=self._only_reads, deferred=True)
        )
        if parts.tools.find("delegate"):
            review = PromptCommand("review", "Have a sub-agent review the changes, or what you name.", self._review)
            parts.commands.setdefault("review", review)

    async def start(self) -> None:
        """Check the roles' tools, now that the plugins have added theirs."""
        documents = [role.document for role in self._roles.values() if role.document]
        unsupported = describe_unsupported(documents, "sub-agents")
        for name, role in self._roles.items():
            if problem := unknown_tool(self.parts, f"The sub-agent {name}", role.tools_to_check):
                if role.document and role.document.is_foreign:
                    unsupported.append(problem)
                else:
                    self._warn(problem)
        for text in not_shown_before(self.parts.settings.root, unsupported):
            self._warn(text)

    def prompt(self) -> str:
        """List the sub-agents' names. Their descriptions come with the tool."""
        return f"Sub-agents for delegate: {', '.join(self._roles)}" if self.parts.tools.find("delegate") else ""

    async def before_turn(self, turn: Turn) -> None:
        """Remember the turn, which sub-agents are charged to."""
        self._turn = turn

    def _only_reads(self, arguments: Json) -> bool:
        try:
            return choose_role(self._roles, str(arguments.get("agent"))).read_only
        except ToolError:
            return False

    def _warn(self, text: str) -> None:
        self.parts.emit(Notice(text, "warning"))

    async def _review(self, text: str) -> str:
        self.parts.tools.load("delegate")
        return REVIEW.format(text or "the uncommitted changes.")

    async def _delegate(self, task: str, context: ToolContext, agent: str | None = None) -> ToolResult:
        role = choose_role(self._roles, agent)
        async with AsyncExitStack() as cleanup:
            provider = self.parts.provider
            if model := self._other_model(role):
                provider, _ = choose_provider(self.parts.settings, model)
                cleanup.push_async_callback(provider.close)
                await provider.prepare()
            session = SessionStore(self.parts.settings).create(parent=self.parts.session.id)
            child = self._build(role, SubAgentProvider(provider, self._turn, light=role.model == "light"), session)
            cleanup.callback(self._drain, child, context)
            await cleanup.enter_async_context(child)
            async for event in child.stream(task):
                self._forward(event, context)
        assert isinstance(event, Result)
        if event.status == "finished":
            return ToolResult(event.text or "The sub-agent gave no answer.")
        return ToolResult(f"{event.text}\n[The sub-agent stopped: {event.error}]".lstrip(), ok=False)

    def _other_model(self, role: Role) -> str | None:
        """Return the model to connect to, or None to share the parent's. A router cannot be shared."""
        llm = self.parts.settings.llm
        provider = self.parts.provider
        if role.model is None and isinstance(provider, Router):
            return (llm.routing and llm.routing.strong) or llm.name or provider.model
        return None if role.model in ("light", provider.model) else role.model

    def _build(self, role: Role, provider: Provider, session: Session) -> BaseAgent:
        parent = self.parts
        tools = Registry([*parent.settings.tools.disabled, *(() if role.tools is None else ["find_tools"])])
        tools.groups = parent.tools.groups
        skills = self._skills.prompt() if role.has("skill") else ""
        prompt = "\n\n".join(filter(None, [parent.prompt, skills, BRIEFING, role.prompt]))
        gate = parent.gate.child(read_only=role.read_only)
        workspace = copy(parent.workspace)
        workspace.known = {}  # That one agent has read a file does not let the other overwrite it.
        parts = AgentContext(parent.settings, workspace, provider, gate, session, prompt, tools)
        self._inherit_tools(role, tools)
        inherit_tools = partial(self._inherit_tools, role, tools)
        return self._factory(parent, ParentHooks(parts, self._turn, inherit_tools, role.max_steps))

    def _inherit_tools(self, role: Role, tools: Registry) -> None:
        for tool in self.parts.tools:
            if tool.name not in _NOT_INHERITED and role.has(tool.name) and not tools.find(tool.name):
                tools.add(tool)
                if role.tools is not None:
                    tools.load(tool.name)

    def _forward(self, event: Event, context: ToolContext) -> None:
        match event:
            case ToolCalled():
                context.emit(replace(event, parent=context.call_id))
            case ToolStarted() | ToolOutput() | ToolFinished() | Notice():
                context.emit(event)

    def _drain(self, child: BaseAgent, context: ToolContext) -> None:
        """Forward the remaining events, such as the results of interrupted calls."""
        for event in child.pending_events():
            self._forward(event, context)
