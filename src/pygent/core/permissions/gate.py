"""The permission gate that every call passes. It holds the mode and the rules, and asks the user when needed."""

import asyncio
import os
import shlex
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from pygent.config.loader import check_mode
from pygent.config.rules import Rule
from pygent.config.settings import Mode, Settings
from pygent.core.action import Action
from pygent.core.permissions.approval import ApprovalCallback, ApprovalRequest, Decision
from pygent.core.permissions.facts import CallFacts, EscalatedAssessment, examine
from pygent.core.permissions.hosts import asked_together, decide_host, is_exact
from pygent.core.permissions.matching import restricts, restricts_path
from pygent.core.permissions.path_classifier import PathAccess, PathClassifier, project_folders
from pygent.core.permissions.policy import Allow, Ask, Deny, Policy, Verdict, decide, sandbox_for
from pygent.core.permissions.read_only import history_access
from pygent.core.permissions.rule_store import RuleStore
from pygent.core.permissions.sandbox_rules import path_rules
from pygent.errors import RefusedError, UsageError, explain
from pygent.events import Notice
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment
from pygent.workspace.process import Launch, SandboxKind
from pygent.workspace.sandbox import Sandbox
from pygent.workspace.sandbox.call import Destination, SandboxedCall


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
        folders = project_folders(settings)
        denied = path_rules(self.rule_store.rules("deny"), settings.root, folders)
        self.sandbox = Sandbox(settings, folders, list(denied), self.may_search)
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

    def verdict(self, name: str, assessment: Assessment) -> tuple[Verdict, SandboxKind | None]:
        """Return the policy's verdict on a call, and the sandbox that the call would run in. It may block."""
        call, policy = self._examine(name, assessment)
        return decide(call, policy), policy.confinement

    def check(self, action: Action) -> Allow | Ask:
        """Return the verdict on a call, or raise `RefusedError` if it is denied. Also sets the call's sandbox."""
        call, policy = self._examine(action.tool.name, action.assessment, allowed_by_hook=action.allowed_by_hook)
        verdict = decide(call, policy)
        action.context.confine = partial(self._confine, action, call, policy) if policy.confinement else None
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
        may_block = action.assessment.sandboxable and self.mode != "unrestricted"  # It may have to start a sandbox.
        verdict = await asyncio.to_thread(self.check, action) if may_block else self.check(action)
        if isinstance(verdict, Ask):
            waited = self._shared.approval_lock.locked()
            async with self._shared.approval_lock:
                # The answer to the previous request may have settled this one.
                if isinstance(verdict := self.check(action) if waited else verdict, Ask):
                    return await self._ask(action, verdict)
        self._shared.auto_approved += action.assessment.risk is not ToolRisk.LOW
        return Decision(approved=True)

    def _policy(self) -> Policy:
        rules = self.rule_store.rules
        low_risk = self._permissions.auto_approve_low_risk
        return Policy(self._root, self.mode, rules("allow"), rules("ask"), rules("deny"), low_risk)

    def _examine(self, name: str, assessment: Assessment, *, allowed_by_hook: bool = False) -> tuple[CallFacts, Policy]:
        policy = self._policy()
        if allowed_by_hook:
            policy = replace(policy, allow=(*policy.allow, Rule("tool", name)))
        # Skip importing the shell parser where it could not change the outcome.
        runs_anyway = self.mode == "unrestricted" or (assessment.risk is ToolRisk.LOW and policy.auto_approve_low_risk)
        call = examine(name, assessment, self._places, lines=bool(policy.ask or policy.deny or not runs_anyway))
        if kind := sandbox_for(call, policy):
            policy = replace(policy, sandbox=kind, no_sandbox=self.sandbox.start(kind))
        return call, policy

    def _confine(self, action: Action, call: CallFacts, policy: Policy, launch: Launch) -> Launch:
        sandboxed = SandboxedCall(
            policy.confinement or "read-only",
            permit=partial(self._permit, action, {}),
            notify=lambda text: action.context.emit(Notice(text)),
            is_offline=not (self.callback or any(rule.kind == "net" for rule in policy.allow)),
            uncovered=action.context.workspace.uncovered,
            history=history_access(call.scripts[0]) if len(call.scripts) == 1 else "hidden",
        )
        launch = self.sandbox.confine(launch, sandboxed)
        action.monitors.append(launch.monitor)
        return launch

    async def _permit(self, action: Action, answers: dict[str, Decision], destination: Destination) -> bool:
        """Decide on a connection, as `Permit` says. `answers` has what the user has said about this command."""
        host = destination.host
        is_port = destination.kind == "host port"
        subjects = (f"{host}:{destination.port}",) if is_port else asked_together(host)
        verdict = decide_host(destination, self._policy())
        if isinstance(verdict, Ask) and subjects[0] not in answers:
            if not self.callback:
                raise _nobody_to_ask(verdict)
            async with self._shared.approval_lock:
                # The answer to the previous request may have settled this one.
                verdict = decide_host(destination, self._policy())
                if isinstance(verdict, Ask) and subjects[0] not in answers:
                    request = ApprovalRequest(
                        f"network_{os.urandom(6).hex()}",
                        "network",
                        {"host": host, "port": destination.port},
                        ToolRisk.HIGH,
                        verdict.reason,
                        command="\n".join(action.targets("shell")),
                        rules=verdict.suggested_rules,
                        host=subjects[0] if is_port else host,
                    )
                    answers[subjects[0]] = await self._request(action, request, self.callback)
        if isinstance(verdict, Deny):
            raise RefusedError(f"Refused: {verdict.reason}.")
        if isinstance(verdict, Allow):
            return is_exact(verdict.rules[0])
        if not (decision := answers[subjects[0]]).approved:
            raise RefusedError(f"The user refused access to {host}{f': {decision.reason}' if decision.reason else '.'}")
        return True

    async def _ask(self, action: Action, ask: Ask) -> Decision:
        if not self.callback:
            raise _nobody_to_ask(ask)
        runs_outside = bool(action.targets("shell")) and not action.context.confine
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
            leaves_sandbox=runs_outside and self.mode == "auto" and not self.sandbox.start(),
        )
        decision = await self._request(action, request, self.callback)
        if not decision.approved:
            raise RefusedError(f"The user refused this call{f': {decision.reason}' if decision.reason else '.'}")
        self._shared.auto_approved = 0
        if decision.allow_edits and request.offers_edits:
            self.set_mode("edits")
        return decision

    async def _request(self, action: Action, request: ApprovalRequest, callback: ApprovalCallback) -> Decision:
        """Ask the user, and save the rules that come with an approval."""
        answer = await callback(request)
        decision = answer if isinstance(answer, Decision) else Decision(approved=answer is True)
        for text in decision.rules if decision.approved else ():
            try:
                self.rule_store.add(text, decision.scope)
            except (UsageError, OSError) as error:  # The call itself is still approved.
                action.context.emit(Notice(f"The rule was not saved. {explain(error)}", "warning"))
        return decision


def _nobody_to_ask(ask: Ask) -> RefusedError:
    flags = shlex.join(word for rule in ask.suggested_rules for word in ("--allow", rule))
    way = f" (the user can allow it with {flags})" if flags else ""
    return RefusedError(
        f"Refused: {ask.reason}, and nobody is here to approve it{way}. Say what you need in your reply."
    )
