"""The one place where settings, tools and features are wired into an agent."""

from collections.abc import Iterable
from pathlib import Path

from pygent.config.settings import Settings
from pygent.context.prompt import system_prompt
from pygent.core.agent import BaseAgent
from pygent.core.features.background import BackgroundCommands
from pygent.core.features.checks import DoneChecks
from pygent.core.features.compaction import Compaction
from pygent.core.features.folder_instructions import FolderInstructions
from pygent.core.features.known_files import KnownFiles
from pygent.core.features.language_servers import LanguageServers
from pygent.core.features.limits import Limits, StuckLoop
from pygent.core.features.masking import Masking
from pygent.core.features.memory import Memory
from pygent.core.features.onboarding import Onboarding
from pygent.core.features.outcome import Outcome
from pygent.core.features.output_cap import OutputCap
from pygent.core.features.paid_fallback import PaidFallback
from pygent.core.features.planning import Planning
from pygent.core.features.run_log import RunLog
from pygent.core.features.sandboxing import Sandboxing
from pygent.core.features.stable_prompt import StablePrompt
from pygent.core.features.syntax_check import SyntaxCheck
from pygent.core.features.tool_finder import ToolFinder
from pygent.core.features.undo import Undo
from pygent.core.parts import Feature, Parts
from pygent.core.permissions.approval import ApprovalCallback
from pygent.core.permissions.gate import Gate
from pygent.core.providers.base import Provider
from pygent.core.providers.discovery import choose_provider
from pygent.errors import UsageError
from pygent.events import Notice
from pygent.extensions import state
from pygent.extensions.debugger import Debugger
from pygent.extensions.hooks import Hooks
from pygent.extensions.mcp.feature import MCP
from pygent.extensions.plugins import Plugins
from pygent.extensions.relay import Relay
from pygent.extensions.skills import Skills
from pygent.extensions.stops import DebugCallback
from pygent.extensions.subagents import SubAgents
from pygent.extensions.tool_counts import ToolCounts
from pygent.messages import Json
from pygent.session.models import Session
from pygent.session.storage import SessionStore
from pygent.tools import code, filesystem, git, scaffold, search, shell, web
from pygent.tools.registry import Registry, tools_in
from pygent.workspace.paths import Workspace

TOOL_MODULES = (
    filesystem,
    search,
    shell,
    git,
    code,
    web,
    scaffold,
)
FEATURES: tuple[type[Feature], ...] = (
    Undo,  # Outermost, so that whatever the others change during a call can be taken back.
    Limits,
    StuckLoop,
    Sandboxing,
    BackgroundCommands,
    FolderInstructions,
    KnownFiles,
    DoneChecks,
    LanguageServers,
    SyntaxCheck,
    Onboarding,
    ToolFinder,
    Planning,
    Memory,
    Skills,
    Plugins,
    MCP,
    SubAgents,
    Hooks,
    ToolCounts,
    Masking,  # After all that add to a result, and before the cap, which stores what it cuts.
    OutputCap,
    StablePrompt,
    Compaction,
    PaidFallback,
    Debugger,  # After all that change a request or a result, so that a stop shows what the model gets.
    RunLog,
    Outcome,
)
# A sub-agent has its own of these, which belong to one conversation. Its calls pass all the others of its parent's.
PER_CONVERSATION: tuple[type[Feature], ...] = (ToolFinder, FolderInstructions, StuckLoop, Compaction)
# Its requests pass these of its parent's.
ON_EVERY_REQUEST: tuple[type[Feature], ...] = (Limits,)


class Agent(BaseAgent):
    """A coding agent at work in one project.

    Args:
        settings: By default, `Settings.load()`.
        approval_callback: Answers for calls that need approval. Without it they are refused.
        tools: More tools: functions, classes, or objects that have `@tool` methods.
        provider: A model of your own, in place of the configured one.
        resume: The id of a session to go on with, or True for the latest.
        debug_callback: Answers at the breakpoints in `settings.debug`. Without it nothing stops.

    Raises:
        UsageError: The settings are wrong, there is no model, or the session cannot be opened.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        approval_callback: ApprovalCallback | None = None,
        tools: Iterable[object] = (),
        provider: Provider | None = None,
        resume: str | bool = False,
        debug_callback: DebugCallback | None = None,
    ) -> None:
        settings = settings or Settings.load()
        provider, reason = (provider, "") if provider else choose_provider(settings)
        gate = Gate(settings, approval_callback)
        registry = Registry(settings.tools.disabled)
        parts = Parts(settings, Workspace(settings), provider, gate, Session(), system_prompt(settings), registry)
        for source in TOOL_MODULES:
            for tool in tools_in(source):
                parts.tools.add(tool)
        parts.features = [feature(parts) for feature in FEATURES]
        super().__init__(parts)
        parts.feature(SubAgents).factory = _sub_agent
        parts.feature(Debugger).callback = debug_callback
        for holder in tools:
            parts.feature(Plugins).adopt(holder, "Agent(tools=...)")

        for text in settings.provenance.notices:
            parts.emit(Notice(text, "warning"))
        if reason:
            parts.emit(Notice(reason))
        self.store = SessionStore(settings)
        self.switch_session(resume)

    def switch_session(self, resume: str | bool = False) -> None:
        """Go on with another session: by its id, the latest for True, or a new one. Not during a turn."""
        if isinstance(resume, str):
            session = self.store.open(resume)
        else:
            session = self.store.latest() if resume else self.store.create()
        self.parts.session.close()
        self.parts.session = session
        for text in session.notices:
            self.parts.emit(Notice(text, "warning"))

    def state_dict(self) -> Json:
        """The conversation, the plan, the tool counters and the extensions' state, as JSON values. It has no key."""
        return state.gather(self.parts)

    def load_state_dict(self, state_dict: Json) -> None:
        """Go on from what `state_dict` gave, in a new session. Raises a `UsageError` if it cannot be used."""
        if self.busy:
            raise UsageError("This agent is at work. Wait for its result before loading a state.")
        self.switch_session(self.store.add(state.restore(self.parts, state_dict)))

    def save(self, path: str | Path) -> None:
        """Write the state to a file: YAML if its name ends in `.yaml` or `.yml`, else JSON."""
        state.write(self.state_dict(), path)

    def load(self, path: str | Path) -> None:
        """Go on from a file that `save` wrote."""
        self.load_state_dict(state.read(path))


def _sub_agent(parent: Parts, relay: Relay) -> BaseAgent:
    relay.on_calls = [feature for feature in parent.features if not isinstance(feature, PER_CONVERSATION)]
    relay.on_requests = [feature for feature in parent.features if isinstance(feature, ON_EVERY_REQUEST)]
    relay.parts.features = [relay, *(feature(relay.parts) for feature in PER_CONVERSATION)]
    return BaseAgent(relay.parts)
