"""Flags that set settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from pygent.config.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])


def _complete_mode(_ctx: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from pygent.config.settings import MODES

    return [mode for mode in MODES if mode.startswith(typed)]


# Each flag's name for click is the setting that it sets, as section__key.
_FLAGS = (
    click.option("-m", "--model", "llm__model", metavar="PROVIDER/NAME", help="The model to use."),
    click.option("--base-url", "llm__base_url", metavar="URL", help="The model's server."),
    click.option(
        "--effort",
        "llm__reasoning_effort",
        metavar="LEVEL",
        help="Reasoning effort: none, minimal, low, medium, high, xhigh or max.",
    ),
    click.option(
        "--mode",
        "permissions__mode",
        metavar="MODE",
        help="plan, ask, edits, auto or unrestricted.",
        shell_complete=_complete_mode,
    ),
    click.option("--allow", "permissions__allow", metavar="RULE", multiple=True, help="One more allow rule."),
    click.option("--add-dir", "permissions__add_dirs", metavar="DIR", multiple=True, help="One more project folder."),
    click.option("--max-steps", "limits__max_steps", type=int, metavar="N", help="Stop after this many requests."),
    click.option("--max-cost", "limits__max_cost", type=float, metavar="USD", help="Stop at this cost."),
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

    def plus(self, flags: dict[str, Any]) -> "Options":
        """These options, with the flags that a subcommand was given on top."""
        return Options(self.flags | {name: value for name, value in flags.items() if value not in (None, ())})

    def settings(self) -> "Settings":
        """Load the settings, with the flags on top, and start the log."""
        from pygent.config.logs import start_log
        from pygent.config.settings import Settings

        settings = Settings.load(self.flags.get("directory"), self.flags.get("config_file"), **self.overrides)
        start_log(settings)
        return settings
