"""The context that a tool receives, and the result that it may return."""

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
    """A tool's result, for when plain text is not enough.

    Attributes:
        diff: Shown to the user, and not sent to the model.
        files_with_syntax_errors: The files in which this call's edit caused a syntax error.
    """

    text: str
    ok: bool = True
    images: tuple[Image, ...] = ()
    diff: str = ""
    files_with_syntax_errors: tuple[str, ...] = ()


@dataclass
class ToolContext:
    """The context of one call. A tool receives it by declaring a parameter of this type.

    Attributes:
        workspace: The project's files.
        settings: The agent's settings.
        call_id: The id of the call.
        emit: Sends an event to the front end.
        takes_images: Whether the model accepts images.
        confine: Wraps a launch in the sandbox, if this call runs in one.
        partial: The output to send to the model if the call is interrupted.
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
        """Show live output to the user."""
        self.emit(ToolOutput(self.call_id, redact(text, self.settings)))

    def launch(self, argv: Sequence[str], *, wrapper: Sequence[str] = ()) -> Launch:
        """Return how to start a program for this call: its folder, its environment and its sandbox, if any."""
        launch = Launch(argv, self.workspace.root, command_environment(self.settings), wrapper=wrapper)
        return self.confine(launch) if self.confine else launch
