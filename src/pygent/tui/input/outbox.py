"""What the user has sent or run, and the model has not got yet."""

from typing import TYPE_CHECKING

from pygent.messages import split_attachments
from pygent.tui.drawing.sections import Unsent
from pygent.tui.widgets.activity import Pinned

if TYPE_CHECKING:
    from pygent.core.attachments import Attachment
    from pygent.runtime import Agent

MAX_OUTPUTS = 5


class Outbox:
    """Shows the queued messages and the output that waits for the next one, and takes either back.

    Attributes:
        outputs: The output of the user's latest commands.
    """

    def __init__(self, view: Pinned) -> None:
        self.outputs: list[Attachment] = []
        self._view = view
        self._typed: dict[str, tuple[str, list[Attachment]]] = {}
        self._shown: tuple[list[str], list[str]] = ([], [])

    def add_output(self, output: "Attachment") -> None:
        """Keep a command's output for the next message, in place of an earlier run's."""
        self.outputs = [*(kept for kept in self.outputs if kept.name != output.name), output][-MAX_OUTPUTS:]

    def note_queued(self, text: str, as_typed: str, outputs: list["Attachment"]) -> None:
        """Remember what a queued message was made from."""
        self._typed[text] = (as_typed, outputs)

    def end_turn(self) -> None:
        """Let go of the queued messages. They start the next turn, which cannot do without them."""
        self._typed.clear()

    def queued(self, agent: "Agent") -> list[str]:
        """The queued messages that can be taken back, oldest first."""
        return [text for text in agent.status.queued if text in self._typed]

    def withdraw(self, agent: "Agent", text: str) -> str | None:
        """Take a message back, and return it as it was typed. Returns None if the model already has it."""
        if text not in self._typed or not agent.withdraw(text):
            return None
        as_typed, outputs = self._typed[text]
        self.outputs = [*outputs, *self.outputs][-MAX_OUTPUTS:]
        self.show(agent)
        return as_typed

    def show(self, agent: "Agent") -> None:
        """Bring the lines above the input up to date."""
        messages = [split_attachments(text)[0] for text in self.queued(agent)]
        commands = [output.name for output in self.outputs]
        if (messages, commands) != self._shown:
            self._shown = (messages, commands)
            self._view.show(Unsent(messages, commands) if messages or commands else None)
