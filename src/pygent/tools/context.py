"""What a tool gets besides its arguments, and what it may give back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.events import Event, ToolOutput
from pygent.messages import Image
from pygent.workspace.environment import command_environment
from pygent.workspace.paths import MAX_OUTPUT, Workspace
from pygent.workspace.process import Launch


@dataclass(frozen=True)
class ToolResult:
    """A result with more to it than text.

    Attributes:
        diff: For the user; the model does not get it.
        files_with_syntax_errors: The files in which this call's edit caused a syntax error.
    """

    text: str
    ok: bool = True
    images: tuple[Image, ...] = ()
    diff: str = ""
    files_with_syntax_errors: tuple[str, ...] = ()


@dataclass
class ToolContext:
    """The surroundings of one call. A tool gets it by having a parameter of this type.

    Attributes:
        workspace: The project's files.
        settings: The agent's settings.
        call_id: The id of the call.
        emit: Sends an event to the front end.
        takes_images: Whether the model can look at pictures.
        confine: Wraps a launch in the sandbox, if this call runs in one.
        partial: What the model should still get if the call is interrupted.
        output_limit: How many characters of the result reach the model.
    """

    workspace: Workspace
    settings: Settings
    call_id: str
    emit: Callable[[Event], None]
    takes_images: bool = False
    confine: Callable[[Launch], Launch] | None = None
    partial: str = ""
    output_limit: int = MAX_OUTPUT

    def show(self, text: str) -> None:
        """Show the user some live output."""
        self.emit(ToolOutput(self.call_id, redact(text, self.settings)))

    def launch(self, argv: Sequence[str]) -> Launch:
        """How this call must start a program."""
        launch = Launch(argv, self.workspace.root, command_environment(self.settings))
        return self.confine(launch) if self.confine else launch
