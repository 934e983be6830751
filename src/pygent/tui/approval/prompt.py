"""What the panel above the input shows, and the ways to answer it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from rich.text import Text
from textual.strip import Strip

from pygent.messages import printable
from pygent.prompter import Question
from pygent.tui.drawing.canvas import BLANK, Canvas, Drawable

Answer = TypeVar("Answer")
MAX_TEXT = 10_000


@dataclass(frozen=True)
class Choice(Generic[Answer]):
    """What one key does. `run` returns the answer, another menu, or None to go back to the first menu."""

    label: str
    run: Callable[[], Awaitable["Answer | Menu[Answer] | None"]]

    @classmethod
    def of(cls, label: str, outcome: "Answer | Menu[Answer] | None") -> "Choice[Answer]":
        """A choice that needs no dialog."""

        async def run() -> Answer | Menu[Answer] | None:
            return outcome

        return cls(label, run)


@dataclass(frozen=True)
class Menu(Generic[Answer]):
    """Choices by key. A choice with no label is not listed. A confirmation has a `question`."""

    choices: dict[str, Choice[Answer]]
    question: str = ""


@dataclass(frozen=True, eq=False)
class Prompt(Generic[Answer]):
    """A question that waits for a key, or for a sentence.

    Attributes:
        style: The panel's CSS class.
        read_text: Turns what the user sends into the answer. It may raise a `UsageError`.
        placeholder: What the empty input says.
        enter_does: What sending the text does, in words.
        options: Texts that the arrow keys put in the input.
        forwards_text: Whether a sentence is also sent as a message, because no call's result would carry it.
    """

    title: str
    subtitle: str
    style: str
    body: list[Drawable]
    menu: Menu[Answer]
    read_text: Callable[[str], Answer]
    placeholder: str
    enter_does: str
    options: tuple[str, ...] = ()
    forwards_text: bool = False


@dataclass(eq=False)
class Paragraph:
    """Wrapped text with a blank line below, in bold and in one of the palette's colours if `ink` names one."""

    text: str
    ink: str = ""

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw the lines."""
        style = f"bold {getattr(canvas.palette, self.ink)}" if self.ink else ""
        return [*canvas.wrap(Text(printable(self.text[:MAX_TEXT]), style)), BLANK]


@dataclass(eq=False)
class _Option:
    number: int
    text: str

    def draw(self, canvas: Canvas) -> list[Strip]:
        lead = Text(f"{self.number} ", f"bold {canvas.palette.primary}")
        return canvas.wrap(Text(printable(self.text[:MAX_TEXT])), lead)


def question_prompt(question: Question) -> Prompt[str]:
    """The prompt for a question. Its answer is empty if the user skips it."""
    numbered = {str(number): option for number, option in enumerate(question.options, 1)}
    choices: dict[str, Choice[str]] = {key: Choice.of("", option) for key, option in numbered.items()}
    if len(numbered) > 9:  # "1" may be the start of "12", so each number needs Enter.
        choices = {}
    how = "Press a number, choose with ↑↓, or type your own answer" if choices else "Type your answer"
    return Prompt(
        title="Question",
        subtitle="",
        style="question",
        body=[Paragraph(question.text), *(_Option(int(key), option) for key, option in numbered.items())],
        menu=Menu(choices | {"escape": Choice.of("skips the question", "")}),
        read_text=lambda text: numbered.get(text, text),
        placeholder=how,
        enter_does="sends your answer",
        options=question.options,
    )
