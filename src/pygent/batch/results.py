"""The results file: one JSON line per task, appended as each one finishes."""

import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from pygent.errors import UsageError
from pygent.events import Result
from pygent.messages import Json, Usage

VERSION = 1
_LINE_START = b'{"version": '


def blank_result(task_id: str, error: str = "") -> Json:
    """Return the result of a task that did not run, with every field that a result has."""
    outcome = asdict(Result("failed", "", "", error=error))
    rest = {"model": "", "seconds": 0.0, "passed": None, "check_output": "", "patch": ""}
    return {"version": VERSION, "id": task_id, **outcome, **rest}


class Results:
    """A results file, which one batch locks at a time. Only the ids and the total stay in memory.

    Raises:
        UsageError: The file is in use, or is not a results file that this pygent reads.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.ids: set[str] = set()
        self.usage = Usage()
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file. Give --out a file, such as results.jsonl.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        try:
            self._lock_and_read()
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[Json]:
        with self.path.open("rb") as file:
            yield from (self._parse(line, number) for number, line in enumerate(file, 1) if line.strip())

    def add(self, result: Json) -> None:
        """Store a result, so that it survives a crash."""
        self._file.write(json.dumps(result).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())
        self._count(result)

    def write_predictions(self, path: Path) -> None:
        """Write the patches as SWE-bench's harness reads them."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            for result in self:
                model = result["model"] or "pygent"
                patch = result["patch"]
                prediction = {"instance_id": result["id"], "model_name_or_path": model, "model_patch": patch}
                print(json.dumps(prediction), file=file)

    def close(self) -> None:
        """Close the file, which releases its lock."""
        self._file.close()

    def _lock_and_read(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another batch is writing to {self.path}. Wait for it, or change --out.") from None
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if _is_torn(line):  # Its task runs again.
                self._file.truncate(self._file.tell() - len(line))
            elif line.strip():
                self._count(self._parse(line, number))
                if not line.endswith(b"\n"):
                    self._file.write(b"\n")
                    self._file.flush()

    def _count(self, result: Json) -> None:
        self.ids.add(result["id"])
        self.usage += Usage(**result["usage"])

    def _parse(self, line: bytes, number: int) -> Json:
        try:
            result: Json = json.loads(line)
            if result["version"] > VERSION:
                raise UsageError(f"{self.path} was written by a newer pygent. Upgrade, or change --out.")
            Usage(**result["usage"])
            return blank_result(result["id"]) | result
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{self.path}, line {number}: not a result. Remove that line, or change --out.") from None


def _is_torn(line: bytes) -> bool:
    """Return whether a line is the start of a result that a crash cut off."""
    if line.endswith(b"\n") or not _LINE_START.startswith(line[: len(_LINE_START)]):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False
