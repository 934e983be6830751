"""Runs git in one repository, so that it starts no hook, filter or other program. The repository may be hostile."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from pygent.workspace import git
from pygent.workspace.git_head import common_folder, git_folder
from pygent.workspace.own_git import GitError, plain_environment
from pygent.workspace.process import Launch

TIMEOUT = 120


class Repository:
    """One work tree, and its git folders.

    Attributes:
        folder: Holds its HEAD and its index.
        common: Holds the refs and objects, which all work trees of a repository share.
    """

    def __init__(self, work_tree: Path) -> None:
        self.work_tree = work_tree
        self.folder = git_folder(work_tree)
        self.common = common_folder(self.folder)

    def read(self, *arguments: str, stdin: str = "") -> str:
        """Run a command that changes nothing, and return its output."""
        return self._run([], arguments, stdin, {})

    def write(self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """Run a command that writes refs, objects or the index, and return its output."""
        return self._run(self._programs_off, arguments, stdin, env or {})

    def types(self, names: Iterable[str]) -> dict[str, tuple[str, str]]:
        """Return the id and the type of each object that exists, by the name that it was asked for."""
        asked = list(names)
        lines = self.read("cat-file", "--batch-check", stdin="".join(f"{name}\n" for name in asked)).splitlines()
        answers = {name: line.split() for name, line in zip(asked, lines, strict=True)}
        return {name: (words[0], words[1]) for name, words in answers.items() if len(words) == 3}

    @cached_property
    def _programs_off(self) -> list[str]:
        """Options that turn off each filter, which writing the index can run, and each hook in the config."""
        options = []
        for key in self.read("config", "-z", "--name-only", "--list").split("\0"):
            section = key.rpartition(".")[0]
            if section.startswith(("filter.", "hook.")) and "=" in section:
                raise GitError(f"git's config has a section that cannot be turned off: {section}")
            if section.startswith("filter."):
                options += [f"{section}.{setting}" for setting in ("clean=", "smudge=", "process=", "required=false")]
            elif section.startswith("hook."):
                options.append(f"{section}.enabled=false")
        return [word for option in dict.fromkeys(options) for word in ("-c", option)]

    def _run(self, options: list[str], arguments: Iterable[str], stdin: str, extra: Mapping[str, str]) -> str:
        env = plain_environment() | {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self.work_tree),
            "GIT_LITERAL_PATHSPECS": "1",
            **extra,
        }
        launch = git.command(Launch([], self.work_tree, env), [*options, *arguments], reading=True)
        try:
            done = subprocess.run(
                launch.argv,
                cwd=launch.cwd,
                env=launch.env,
                input=os.fsencode(stdin),
                capture_output=True,
                timeout=TIMEOUT,
                start_new_session=True,  # Ctrl+C must not stop it halfway.
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"git could not be run: {error}") from None
        if done.returncode:
            said = os.fsdecode(done.stderr).strip().partition("\n")[0]
            raise GitError(said.removeprefix("fatal: ").removeprefix("error: ") or "git failed")
        return os.fsdecode(done.stdout)
