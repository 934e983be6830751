"""Matches rules against calls. A `deny` or `ask` rule is read as widely as possible, an `allow` rule as narrowly."""

import os
import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile

from pygent.config.rules import Rule
from pygent.core.permissions.commands import Command
from pygent.core.permissions.facts import CallFacts
from pygent.core.permissions.path_classifier import PathAccess, is_within


def restricts(rule: Rule, call: CallFacts, root: str) -> bool:
    """Return whether a `deny` or `ask` rule matches any part of a call."""
    if rule.kind == "shell":
        return any(_fits(rule.pattern, text) for script in call.scripts for text in script.match_candidates)
    if rule.kind in ("read", "write"):
        path_accesses = [
            *call.path_accesses,
            *(access for script in call.scripts for access in (*script.redirects, *script.named)),
        ]
        return any(restricts_path(rule, access, root) for access in path_accesses)
    return names(rule, "tool", call.name) or any(names(rule, "web", host) for host in call.hosts)


def may_restrict(rule: Rule, call: CallFacts) -> bool:
    """Return whether a `deny` or `ask` rule could match once the unknown words of a line are expanded."""
    if rule.kind != "shell":
        return any(rule.kind in ("read", access) for script in call.scripts for access in script.unknown_paths)
    return any(_pieces(rule.pattern)[0].startswith(start) for script in call.scripts for start in script.open_ended)


def restricts_path(rule: Rule, access: PathAccess, root: str) -> bool:
    """Return whether a `deny` or `ask` rule matches a path. `read` also blocks writes, which could reveal content."""
    if rule.kind not in ("read", access.access):
        return False
    base, rest = split_glob(rule.pattern, root)
    if access.access == "read" and _longest_literal(rest) not in access.path.lower():
        return False  # A fast path, since a search checks every file.
    if is_bare_name(rule.pattern):
        base = root if is_within(access.path, root) else "/"
    for folder in (base, _real(base)):
        if _covers(folder.lower(), rest.lower(), access.path.lower()):
            return True
        if access.access == "write" and is_within(folder, access.path) and not is_within(root, access.path):
            return True  # Moving or deleting a folder affects everything in it.
    return False


def is_bare_name(pattern: str) -> bool:
    """Return whether a glob names no folder, and so restricts a name wherever it is."""
    return "/" not in pattern.rstrip("/").removeprefix("**/") and not pattern.startswith("~")


def allows_path(rule: Rule, access: PathAccess, root: str) -> bool:
    """Return whether an `allow` rule matches a path."""
    if rule.kind != access.access:
        return False
    spelled = [part for part in rule.pattern.split("/") if part.strip("*")]
    if access.guard and not any(fnmatchcase(access.guard, part) or part == access.guard for part in spelled):
        return False
    base, rest = split_glob(rule.pattern, root)
    # A symlink in the project could lead anywhere, so only those in the user's own folders are resolved.
    return _covers(base if is_within(base, root) else _real(base), rest, access.path)


def allowing(rules: Iterable[Rule], command: Command) -> list[Rule]:
    """Return the `allow` rules that match a command itself, ignoring any command that it starts."""
    text = command.text
    # Most rules fail on their first letter, unless that is a quote, `~` or `*`.
    near = (rule for rule in rules if rule.pattern[:1] == text[:1] or not rule.pattern[:1].isalnum())
    return [rule for rule in near if rule.kind == "shell" and command.is_known and _fits(rule.pattern, text)]


def names(rule: Rule, kind: str, name: str) -> bool:
    """Return whether a rule of this kind matches a tool's name or a host."""
    return rule.kind == kind and fnmatchcase(name.lower(), rule.pattern.lower())


@lru_cache(maxsize=1024)
def _pieces(pattern: str) -> list[str]:
    try:
        words = shlex.split(pattern)
    except ValueError:
        words = pattern.split()
    return " ".join(os.path.expanduser(word) for word in words).split("*")


def _fits(pattern: str, text: str) -> bool:
    """Match a shell pattern: `*` matches any text, and a final ` *` also matches nothing."""
    pieces = _pieces(pattern)
    if len(pieces) == 1:
        return text == pieces[0]
    text += " " if pattern.endswith(" *") else ""
    if not text.startswith(pieces[0]):
        return False
    first, *middle, last = pieces
    position = len(first)
    for piece in middle:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text[position:].endswith(last)


@lru_cache(maxsize=1024)
def split_glob(pattern: str, root: str) -> tuple[str, str]:
    """Split a glob into the folder before its first wildcard, and the rest. A bare name matches at any depth."""
    pattern = os.path.expanduser(pattern).rstrip("/") or "/"
    if "/" not in pattern and pattern not in (".", ".."):
        return root, f"**/{pattern}"
    parts = pattern.split("/")
    plain = list(takewhile(lambda part: not re.search(r"[*?]", part), parts))
    base = "/".join(plain) or ("/" if plain else ".")
    return os.path.normpath(os.path.join(root, base)), "/".join(parts[len(plain) :])


@lru_cache(maxsize=1024)
def _longest_literal(glob: str) -> str:
    return max(re.split(r"[*?/]", glob.lower()), key=len)


_real = lru_cache(maxsize=1024)(os.path.realpath)


def _covers(folder: str, glob: str, path: str) -> bool:
    return is_within(path, folder) and _walk(glob.split("/") if glob else [], path[len(folder) :].strip("/").split("/"))


def _walk(globs: list[str], parts: list[str]) -> bool:
    """Return whether globs match the first parts of a path. Brackets are literal, as in `app/[id]/page.tsx`."""
    reached = {0}
    for glob in globs:
        if glob == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], glob.replace("[", "[[]"))}
        if not reached:
            return False
    return True
