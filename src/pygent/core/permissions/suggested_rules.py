"""Suggests short `allow` rules, so that the user is not asked the same thing again."""

import os
import re
import shlex
from collections.abc import Iterable

from pygent.core.permissions.commands import Command
from pygent.core.permissions.path_classifier import PathAccess, is_within

MAX_LENGTH = 80
MAX_RULES = 6

# How many leading words identify what a command does. For other programs it is the name alone.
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
    """Suggest a rule for similar commands, or for this exact command if that would be too broad, or none."""
    words = [word.text for word in command.words]
    if words[1:] in ([], ["-"]) and re.fullmatch(r"python[\d.]*|node|ruby|perl|php", command.program):
        return ()  # The script comes from stdin, so the rule would allow any script.
    length = _length(words) if words and command.program not in _EXACT else None
    if length and not any(word.startswith("-") and word != "-m" for word in words[:length]):
        kept = (*command.variables, *command.words[:length])
        ending = " *"
    else:
        kept = (*command.variables, *command.words)
        ending = ""
    pattern = shlex.join(word.text for word in kept)
    if len(pattern) > MAX_LENGTH or re.search(r"[*\n]", pattern) or any(word.kind != "fixed" for word in kept):
        return ()
    return (f"shell({pattern}{ending})",)


def for_path(access: PathAccess, root: str) -> tuple[str, ...]:
    """Suggest a rule for the folder of an ordinary file, or for the file alone if it is sensitive."""
    inside = is_within(access.path, root)
    name = os.path.relpath(access.path, root) if inside else access.path
    folder = os.path.dirname(name)
    if re.search(r"[*?\n]", name):
        return ()
    if inside and not (access.risk_reason or access.loss) and folder:
        return (f"{access.access}({folder}/**)",)
    return (f"{access.access}({name if '/' in name or name == '.' else f'./{name}'})",)


def fewest(suggested_rules: Iterable[str]) -> tuple[str, ...]:
    """Remove suggestions that another one covers. Return none if there are still too many to review."""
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
