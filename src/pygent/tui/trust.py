"""The question about trusting a project, which the app asks when it opens."""

import asyncio

from pygent.config.settings import Settings
from pygent.config.trust import Trust
from pygent.prompter import Prompter


async def ask_for_trust(settings: Settings, prompter: Prompter) -> bool:
    """Show what an untrusted project wants, if it wants anything. Returns whether the user has just trusted it."""
    if settings.provenance.trusted:
        return False
    trust = await asyncio.to_thread(Trust, settings.root)
    if not trust.wants:
        return False
    # The safe answer comes first, so that an Enter meant for something else grants nothing.
    answers = ["No, continue without these", "Yes, trust this project"]
    if not await prompter.select("Trust this project?", answers, await asyncio.to_thread(trust.describe)):
        return False
    trust.grant()
    return True
