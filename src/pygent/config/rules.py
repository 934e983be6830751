"""The syntax of permission rules."""

import re
from typing import NamedTuple, Self

from pygent.errors import UsageError, did_you_mean

KINDS = ("read", "write", "shell", "web", "net", "tool")
READ_ONLY_COMMANDS = "read-only commands"  # The one rule that is not KIND(PATTERN).


class Rule(NamedTuple):
    """An effect and a pattern for its targets, such as `shell(pytest *)`."""

    kind: str
    pattern: str

    def __str__(self) -> str:
        return f"{self.kind}({self.pattern})" if self.pattern else self.kind

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a rule, or raise a `UsageError` that shows the correct syntax."""
        if text.strip().lower() == READ_ONLY_COMMANDS:
            return cls(READ_ONLY_COMMANDS, "")
        found = re.fullmatch(r"(\w+)\s*\((.*)\)", text.strip(), re.DOTALL)
        if not found or not found[2].strip():
            raise UsageError(
                f'"{text}" is not a rule. Write shell(pytest *), read(GLOB), write(GLOB), web(HOST), net(HOST) or '
                "tool(NAME)."
            )
        kind = found[1].lower()
        pattern = found[2].replace("\xa0", " ").strip()
        if kind not in KINDS:
            raise UsageError(f'The rule "{text}" has an unknown kind.{did_you_mean(kind, KINDS)}')
        if kind in ("read", "write") and re.search(r"\{[^{}]*,[^{}]*\}|^[!\"']|^\$HOME|\w\\[\w*]", pattern):
            raise UsageError(
                f'The rule "{text}" would match nothing. Write one glob in each rule, with no quotes, and only *, ?, '
                "** and ~ as special characters, as in read(~/my notes/**)."
            )
        if kind in ("web", "net") and re.search(r"/|^[^:]*:[\d*]+$", pattern):
            raise UsageError(f'The rule "{text}" must name only a host, as in {kind}(docs.python.org).')
        if kind == "shell" and re.fullmatch(r"(\S+|git .*\S):\*", pattern):
            raise UsageError(f'The rule "{text}" would match nothing. Write shell({pattern[:-2]} *).')
        return cls(kind, pattern)
