"""The permission gate that every call passes. It holds the mode and the rules, and asks the user when needed."""

import asyncio
import shlex
from copy import copy
from dataclasses import dataclass, field
from typing import Self

from pygent.config.loader import check_mode
from pygent.config.rules import Rule
from pygent.config.settings import Mode, Settings
from pygent.core.action import Action
from pygent.core.permissions.approval import ApprovalCallback, ApprovalRequest, Decision
from pygent.core.permissions.facts import EscalatedAssessment, examine
from pygent.core.permissions.matching import restricts, restricts_path
from pygent.core.permissions.path_classifier import PathAccess, PathClassifier, project_folders
from pygent.core.permissions.policy import Allow, Ask, Deny, Policy, Verdict, decide
from pygent.core.permissions.rule_store import RuleStore
from pygent.errors import RefusedError, UsageError, explain
from pygent.events import Notice
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment
from pygent.workspace.sandbox import Sandbox


@dataclass
class _Shared:
    """The state that changes during a session, shared by an agent and its sub-agents."""

    mode: Mode
    callback: ApprovalCallback | None
    auto_approved: int = 0
    approval_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Gate:
    """One session's permissions. With no callback there is nobody to ask, so a call that needs approval is denied."""

    def __init__(self, settings: Settings, callback: ApprovalCallback | None) -> None:
        self.rule_store = RuleStore(settings)
        self.sandbox = Sandbox(settings, project_folders(settings))
        self._permissions = settings.permissions
        self._places = PathClassifier(settings)
        self._root = str(settings.root)
        restricting = (*self.rule_store.rules("deny"), *self.rule_store.rules("ask"))
        self._unreadable = [rule for rule in restricting if rule.kind == "read"]
        self._shared = _Shared(settings.permissions.mode, callback)
        self._read_only = False
        self._is_child = False

    @property
    def mode(self) -> Mode:
        """The current permission mode."""
        return "plan" if self._read_only else self._shared.mode

    @property
    def callback(self) -> ApprovalCallback | None:
        """The function that asks the user for approval."""
        return self._shared.callback

    @callback.setter
    def callback(self, callback: ApprovalCallback | None) -> None:
        self._shared.callback = callback

    def set_mode(self, mode: Mode) -> None:
        """Change the mode for the rest of the session, or raise a `UsageError` if the config forbids it."""
        check_mode(mode, self._permissions)
        self._shared.mode = mode

    def child(self, *, read_only: bool = False) -> Self:
        """Return a gate for a sub-agent, with the same mode, rules and sandbox. `read_only` forces plan mode."""
        gate = copy(self)
        gate._read_only = read_only or self._read_only
        gate._is_child = True
        return gate

    def close(self) -> None:
        """Stop the sandbox, unless it belongs to a parent agent."""
        if not self._is_child:
            self.sandbox.close()

    def escalate_risk(self, assessment: Assessment) -> Assessment:
        """Raise a call's risk to HIGH if it touches a sensitive path."""
        path_accesses = examine("", assessment, self._places, lines=False).path_accesses
        if isinstance(assessment, EscalatedAssessment) or not any(access.risk_reason for access in path_accesses):
            return assessment
        return EscalatedAssessment(ToolRisk.HIGH, assessment.effects, assessment.sandboxable, assessment.risk)

    def may_search(self, name: str) -> bool:
        """Return whether a search may read a file: not if it may hold secrets, or a rule restricts it."""
        path = name if name.startswith("/") else f"{self._root}/{name}"
        for rule in self._unreadable:
            if restricts_path(rule, PathAccess("read", path), self._root):
                return False
        return not self._places.is_guarded(path)

    def matches(self, rule: str, name: str, assessment: Assessment) -> bool:
        """Return whether a rule matches a call as a `deny` rule would. An invalid rule raises `UsageError`."""
        return restricts(Rule.parse(rule), examine(name, assessment, self._places), self._root)

    def verdict(self, name: str, assessment: Assessment, *, allowed_by_hook: bool = False) -> tuple[Verdict, bool]:
        """Return the policy's verdict on a call, and whether the call would run in the sandbox."""
        policy = Policy(
            self._root,
            self.mode,
            self.rule_store.rules("allow") + ((Rule("tool", name),) if allowed_by_hook else ()),
            self.rule_store.rules("ask"),
            self.rule_store.rules("deny"),
            auto_approve_low_risk=self._permissions.auto_approve_low_risk,
            no_sandbox=self.sandbox.start() if self._wants_sandbox(assessment) else "",
        )
        # Skip importing the shell parser where it could not change the outcome.
        runs_anyway = self.mode == "unrestricted" or (assessment.risk is ToolRisk.LOW and policy.auto_approve_low_risk)
        call = examine(name, assessment, self._places, lines=bool(policy.ask or policy.deny or not runs_anyway))
        return decide(call, policy), policy.confines(call)

    def check(self, action: Action) -> Allow | Ask:
        """Return the verdict on a call, or raise `RefusedError` if it is denied. Also sets the call's sandbox."""
        verdict, confined = self.verdict(action.tool.name, action.assessment, allowed_by_hook=action.allowed_by_hook)
        action.context.confine = self.sandbox.confine if confined else None
        if isinstance(verdict, Deny):
            raise RefusedError(f"Refused: {verdict.reason}.")
        if action.ask_reason:
            return Ask(action.ask_reason)
        limit = self._permissions.max_consecutive_auto_approvals
        if limit and self._shared.auto_approved >= limit and action.assessment.risk is not ToolRisk.LOW:
            enough = Ask(f"{limit} calls in a row ran without approval, which is max_consecutive_auto_approvals")
            return verdict if isinstance(verdict, Ask) else enough
        return verdict

    async def authorize(self, action: Action) -> Decision:
        """Allow a call, asking the user first if needed, or raise `RefusedError`."""
        if self._wants_sandbox(action.assessment):
            await asyncio.to_thread(self.sandbox.start)
        if isinstance(verdict := self.check(action), Ask):
            waited = self._shared.approval_lock.locked()
            async with self._shared.approval_lock:
                # The answer to the previous request may have settled this one.
                if isinstance(verdict := self.check(action) if waited else verdict, Ask):
                    return await self._ask(action, verdict)
        self._shared.auto_approved += action.assessment.risk is not ToolRisk.LOW
        return Decision(approved=True)

    def _wants_sandbox(self, assessment: Assessment) -> bool:
        return self.mode == "auto" and assessment.sandboxable

    async def _ask(self, action: Action, ask: Ask) -> Decision:
        if not self.callback:
            flags = shlex.join(word for rule in ask.suggested_rules for word in ("--allow", rule))
            way = f" (the user can allow it with {flags})" if flags else ""
            raise RefusedError(
                f"Refused: {ask.reason}, and nobody is here to approve it{way}. Say what you need in your reply."
            )
        request = ApprovalRequest(
            action.call.id,
            action.call.name,
            action.call.arguments,
            action.assessment.risk,
            ask.reason,
            command="\n".join(action.targets("shell")),
            changes=action.proposal.changes if action.proposal else (),
            offers_edits=action.assessment.risk is ToolRisk.MEDIUM
            and self.mode == "ask"
            and self._permissions.session_override_allowed,
            rules=ask.suggested_rules,
            leaves_sandbox=self.mode == "auto" and bool(action.targets("shell")) and not action.context.confine,
        )
        answer = await self.callback(request)
        decision = answer if isinstance(answer, Decision) else Decision(approved=answer is True)
        if not decision.approved:
            raise RefusedError(f"The user refused this call{f': {decision.reason}' if decision.reason else '.'}")
        self._shared.auto_approved = 0
        if decision.allow_edits and request.offers_edits:
            self.set_mode("edits")
        for text in decision.rules:
            try:
                self.rule_store.add(text, decision.scope)
            except (UsageError, OSError) as error:  # The call itself is still approved.
                action.context.emit(Notice(f"The rule was not saved. {explain(error)}", "warning"))
        return decision
