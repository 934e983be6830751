"""Hooks and servers run outside the sandbox, so a script that changed during the session must be trusted again."""

from pathlib import Path

from pygent.config.settings import Settings
from pygent.config.trust import Trust
from pygent.errors import PygentError


def check_scripts(command: str, settings: Settings) -> None:
    """Raise a `PygentError` if a command names a script that changed since the user trusted it. This blocks."""
    for name in Trust(settings.root).changed if settings.provenance.trusted else ():
        path = Path(name)
        module = (path.parent if path.stem == "__main__" else path.with_suffix("")).as_posix().replace("/", ".")
        if path.name in command or (path.suffix == ".py" and module in command.split()):
            raise PygentError(f"{name} changed since you trusted it. Review it, and run `pygent trust`.")
