"""Runs git outside the sandbox on data from inside. It gets an empty git folder, so that no config or hook applies."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import BinaryIO

from pygent.workspace.sandbox.git.state import UnsafeChangeError

TIMEOUT = 600


class Index:
    """The entries of an index, as `git ls-files` lists them. Two indexes that stage the same are equal.

    Attributes:
        submodules: The paths of its gitlinks.
    """

    def __init__(self, listing: bytes = b"") -> None:
        self.listing = b"\0" + listing
        self.submodules = {os.fsdecode(name) for name in re.findall(rb"\0. 160000 [^\t]+\t([^\0]+)", self.listing)}

    def files(self, paths: Collection[str], *, skipped: bool) -> list[str]:
        """The merged files at or below some paths that have the skip-worktree bit, or that do not."""
        if not paths:
            return []
        names = b"|".join(re.escape(os.fsencode(path)) for path in paths)
        pattern = rb"\0[%s] \d+ \w+ 0\t((?:%s)(?:/[^\0]+)?)(?=\0)" % (b"Ss" if skipped else b"Hh", names)
        return [os.fsdecode(name) for name in re.findall(pattern, self.listing)]


class Plumbing:
    """The git commands that one repository's mirror needs.

    Attributes:
        algorithm: The repository's hash function.
    """

    def __init__(self, git: str, private: Path, objects: Path, algorithm: str) -> None:
        self.algorithm = algorithm
        self._git = git
        self._folder = Path(tempfile.mkdtemp(dir=private))
        self._objects = objects
        for name in ("refs", "empty"):
            (self._folder / name).mkdir()
        (self._folder / "HEAD").write_text("ref: refs/heads/none\n")
        if algorithm == "sha256":
            config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
            (self._folder / "config").write_text(config)

    def read_index(self, content: bytes | None) -> Index:
        """List an index."""
        if content is None:
            return Index()
        (self._folder / "index").write_bytes(content)
        return Index(self._run(["ls-files", "-z", "--stage", "-v"]))

    def set_skip_worktree(self, content: bytes, names: Sequence[str], *, skip: bool) -> bytes:
        """Return an index with the skip-worktree bit of some files set or cleared."""
        if not names:
            return content
        (self._folder / "index").write_bytes(content)
        option = "--skip-worktree" if skip else "--no-skip-worktree"
        self._run(["update-index", "-z", option, "--stdin"], b"".join(os.fsencode(name) + b"\0" for name in names))
        return (self._folder / "index").read_bytes()

    def add_pack(self, pack: BinaryIO, *, is_promisor: bool) -> None:
        """Store a pack in the repository. git computes each object's name itself."""
        self._run(["index-pack", "--stdin", *(["--promisor"] if is_promisor else [])], pack)

    def _run(self, args: Sequence[str], stdin: BinaryIO | bytes = b"") -> bytes:
        env = {"GIT_DIR": str(self._folder), "GIT_OBJECT_DIRECTORY": str(self._objects), "GIT_CONFIG_NOSYSTEM": "1"}
        try:
            done = subprocess.run(
                [self._git, *args],
                cwd=self._folder / "empty",
                env=env,
                input=stdin if isinstance(stdin, bytes) else None,
                stdin=None if isinstance(stdin, bytes) else stdin,
                capture_output=True,
                timeout=TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise UnsafeChangeError(f"git {args[0]} took over {TIMEOUT} s") from None
        if done.returncode:
            raise UnsafeChangeError(f"git {args[0]} failed ({done.stderr.decode(errors='replace').strip()[:200]})")
        return done.stdout
