"""The question about trusting a project, which the app asks when it opens."""

import asyncio

from pygent.config.settings import Settings
from pygent.config.trust import Trust
from pygent.config.trust_questions import TrustQuestion, project_question, user_question
from pygent.prompter import Prompter


async def ask_for_trust(settings: Settings, prompter: Prompter) -> list[str]:
    """Ask about what is skipped for lack of trust, if anything is. Returns a confirmation for each yes."""
    confirmations = []
    for question in await asyncio.to_thread(_questions, settings):
        # The safe answer comes first, so that an Enter meant for something else grants nothing.
        answers = ["No, continue without these", f"Yes, {question.title.removesuffix('?').lower()}"]
        if await prompter.select(question.title, answers, question.detail):
            question.agree()
            confirmations.append(question.confirmation)
    return confirmations


def _questions(settings: Settings) -> list[TrustQuestion]:
    start = settings.provenance.start_folder or settings.root
    other_agents = settings.other_agents.enabled
    questions = [project_question(Trust(settings.root), start, other_agents=other_agents)]
    if other_agents:
        questions.append(user_question(settings.root))
    return [question for question in questions if question and question.is_needed]
