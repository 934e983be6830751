"""The decision, as a pure function."""

from dataclasses import dataclass

from pygent.config.settings import Mode
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment


@dataclass(frozen=True)
class Allow:
    """The call runs unasked."""


@dataclass(frozen=True)
class Ask:
    """The call needs the user's word."""

    reason: str


@dataclass(frozen=True)
class Deny:
    """The call is refused."""

    reason: str


Verdict = Allow | Ask | Deny


def decide(call: Assessment, mode: Mode, *, auto_approve_low_risk: bool = True) -> Verdict:
    """What happens to a call in a mode."""
    if call.risk is ToolRisk.LOW:
        return Allow() if auto_approve_low_risk else Ask("auto_approve_low_risk is off")
    if mode == "unrestricted" or (mode == "edits" and call.risk is ToolRisk.MEDIUM):
        return Allow()
    only_looks = call.effects and all(effect.kind in ("read", "web") for effect in call.effects)
    if mode == "plan" and not only_looks:
        return Deny("plan mode changes nothing. Explore, then propose a plan")
    return Ask(f"{call.risk.name} risk calls ask in {mode} mode")
