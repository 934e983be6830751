"""Records writes that pygent makes itself, outside any tool call, as one turn that can be undone."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pygent.config.settings import Settings
from pygent.session.models import Session, new_id
from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.recorder import Recorder
from pygent.workspace.undo.store import UndoStore


@contextmanager
def recorded_writes(
    settings: Settings, title: str, paths: Iterable[Path], session: Session | None = None
) -> Iterator[None]:
    """Record what the `with` block does to these resolved paths. A folder does not stand for its contents. Blocks."""
    with closing(Recorder(UndoStore(settings))) as recorder:
        opened = recorder.begin(CallRecord.of(new_id(), title, session), paths, scan=False)
        try:
            yield
        finally:
            recorder.end(opened)
