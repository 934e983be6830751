"""The gate that every call passes: it holds the mode, and asks the user when the policy says to."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pygent.config.folders import is_too_broad
from pygent.config.loader import check_mode
from pygent.config.settings import Mode, Settings
from pygent.core.action import Action
from pygent.core.permissions.approval import ApprovalCallback, ApprovalRequest, Decision
from pygent.core.permissions.policy import Allow, Ask, Deny, Verdict, decide
from pygent.errors import RefusedError
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment


class Gate:
    """One session's permissions. With no callback there is nobody to ask, and what would ask is refused."""

    def __init__(self, settings: Settings, callback: ApprovalCallback | None) -> None:
        self.callback = callback
        self.mode: Mode = settings.permissions.mode
        self._settings = settings
        self._one_question = asyncio.Lock()

    def set_mode(self, mode: Mode) -> None:
        """Change the mode for the rest of the session, or raise a `UsageError` if the config forbids it."""
        check_mode(mode, self._settings.permissions)
        self.mode = mode

    def weigh(self, assessment: Assessment) -> Assessment:
        """Raise a call's risk by what it touches."""
        root = self._settings.root
        paths = [Path(effect.target) for effect in assessment.effects if effect.kind in ("read", "write")]
        outside = any(is_too_broad(root) or not path.is_relative_to(root) for path in paths)
        return replace(assessment, risk=ToolRisk.HIGH) if outside else assessment

    def judge(self, action: Action) -> Verdict:
        """What the policy says of a call, or a `RefusedError` if it says no."""
        verdict = decide(
            action.assessment, self.mode, auto_approve_low_risk=self._settings.permissions.auto_approve_low_risk
        )
        if isinstance(verdict, Deny):
            raise RefusedError(f"Refused: {verdict.reason}.")
        return verdict

    async def clear(self, action: Action) -> Decision:
        """Let a call through, asking first if need be, or raise a `RefusedError`."""
        match self.judge(action):
            case Ask(reason):
                async with self._one_question:
                    return await self._ask(action, reason)
            case verdict:
                return Decision(approved=isinstance(verdict, Allow))

    async def _ask(self, action: Action, reason: str) -> Decision:
        if not self.callback:
            raise RefusedError(f"Refused: {reason}, and nobody is here to approve it. Say what you need in your reply.")
        request = ApprovalRequest(
            action.call.id,
            action.call.name,
            action.call.arguments,
            action.assessment.risk,
            reason,
            command="\n".join(action.targets("shell")),
            changes=action.proposal.changes if action.proposal else (),
            offers_edits=action.assessment.risk is ToolRisk.MEDIUM
            and self.mode == "ask"
            and self._settings.permissions.session_override_allowed,
        )
        answer = await self.callback(request)
        decision = answer if isinstance(answer, Decision) else Decision(approved=answer is True)
        if not decision.approved:
            raise RefusedError(f"The user refused this call{f': {decision.reason}' if decision.reason else '.'}")
        if decision.allow_edits and request.offers_edits:
            self.set_mode("edits")
        return decision
