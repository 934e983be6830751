"""Which files of a git folder a command may change, and how. Everything else is config, as far as pygent knows."""

import re

from pygent.errors import PygentError

# Names in capitals need an underscore: where case is ignored, `CONFIG` would be the config.
_OWN = r"HEAD|[A-Z]+(_[A-Z]+)+|index|logs/HEAD|(rebase-merge|rebase-apply|sequencer)/.*"
_SHARED = r"packed-refs|shallow|logs/|(logs/)?refs/.*|reftable/.*"
# pygent keeps its own refs for undo, and a replace ref changes what the user sees of a commit.
RESERVED_REFS = ("pygent", "replace")
_RESERVED = rf"refs/(?i:{'|'.join(RESERVED_REFS)})/"
_STATE = re.compile(rf"(?!(logs/)?{_RESERVED})({_OWN}|{_SHARED})(?<!\.lock)")
_SHARED_STATE = re.compile(_SHARED)

_HEAD = re.compile(rb"(ref: refs/\S+|[0-9a-f]{40}|[0-9a-f]{64})\n?")
_SAFE_STEP = re.compile(
    rb"\s*(#|$|(pick|revert|reword|edit|squash|fixup|break|drop|label|reset|merge|update-ref|noop|[presfbdltmu])(\s|$))"
)
_STRATEGIES = rb"ort|recursive|resolve|octopus|ours|subtree"
_SAFE_CONTENT = {
    "rebase-merge/strategy": rb"(%s)\n?" % _STRATEGIES,
    "rebase-apply/apply-opt": rb"(\s|'-[pC]\d+'|'--(whitespace=[a-z-]+|ignore-whitespace|reject)')*+",
    "sequencer/opts": rb"(\[options\]\n|\t(strategy = (%s)|(?!strategy )[a-z-]+ = .*)\n)*+" % _STRATEGIES,
}


class UnsafeChangeError(PygentError):
    """A command's changes to a git folder cannot be kept. The message says why."""


def is_state(name: str) -> bool:
    """Whether a command may change a file. A folder's name ends with a slash."""
    return bool(_STATE.fullmatch(name))


def is_shared_state(name: str) -> bool:
    """Whether a command may change a file that a linked worktree shares with the main one."""
    return is_state(name) and bool(_SHARED_STATE.fullmatch(name))


def safe_content(name: str, old: bytes | None, new: bytes | None) -> bytes | None:
    """What to store in place of a file that a command changed. None stands for no file.

    Raises:
        UnsafeChangeError: No version of the change is safe.
    """
    key = name.lower()
    if name == "HEAD" and not _HEAD.fullmatch(new or b""):  # git would look for another repository and config.
        raise UnsafeChangeError("HEAD was deleted or damaged")
    if name == "packed-refs" and _reserved_refs(old) != _reserved_refs(new):
        raise UnsafeChangeError("refs/pygent and refs/replace cannot be changed")
    if name == "shallow" and new and old is None:
        raise UnsafeChangeError("the history would be cut short, which undo cannot reverse")
    if name == "index" and new is None:
        raise UnsafeChangeError("the index was deleted")
    if name.startswith("logs/") and name != "logs/refs/stash" and not (new or b"").startswith(old or b""):
        return old  # A reflog only grows, since undo has no copy of it.
    if new is None:
        return None
    if key in _SAFE_CONTENT and new != old and not re.fullmatch(_SAFE_CONTENT[key], new):
        raise UnsafeChangeError(f"{name} has options that could run a program")
    if key in ("rebase-merge/git-rebase-todo", "rebase-merge/done", "sequencer/todo"):
        users_own = set((old or b"").split(b"\n"))  # An `exec` step would run outside when the user continues.
        return b"\n".join(step for step in new.split(b"\n") if _SAFE_STEP.match(step) or step in users_own)
    return new


def _reserved_refs(packed: bytes | None) -> set[bytes]:
    reserved = re.compile(rb"\s" + _RESERVED.encode())
    return {line for line in (packed or b"").split(b"\n") if reserved.search(line)}
