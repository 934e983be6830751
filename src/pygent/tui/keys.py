"""The keys that `[tui.keys]` can change, and how each is written on the screen."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from pygent.errors import did_you_mean

# What a key can do besides running a slash command, as Textual's actions.
ACTIONS = {
    "interrupt": "app.interrupt",
    "newline": "",  # The input handles it, in order with the keys around it.
    "page_up": "screen.page(-1)",
    "page_down": "screen.page(1)",
    "top": "screen.jump(True)",
    "bottom": "screen.jump(False)",
    "palette": "app.command_palette",
    "suspend": "app.suspend_process",
}
DEFAULTS = {
    "help": "f1",
    "panel": "f2",
    "mode": "shift+tab",
    "find": "ctrl+f",
    "copy": "ctrl+y",
    "calls": "ctrl+o",
    "expand": "ctrl+t",
    "editor": "ctrl+g",
    "image": "ctrl+v",
    "go": "ctrl+r",
    "switch": "ctrl+n",
    "newline": "ctrl+j, shift+enter, alt+enter",
    "page_up": "pageup",
    "page_down": "pagedown",
    "top": "ctrl+home",
    "bottom": "ctrl+end",
    "palette": "ctrl+p",
    "suspend": "ctrl+z",
}
_FIXED = ("ctrl+c", "ctrl+d", "ctrl+h", "ctrl+i", "ctrl+m")  # A terminal sends the last three as Backspace, Tab, Enter.
_KEY = re.compile(
    r"(?=alt|ctrl|super)(alt\+)?(ctrl\+)?(shift\+)?(super\+)?[a-z0-9]"
    r"|(?=alt|ctrl|shift|super)(alt\+)?(ctrl\+)?(shift\+)?(super\+)?(enter|tab|space|backspace|delete|up|down|left|right)"
    r"|(alt\+)?(ctrl\+)?(shift\+)?(super\+)?(f[1-9]|f1[0-9]|pageup|pagedown|home|end|insert)"
)
_SHORT_NAMES = {"Pageup": "PgUp", "Pagedown": "PgDn"}


@dataclass(frozen=True, eq=False)
class Keymap:
    """The keys of each slash command and action, by its name."""

    keys: Mapping[str, list[str]]

    @classmethod
    def read(cls, configured: Mapping[str, str], commands: Collection[str]) -> tuple["Keymap", list[str]]:
        """Return the default keys with the user's changes, and a warning for each change that cannot be made."""
        chosen: dict[str, list[str]] = {}
        warnings = []
        for written, value in configured.items():
            name = written.removeprefix("/")
            keys = _split(value)
            taken = [key for others in chosen.values() for key in others if key in keys]
            if name not in commands and name not in ACTIONS:
                problem = f"there is no such command or action.{did_you_mean(name, [*commands, *ACTIONS])}"
            elif wrong := [key for key in keys if key in _FIXED or not _KEY.fullmatch(key)]:
                problem = f'"{wrong[0]}" cannot be used. Write a key such as "ctrl+e", "alt+up" or "f5".'
            elif taken:
                problem = f'"{taken[0]}" is set twice.'
            else:
                chosen[name] = keys
                continue
            warnings.append(f"tui.keys.{written}: {problem}")
        used = {key for keys in chosen.values() for key in keys}
        defaults = {name: [key for key in _split(value) if key not in used] for name, value in DEFAULTS.items()}
        return cls(defaults | chosen), warnings

    def action_for(self, key: str) -> str | None:
        """The Textual action that a key runs, if any."""
        return self._actions.get(key)

    def key_of(self, name: str) -> str:
        """The first key of a command or action as it is shown, or an empty string."""
        keys = self.keys.get(name) or [""]
        return "+".join(_SHORT_NAMES.get(part, part) for part in keys[0].title().split("+"))

    def hint(self, command: str) -> str:
        """What to press or type for a slash command."""
        return self.key_of(command) or f"/{command}"

    @cached_property
    def _actions(self) -> dict[str, str]:
        return {key: ACTIONS.get(name, f"app.command({name!r})") for name, keys in self.keys.items() for key in keys}


def keymap_of(app: object) -> Keymap:
    """An app's keys."""
    return getattr(app, "keymap", DEFAULT_KEYMAP)


def _split(value: str) -> list[str]:
    """Split a list of keys, and spell each as Textual does: in lower case, with its modifiers in order."""
    keys = [key.split("+") for key in value.lower().replace(" ", "").split(",") if key]
    return ["+".join([*sorted(parts[:-1]), parts[-1]]) for parts in keys]


DEFAULT_KEYMAP, _ = Keymap.read({}, ())
