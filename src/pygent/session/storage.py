"""A project's sessions, whichever backend holds each."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Protocol

from pygent.config.folders import REAL_PROJECTS, WORKTREES, draft_folder, drafts_folder, project_state
from pygent.config.private import try_lock
from pygent.config.settings import Settings
from pygent.errors import PygentError, UsageError
from pygent.messages import AssistantMessage, Message
from pygent.session.format import decode, from_lines
from pygent.session.jsonl import JsonSessions
from pygent.session.models import Entry, Header, Log, Session, Summary, new_id
from pygent.session.prompts import forget_prompt

SUB_AGENT = "sub-"  # How the id of a sub-agent's conversation starts.


class Backend(Protocol):
    """Storage for sessions. `SessionStore` handles locks, id prefixes and the format."""

    def ids(self) -> list[str]:
        """The ids, in no order."""

    def summaries(self) -> Iterator[Summary]:
        """A summary of each session, in no order."""

    def lines(self, session_id: str) -> Iterator[bytes]:
        """The header and the entries, as stored."""

    def title(self, session_id: str) -> str:
        """The name that the user gave a session, if any."""

    def log(self, header: Header) -> Log:
        """Open a session for appending, and create it if it is missing."""

    def add(self, session: Session) -> None:
        """Store a complete session that is not stored here yet."""

    def rename(self, session_id: str, title: str) -> None:
        """Name a session."""

    def delete(self, session_id: str) -> None:
        """Remove a session."""


class SessionStore:
    """The sessions of one project. New ones go to the configured backend; those of either can be used.

    Methods accept any unique prefix of an id, and raise a `UsageError` if there is no such session.

    Attributes:
        notices: Why the latest listing was incomplete, if it was.
    """

    def __init__(self, settings: Settings) -> None:
        self.notices: list[str] = []
        self._root = settings.root
        self._state = project_state(settings.root)
        self._draft = draft_folder(settings.root)
        self._json = JsonSessions(REAL_PROJECTS.get(settings.root, settings.root), self._state)
        self._database = self._state / "sessions.sqlite"
        self._default: Backend = self._sqlite() if settings.storage.backend == "sqlite" else self._json

    def create(self, parent: str | None = None) -> Session:
        """A new session, or a sub-agent's conversation in the session `parent`. Nothing is written until needed."""
        session = Session(Header(_sub_agent_prefix(parent) + new_id()[:6]) if parent else None)
        session.log = _LockedLog(self._default, session.header, self._lock_file(session.id))
        if self._draft and not parent:
            (self._draft / f"{session.id}.session").touch()
        if self._default is self._json and self._json.notice:
            session.notices.append(self._json.notice)
        return session

    def open(self, prefix: str) -> Session:
        """Open and lock a session. This fails if it is in use or has a newer format."""
        backend, session_id = self._find(prefix)
        if (draft := self._draft_of(session_id)) and draft != self._draft:
            raise UsageError(f"Session {session_id} works in a draft. Continue it with: pygent --draft {draft.name}")
        lock = _lock(self._lock_file(session_id))
        try:
            session = _read(backend, session_id)
        except BaseException:
            lock.close()
            raise
        session.log = _LockedLog(backend, session.header, self._lock_file(session_id), lock)
        session.notices += self.notices
        return session

    def latest(self) -> Session:
        """Open the newest session that this user has opened here before, and so never one that came with a clone."""
        if session_id := self.latest_id():
            return self.open(session_id)
        others = " To open another, see `pygent sessions list` and use --resume ID." if self.summaries() else ""
        raise UsageError(f"This project has no session of yours to continue. Start one without --continue.{others}")

    def latest_id(self) -> str | None:
        """The session that `latest` opens. A draft and the project each have their own."""
        ids = (summary.id for summary in self.summaries() if self._lock_file(summary.id).exists())
        return next((session_id for session_id in ids if self._draft_of(session_id) == self._draft), None)

    def draft_of(self, prefix: str) -> str | None:
        """The name of the draft that a session works in, as long as that draft exists."""
        draft = self._draft_of(self._find(prefix)[1])
        return draft.name if draft else None

    def read(self, prefix: str) -> Session:
        """Read a session without locking it. This works while it is in use."""
        return _read(*self._find(prefix))

    def summaries(self) -> list[Summary]:
        """All sessions, newest first, without the conversations of their sub-agents."""
        return [summary for summary in self._all_summaries() if not summary.id.startswith(SUB_AGENT)]

    def sub_agents(self, parent: str) -> list[Summary]:
        """The conversations of a session's sub-agents, newest first."""
        return [summary for summary in self._all_summaries() if summary.id.startswith(_sub_agent_prefix(parent))]

    def search(self, text: str) -> list[Summary]:
        """The sessions whose title, messages or calls contain some text, ignoring case, newest first."""
        found = []
        for backend in self._backends():
            for summary in backend.summaries():
                with suppress(OSError, UsageError):
                    if (excerpt := _excerpt(backend.lines(summary.id), text)) or text.lower() in summary.title.lower():
                        found.append(replace(summary, excerpt=excerpt))
        return _newest_first(found)

    def fork(self, prefix: str, at: str | None = None) -> str:
        """Copy a session's conversation, up to and including the entry `at`, to a new session. Returns the new id."""
        source = self.read(prefix)
        ids = [entry.id for entry in source.entries]
        if at is not None and at not in ids:
            raise UsageError(f'Session {source.id} has no entry "{at}". Its JSON export shows the ids.')
        copy = Session(entries=Session(entries=source.entries[: ids.index(at) + 1 if at else None]).branch)
        copy.title = source.title
        return self.add(copy)

    def add(self, session: Session) -> str:
        """Store a session from elsewhere. Returns its id, which is a new one if its own is taken."""
        taken = any(session.id in backend.ids() for backend in self._backends())
        stored = Session(replace(session.header, id=Header().id) if taken else session.header, session.entries)
        with closing(_lock(self._lock_file(stored.id))):
            self._default.add(stored)
            if session.title:
                self.rename(stored.id, session.title)
        return stored.id

    def rename(self, prefix: str, title: str) -> None:
        """Set a session's title. With an empty title, its first user message is shown instead."""
        backend, session_id = self._find(prefix)
        backend.rename(session_id, " ".join(title.split())[:200])

    def delete(self, prefix: str) -> str:
        """Remove a session that is not in use, with its sub-agents' conversations. Returns its whole id."""
        backend, session_id = self._find(prefix)
        with closing(_lock(self._lock_file(session_id))):
            backend.delete(session_id)
            forget_prompt(self._root, session_id)
            self._lock_file(session_id).unlink()
        for summary in () if session_id.startswith(SUB_AGENT) else self.sub_agents(session_id):
            self.delete(summary.id)
        return session_id

    def guarded(self) -> AbstractContextManager[None]:
        """A context manager around a command, which restores any sessions that the command deletes."""
        return self._json.guarded()

    def _all_summaries(self) -> list[Summary]:
        return _newest_first([summary for backend in self._backends() for summary in backend.summaries()])

    def _find(self, prefix: str) -> tuple[Backend, str]:
        found = {name: backend for backend in self._backends() for name in backend.ids() if name.startswith(prefix)}
        if prefix in found:
            return found[prefix], prefix
        if not found or not prefix:
            hint = " ".join(self.notices) or "Run `pygent sessions list` to see the sessions."
            raise UsageError(f'No session "{prefix}" in this project. {hint}')
        if len(found) > 1:
            some = ", ".join(sorted(found)[:5])
            raise UsageError(f'{len(found)} sessions start with "{prefix}" ({some}). Give more of the id.')
        session_id, backend = found.popitem()
        return backend, session_id

    def _backends(self) -> list[Backend]:
        """The backends that can be read. An unreadable database must not hide the JSON sessions."""
        self._adopt_from_removed_worktrees()
        self.notices = []
        if self._database.exists():
            try:
                (database := self._sqlite()).title("")
                return [self._json, database]
            except PygentError as error:
                self.notices = [str(error)]
        return [self._json]

    def _draft_of(self, session_id: str) -> Path | None:
        drafts = self._draft.parent if self._draft else drafts_folder(self._root)
        return next((marker.parent for marker in drafts.glob(f"*/{session_id}.session")), None)

    def _adopt_from_removed_worktrees(self) -> None:
        """Take over the sessions of `--worktree` checkouts that are gone, from their backups in the state folder."""
        for link in (self._state / WORKTREES).glob("*"):
            if not link.exists():
                state = self._state.parent / link.name
                link.unlink()
                for session in _sessions_left_in(state):
                    self.add(session)

    def _sqlite(self) -> Backend:
        from pygent.session.sqlite import SqliteSessions

        return SqliteSessions(self._database)

    def _lock_file(self, session_id: str) -> Path:
        """The lock file is outside the project, safe from commands. It also marks the session as this user's."""
        return self._state / "locks" / session_id


class _LockedLog:
    """A session's lock and its backend's log. Both are opened on first use."""

    def __init__(self, backend: Backend, header: Header, lock_file: Path, lock: BinaryIO | None = None) -> None:
        self._backend = backend
        self._header = header
        self._lock_file = lock_file
        self._lock = lock
        self._log: Log | None = None

    def append(self, entry: Entry) -> None:
        self._lock = self._lock or _lock(self._lock_file)
        self._log = self._log or self._backend.log(self._header)
        self._log.append(entry)

    def close(self) -> None:
        for held in (self._log, self._lock):
            if held:
                held.close()
        self._log = self._lock = None


def _sessions_left_in(state: Path) -> Iterator[Session]:
    from pygent.session.sqlite import SqliteSessions

    for path in sorted((state / "spares").glob("*.jsonl"), key=lambda path: path.stat().st_mtime):
        with suppress(OSError, PygentError), path.open("rb") as lines:
            yield from_lines(path.stem, lines)
    if (state / "sessions.sqlite").exists():
        with suppress(PygentError):
            database = SqliteSessions(state / "sessions.sqlite")
            yield from (_read(database, session_id) for session_id in database.ids())


def _sub_agent_prefix(parent: str) -> str:
    return f"{SUB_AGENT}{parent[-48:]}-"


def _lock(path: Path) -> BinaryIO:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if lock := try_lock(path):
        return lock
    raise UsageError(f"Session {path.name} is open in another pygent. Close that one, or fork the session.")


def _read(backend: Backend, session_id: str) -> Session:
    session = from_lines(session_id, backend.lines(session_id))
    session.title = backend.title(session_id)
    return session


def _newest_first(summaries: list[Summary]) -> list[Summary]:
    return sorted(summaries, key=lambda summary: summary.updated, reverse=True)


def _excerpt(lines: Iterator[bytes], text: str) -> str:
    """The text around the first match. For speed, a line is parsed only if it contains the query's longest word."""
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    hint = max(re.findall(r"[a-z0-9_]*", text.lower()), key=len).encode()
    for line in lines:
        entry = decode(line) if hint in line.lower() else None
        if entry and entry.message and (match := pattern.search(words := _words(entry.message))):
            return " ".join(words[max(match.start() - 30, 0) : match.end() + 50].split())
    return ""


def _words(message: Message) -> str:
    calls = message.tool_calls if isinstance(message, AssistantMessage) else ()
    values = [value for call in calls for value in call.arguments.values()]
    return " ".join([message.text, *(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)])
