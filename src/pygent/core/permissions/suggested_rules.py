"""The short rule to offer the user, so that the same question does not come again."""

import os
import re
import shlex
from collections.abc import Iterable

from pygent.core.permissions.commands import Command
from pygent.core.permissions.path_classifier import PathAccess, is_within

MAX_LENGTH = 80
MAX_RULES = 6

# How many words say what a command does. For the rest it is the program alone.
_DEPTHS = (
    (3, re.compile(r"(uv|poetry|pdm|pipenv|hatch|npm|pnpm|yarn|bun|bundle) (run|exec|pip)\b|docker compose|gh ")),
    (3, re.compile(r"python[\d.]* -m |git (stash|remote|worktree|submodule) ")),
    (2, re.compile(r"(git|uv|uvx|poetry|pdm|pip3?|npm|npx|pnpm|yarn|bun|deno|cargo|go|make|just|docker|kubectl)\b")),
    (2, re.compile(r"(python[\d.]*|node|ruby|perl|php|(ba|z|da)?sh|source|ruff|mvn|gradlew?|dotnet|apt|brew)\b")),
)
# A wildcard after these would allow far more than the user has seen.
_EXACT = {"rm", "mv", "cp", "dd", "ln", "chmod", "chown", "kill", "pkill", "curl", "wget", "ssh", "scp", "rsync"}
_EXACT |= {"sudo", "doas", "sed", "awk", "tee", "find", "eval"}


def for_command(command: Command) -> tuple[str, ...]:
    """A rule for commands like this one; one for this very command where that would be too wide; or none."""
    words = [word.text for word in command.words]
    if words[1:] in ([], ["-"]) and re.fullmatch(r"python[\d.]*|node|ruby|perl|php", command.program):
        return ()  # The script comes from standard input, so the rule would allow any.
    length = _length(words) if words and command.program not in _EXACT else None
    if length and not any(word.startswith("-") and word != "-m" for word in words[:length]):
        kept, ending = (*command.variables, *command.words[:length]), " *"
    else:
        kept, ending = (*command.variables, *command.words), ""
    pattern = shlex.join(word.text for word in kept)
    if len(pattern) > MAX_LENGTH or re.search(r"[*\n]", pattern) or any(word.kind != "fixed" for word in kept):
        return ()
    return (f"shell({pattern}{ending})",)


def for_path(access: PathAccess, root: str) -> tuple[str, ...]:
    """A rule for the folder of an ordinary file, and for the file alone if it needs care."""
    inside = is_within(access.path, root)
    name = os.path.relpath(access.path, root) if inside else access.path
    folder = os.path.dirname(name)
    if re.search(r"[*?\n]", name):
        return ()
    if inside and not access.risk_reason and folder:
        return (f"{access.access}({folder}/**)",)
    return (f"{access.access}({name if '/' in name or name == '.' else f'./{name}'})",)


def fewest(suggested_rules: Iterable[str]) -> tuple[str, ...]:
    """The offers without those for a folder that another covers; none if they are still too many to take in."""
    unique = dict.fromkeys(suggested_rules)
    wide = [offer for offer in unique if offer.endswith("/**)")]
    covered = {inner for inner in wide for outer in wide if inner != outer and inner.startswith(outer[:-3])}
    kept = [offer for offer in unique if offer not in covered]
    return tuple(kept) if len(kept) <= MAX_RULES else ()


def _length(words: list[str]) -> int | None:
    text = " ".join([os.path.basename(words[0]), *words[1:3]]) + " "
    length = next((length for length, pattern in _DEPTHS if pattern.match(text)), 1)
    if length == 3 and words[2:] and words[1] in ("run", "exec"):
        inner = None if words[2] in _EXACT else _length(words[2:])
        length = 2 + inner if inner else len(words) + 1
    return length if length <= len(words) else None
