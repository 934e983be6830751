"""The questions about trust, which `pygent trust` and the app both ask."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pygent.config.grants import Grants
from pygent.config.trust import Trust


@dataclass(frozen=True)
class TrustQuestion:
    """One question.

    Attributes:
        title: The question.
        detail: All that a yes allows.
        agree: Records a yes.
        confirmation: What to say after a yes.
        is_needed: Whether anything is skipped until then.
    """

    title: str
    detail: str
    agree: Callable[[], None]
    confirmation: str
    is_needed: bool = True


def project_question(trust: Trust, start: Path, *, other_agents: bool) -> TrustQuestion | None:
    """Ask about what the user has not yet trusted in a project, if there is anything."""
    grants = Grants.of_project(trust.root, start) if other_agents else Grants([], trust.root)
    confirmation = "This project is now trusted. `pygent trust --revoke` reverses that."
    if trust.granted:
        return (
            TrustQuestion("Trust these too?", grants.describe(), grants.agree, confirmation) if grants.pending else None
        )

    def agree() -> None:
        trust.grant()
        grants.agree()

    parts = [trust.describe(), *([grants.describe()] if grants.pending else [])]
    is_needed = bool(trust.wants or grants.pending)
    return TrustQuestion("Trust this project?", "\n\n".join(parts), agree, confirmation, is_needed)


def user_question(root: Path) -> TrustQuestion | None:
    """Ask about the user's own settings for other agents, if they hold anything new."""
    grants = Grants.of_user(root)
    confirmation = "Your Claude Code settings now apply. `pygent trust --user --revoke` reverses that."
    return (
        TrustQuestion("Use these in pygent?", grants.describe(), grants.agree, confirmation) if grants.pending else None
    )
