"""Expected errors. Each message names the cause and the fix, whether a person or the model reads it."""

from collections.abc import Iterable


class PygentError(Exception):
    """A failure that is shown as its message, never as a traceback."""

    exit_code = 1


class UsageError(PygentError):
    """Wrong flags or config, or a session that cannot be opened."""

    exit_code = 2


class NoModelError(UsageError):
    """No model is configured, and none could be found."""


class CancelledByUserError(PygentError):
    """An operation outside a turn was interrupted."""

    exit_code = 130


class LimitError(PygentError):
    """The run reached a limit and must stop."""

    exit_code = 3


class ToolError(PygentError):
    """A tool call failed. The message goes to the model, and the run continues."""


class RefusedError(ToolError):
    """A call was not allowed to run."""


class ProviderError(PygentError):
    """The model could not be reached, or gave no usable reply."""


class ModelRefusalError(ProviderError):
    """The model, or its provider's content filter, refused to answer."""


class ContextOverflowError(ProviderError):
    """The request exceeds the model's context window. `window` is its size in tokens, if the server gave it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


def explain(error: BaseException) -> str:
    """A one-line message for any exception, without a traceback."""
    if isinstance(error, PygentError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint to append to an error: the closest known word, or all of them if none is close."""
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f' Did you mean "{nearest[0]}"?'
    return f" Choose from: {', '.join(choices)}." if choices else ""
