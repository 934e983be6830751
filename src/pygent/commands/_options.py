"""Flags that set settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from pygent.config.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])

# Each flag's name for click is the setting that it sets, as section__key.
_FLAGS = (
    click.option("--model", "llm__model", metavar="PROVIDER/NAME", help="The model, by its litellm name."),
    click.option("--base-url", "llm__base_url", metavar="URL", help="The model's server."),
    click.option("--mode", "permissions__mode", metavar="MODE", help="plan, ask, edits or unrestricted."),
)


def model_options(command: Command) -> Command:
    """Give a command the flags for the model, the mode and the limits."""
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


@dataclass(frozen=True)
class Options:
    """The flags as click parsed them."""

    flags: dict[str, Any]

    @property
    def overrides(self) -> dict[str, Any]:
        """The settings that the flags set, by section."""
        sections: dict[str, Any] = {}
        for name, value in self.flags.items():
            section, _, key = name.partition("__")
            if key and value is not None and value != ():
                sections.setdefault(section, {})[key] = list(value) if isinstance(value, tuple) else value
        return sections

    def settings(self) -> "Settings":
        """Load the settings, with the flags on top."""
        from pygent.config.settings import Settings

        return Settings.load(self.flags.get("directory"), self.flags.get("config_file"), **self.overrides)
