"""A task's own copy of its repository."""

import os
import re
import shutil
from pathlib import Path

from pygent.batch.tasks import Task
from pygent.errors import PygentError
from pygent.workspace.own_git import without_repository
from pygent.workspace.process import Launch, run

MAX_PATCH_BYTES = 20_000_000


class Clone:
    """A repository in a scratch folder. Each git command may take `timeout` seconds."""

    def __init__(self, scratch: Path, timeout: float) -> None:
        self.root = scratch / "repo"
        self._scratch = scratch
        self._timeout = timeout
        self._base = ""

    async def make(self, task: Task) -> None:
        """Check out the task's starting point, with no remote that a push could reach."""
        self.root.mkdir()
        if task.files:
            await self._commit(task.files)
        else:
            await self._git("clone", "-q", "--no-hardlinks", "--origin=origin", "--", task.repo, ".")
            if task.ref:
                await self._git("checkout", "-q", task.ref, "--")
            await self._git("remote", "remove", "origin")
        self._base = (await self._git("rev-parse", "--verify", "HEAD")).split()[-1]

    async def patch(self) -> str:
        """Return a patch of everything that differs from the starting point, committed or not, for `git apply`."""
        index = self._scratch / "index"  # A copy, so that the check sees the index as the agent left it.
        if (self.root / ".git/index").exists():
            shutil.copy2(self.root / ".git/index", index)
        await self._git("add", "--all", GIT_INDEX_FILE=str(index))
        patches = await self._diff(index, attributes="")
        if not all(map(_is_utf8, patches)):  # JSON cannot carry those bytes, but it can carry git's binary form.
            binary = await self._diff(index, attributes="* -diff")
            patches = [plain if _is_utf8(plain) else coded for plain, coded in zip(patches, binary, strict=True)]
        return b"".join(patches).decode(errors="surrogateescape")

    async def _diff(self, index: Path, attributes: str) -> list[bytes]:
        """Return each file's patch. Unlike `git diff`, `diff-index` ignores the user's colours and prefixes."""
        patch = self._scratch / "patch"
        rules = self._scratch / "attributes"
        rules.write_text(attributes)
        arguments = ("--cached", "--patch", "--binary", f"--output={patch}", self._base)
        paths = (".", ":(exclude,glob)**/__pycache__/**")
        config = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.attributesFile", "GIT_CONFIG_VALUE_0": str(rules)}
        await self._git("diff-index", *arguments, "--", *paths, GIT_INDEX_FILE=str(index), **config)
        if patch.stat().st_size > MAX_PATCH_BYTES:
            raise PygentError(f"The patch is over {MAX_PATCH_BYTES:,} bytes. Add build output to .gitignore.")
        return re.split(rb"(?m)^(?=diff --git )", patch.read_bytes())

    async def _commit(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")
        identity = {f"GIT_{who}_{what}": "pygent" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        for arguments in (["init", "-q"], ["add", "--all"], ["commit", "-q", "-m", "Start"]):
            await self._git(*arguments, GIT_CONFIG_GLOBAL=os.devnull, **identity)

    async def _git(self, *arguments: str, **variables: str) -> str:
        environment = without_repository(dict(os.environ)) | variables
        done = await run(Launch(["git", *arguments], self.root, environment), self._timeout)
        if done.status != 0:
            reason = "it ran out of time" if done.status is None else done.output.strip()[-500:]
            raise PygentError(f"git {arguments[0]} failed: {reason}")
        return done.output


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
