"""Recorded changes as diffs, file by file, and git work in words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pygent.config.text import BinaryError, decode
from pygent.workspace.diff import unified
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.history import RecordedChange
from pygent.workspace.undo.plan import DAMAGED
from pygent.workspace.undo.states import Change, State, display_name, gap_in, repository_of


def by_file(pieces: Iterable[RecordedChange]) -> dict[str, list[RecordedChange]]:
    """The recorded changes of each path that differs overall, by name. Plain folders are left out."""
    files: dict[str, list[RecordedChange]] = {}
    for piece in pieces:
        is_lost = piece.change.before and piece.change.before.gap not in ("", "regenerable")
        if piece.change.of_path and (is_lost or not piece.change.of_folder):
            files.setdefault(piece.change.name, []).append(piece)
    return {name: own for name, own in sorted(files.items()) if _joined(own)}


def earlier_contents(contents: Contents, pieces: Iterable[RecordedChange]) -> dict[str, bytes | None]:
    """Each changed file's content before the first of these changes, as `stored_contents` gives it."""
    return stored_contents(contents, {name: own[0].change.before for name, own in by_file(pieces).items()})


def stored_contents(contents: Contents, states: Mapping[str, State | None]) -> dict[str, bytes | None]:
    """Each file's content, or None if it did not exist. One whose content was not read and stored is left out."""
    found = {
        name: contents.read(state.content) if state else None
        for name, state in states.items()
        if not state or (state.kind == "file" and not (state.gap or state.is_unread))
    }
    return {name: content for name, content in found.items() if content is not None or not states[name]}


def for_review(pieces: Sequence[RecordedChange]) -> dict[str, list[RecordedChange]]:
    """As `by_file`, followed by each repository's git work and each snapshot, under a label in brackets."""
    others: dict[str, list[RecordedChange]] = {}
    for piece in pieces:
        if folder := repository_of(piece.change.name):
            others.setdefault("[git]" if folder == "." else f"[git in {folder}]", []).append(piece)
        elif not piece.change.of_path:
            others.setdefault(f"[{display_name(piece.change.name)}]", []).append(piece)
    return by_file(pieces) | others


def letter(pieces: Sequence[RecordedChange]) -> str:
    """A, D or M, as git marks a file that was added, deleted or modified."""
    if not pieces[0].change.of_path:
        return "M"
    return "A" if pieces[0].change.before is None else "D" if pieces[-1].change.after is None else "M"


def diff_of(contents: Contents, pieces: Sequence[RecordedChange]) -> str:
    """One path's diff. The user's changes between calls are left out: a new diff starts after each."""
    if repository_of(pieces[0].change.name):
        texts = (call.texts.get(change.name, f"changed {change.shown}") for call, change in pieces)
        return "".join(f"{text}\n" for text in texts if text)
    return "".join(part for change in _joined(pieces) for part in _diff(contents, change))


def _joined(pieces: Sequence[RecordedChange]) -> list[Change]:
    runs: list[Change] = []
    for _, change in pieces:
        if runs and runs[-1].after == change.before:
            runs[-1] = runs[-1]._replace(after=change.after)
        else:
            runs.append(change)
    return [run for run in runs if run.before != run.after]


def _diff(contents: Contents, change: Change) -> Iterator[str]:
    name, before, after = change
    name = display_name(name)
    if gap := gap_in(before):
        yield f"{change.shown} changed, and undo has no copy of it: {gap}.\n"
        return
    if any(state and (state.gap or state.is_unread) for state in (before, after)):
        yield f"{change.shown} changed, and is too large to show.\n"
        return
    if before and after and (before.kind, before.mode) != (after.kind, after.mode):
        yield f"{before.kind} {before.mode:o} became {after.kind} {after.mode:o}\n"
    old = _data(contents, before)
    new = _data(contents, after)
    if old is None or new is None:
        yield f"{name}: {DAMAGED}.\n"
    elif old != new:
        names = f"a/{name}" if before else "/dev/null", f"b/{name}" if after else "/dev/null"
        try:
            yield unified(decode(old).text, decode(new).text, *names) or "Only the encoding changed.\n"
        except BinaryError:
            yield f"A binary file, from {len(old):,} to {len(new):,} bytes.\n"
    elif not (before and after):
        yield "An empty file.\n"


def _data(contents: Contents, state: State | None) -> bytes | None:
    if state and state.kind == "link":
        return f"a link to {state.content}\n".encode(errors="backslashreplace")
    return contents.read(state.content) if state and state.kind in ("file", "snapshot") else b""
