"""Lets the model ask the user a question."""

from pygent.core.parts import Feature, Turn
from pygent.errors import ToolError
from pygent.messages import ToolRisk
from pygent.prompter import Question
from pygent.tools.base import tool

MAX_OPTIONS = 9
DECIDE = "Decide for yourself, and say in your reply what you assumed."
ANSWERED = "The user answered: "


class Questions(Feature):
    """Provides `ask_user`. Its description is sent only where somebody can answer."""

    async def before_turn(self, turn: Turn) -> None:
        """Load the tool if the front end can ask."""
        if self.parts.question_callback and self.parts.tools.find("ask_user"):
            self.parts.tools.load("ask_user")

    @tool(risk=ToolRisk.LOW, reads_only=lambda arguments: False, deferred=True)
    async def ask_user(self, question: str, options: list[str] | None = None) -> str:
        """Ask the user about a choice that only they can make, and wait for the answer."""
        choices = tuple(dict.fromkeys(filter(None, map(str.strip, options or ()))))
        if not question.strip():
            raise ToolError("The question is empty. Say what you want to know.")
        if len(choices) > MAX_OPTIONS:
            raise ToolError(f"Give at most {MAX_OPTIONS} options. The user can also type another answer.")
        if not self.parts.question_callback:
            return f"Nobody is here to answer. {DECIDE}"
        answer = await self.parts.question_callback(Question(question.strip(), choices))
        return ANSWERED + answer if answer else f"The user did not answer. {DECIDE}"
