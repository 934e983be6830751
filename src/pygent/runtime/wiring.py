"""The one place that lists an agent's tools and features, in order."""

from dataclasses import dataclass

from pygent.config.settings import Settings
from pygent.context.prompt import system_prompt
from pygent.core.agent import BaseAgent
from pygent.core.features.background import BackgroundCommands
from pygent.core.features.checks import TestTracking
from pygent.core.features.chosen_model import ChosenModel
from pygent.core.features.compaction import Compaction
from pygent.core.features.editing_tools import EditingTools
from pygent.core.features.folder_instructions import FolderInstructions
from pygent.core.features.guided_calls import GuidedCalls
from pygent.core.features.guided_context import GuidedContext
from pygent.core.features.in_draft import InDraft
from pygent.core.features.init_command import InitCommand
from pygent.core.features.known_files import KnownFiles
from pygent.core.features.language_servers import LanguageServers
from pygent.core.features.limits import Limits, StuckLoop
from pygent.core.features.memory import Memory
from pygent.core.features.outcome import Outcome
from pygent.core.features.output_cap import OutputCap
from pygent.core.features.output_schema import OutputSchema
from pygent.core.features.paid_fallback import PaidFallback
from pygent.core.features.planning import Planning
from pygent.core.features.proof import Proving
from pygent.core.features.questions import Questions
from pygent.core.features.redaction import Redaction
from pygent.core.features.run_log import RunLog
from pygent.core.features.sandboxing import Sandboxing
from pygent.core.features.stable_prompt import StablePrompt
from pygent.core.features.syntax_check import SyntaxCheck
from pygent.core.features.tool_finder import ToolFinder
from pygent.core.features.undo import Undo
from pygent.core.features.weakened_tests import WeakenedTests
from pygent.core.features.web_search import WebSearch
from pygent.core.parts import AgentContext, Feature
from pygent.core.permissions.approval import ApprovalCallback
from pygent.core.permissions.gate import Gate
from pygent.core.providers.base import Provider
from pygent.extensions.debugger import Debugger
from pygent.extensions.hooks import Hooks
from pygent.extensions.mcp.feature import MCP
from pygent.extensions.parent_hooks import ParentHooks
from pygent.extensions.plugins import Plugins
from pygent.extensions.skills import Skills
from pygent.extensions.stops import DebugCallback
from pygent.extensions.subagents import SubAgents
from pygent.extensions.tool_counts import ToolCounts
from pygent.session.models import Session
from pygent.tools import code, filesystem, git, patch, scaffold, search, shell, web
from pygent.tools.registry import Registry, tools_in
from pygent.workspace import current_draft
from pygent.workspace.paths import Workspace

TOOL_MODULES = (filesystem, patch, search, shell, git, code, web, scaffold)

# A sub-agent has its own instance of these, in this order. Its calls pass through all the parent's other features.
PER_CONVERSATION: tuple[type[Feature], ...] = (ToolFinder, FolderInstructions, StuckLoop, OutputCap, Compaction)
# A sub-agent's requests pass through these features of its parent.
ON_EVERY_REQUEST: tuple[type[Feature], ...] = (Limits,)


@dataclass(frozen=True)
class Features:
    """The features that `Agent` and the slash commands call by name."""

    compaction: Compaction
    memory: Memory
    mcp: MCP
    debugger: Debugger
    tool_counts: ToolCounts
    plugins: Plugins
    output_schema: OutputSchema
    background: BackgroundCommands
    chosen_model: ChosenModel
    proving: Proving
    undo: Undo


def build_parts(settings: Settings, provider: Provider, approval_callback: ApprovalCallback | None) -> AgentContext:
    """Build an agent's components, with the built-in tools and no features yet."""
    gate = Gate(settings, approval_callback)
    workspace = Workspace(settings, gate.may_search)
    tools = Registry(settings.tools.disabled)
    for module in TOOL_MODULES:
        for tool in tools_in(module):
            tools.add(tool)
    prompt = system_prompt(settings, gate.may_search)
    return AgentContext(settings, workspace, provider, gate, Session(), prompt, tools)


def add_features(parts: AgentContext, debug_callback: DebugCallback | None) -> Features:
    """Give an agent its features. `tests/test_feature_order.py` checks each constraint that a comment here names."""
    init_command = InitCommand(parts)
    skills = Skills(parts)
    hooks = Hooks(parts)

    def hooks_may_write(tool: str) -> bool:
        # Not for a sub-agent: all that the user saves while it works would count as its changes.
        return tool != "delegate" and hooks.applies_to(tool)

    undo = Undo(parts, hooks_may_write)
    named = Features(
        compaction=Compaction(parts),
        memory=Memory(parts),
        mcp=MCP(parts),
        debugger=Debugger(parts, debug_callback),
        tool_counts=ToolCounts(parts),
        plugins=Plugins(parts, hooks),
        output_schema=OutputSchema(parts),
        background=BackgroundCommands(parts),
        chosen_model=ChosenModel(parts),
        proving=Proving(parts, undo.contents_at_turn_start),
        undo=undo,
    )
    parts.features = [
        undo,  # First, so that it records what the others change during a call.
        Limits(parts),
        StuckLoop(parts),
        Sandboxing(parts),
        named.background,
        FolderInstructions(parts),
        GuidedContext(parts),
        GuidedCalls(parts),
        KnownFiles(parts),
        TestTracking(parts),  # Before OutputSchema and Hooks: each reads an empty inbox as "the turn is ending".
        named.output_schema,  # Before Hooks, for the same reason.
        WeakenedTests(parts, undo.contents_at_turn_start),
        WebSearch(parts),
        LanguageServers(parts),  # Outside SyntaxCheck, whose `files_with_syntax_errors` it reads.
        SyntaxCheck(parts),
        init_command,
        EditingTools(parts, hooks.hooked_tools),  # Before StablePrompt, which restores the session's tools.
        ToolFinder(parts),
        Planning(parts),
        Questions(parts),
        named.chosen_model,
        named.memory,  # Before StablePrompt, which compares the prompt once the memory digest is in it.
        skills,
        named.plugins,  # Before SubAgents and Hooks, which check tool names when they start.
        named.mcp,
        SubAgents(parts, skills, _build_sub_agent),
        hooks,
        named.proving,  # After Hooks, which may continue the turn, and whose guards must see its runs.
        *([InDraft(parts, current_draft.CURRENT)] if current_draft.CURRENT else []),  # After Proving, for its note.
        named.tool_counts,
        Redaction(parts),  # After all that add to a result, and before OutputCap, which stores what it cuts.
        OutputCap(parts),
        StablePrompt(parts),  # Before Compaction, which must measure the prompt that is really sent.
        named.compaction,  # Before Debugger and RunLog: the first to handle a provider's error hides it from the rest.
        PaidFallback(parts),
        named.debugger,  # After all that change a request or a result, so that a stop shows what the model gets.
        RunLog(parts),
        Outcome(parts),  # Last, because it stores what the others put in the turn.
    ]
    return named


def _build_sub_agent(parent: AgentContext, parent_hooks: ParentHooks) -> BaseAgent:
    parent_hooks.on_calls = [feature for feature in parent.features if not isinstance(feature, PER_CONVERSATION)]
    parent_hooks.on_requests = [feature for feature in parent.features if isinstance(feature, ON_EVERY_REQUEST)]
    parent_hooks.parts.features = [parent_hooks, *(feature(parent_hooks.parts) for feature in PER_CONVERSATION)]
    return BaseAgent(parent_hooks.parts)
