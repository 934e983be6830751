"""The command that runs a project's tests, and the environment that it runs in."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pygent.config.project import detect
from pygent.config.settings import Settings
from pygent.errors import ToolError

HOW_TO_SET = "Run them with the shell, or ask the user to set test_command under [project] in .pygent/config.toml."
_WRAPPER = re.compile(r"^((uv|poetry|pdm) run )?(\S*python[\d.]* -m )?(\S*/(?=pytest\b))?")
_COSMETIC = re.compile(
    r" (-[qvxs]+|-n ?(auto|\d+)|-r[a-zA-Z]+|--(quiet|verbose|no-header|tb=\w+|color=\w+)|2>&1)(?= |$)"
)


@dataclass(frozen=True)
class Runner:
    """A project's test command. `detected` is true if it came from the manifest and not from a setting."""

    command: str
    root: Path
    detected: bool

    @classmethod
    def of(cls, settings: Settings) -> "Runner":
        """The project's current test runner. Raises a `ToolError` if it has none."""
        if not (command := (settings.project.test_command or detect(settings.root).test_command or "").strip()):
            raise ToolError(f"No test runner was found for this project's tests. {HOW_TO_SET}")
        return cls(command, settings.root, not settings.project.test_command)

    def line(self, target: str | None) -> str:
        """The command line for some or all of the tests. The target is quoted, so it cannot add shell syntax."""
        if not (target := (target or "").strip()) or target == ".":
            return self.command
        try:
            is_path = os.path.exists(self.root / target.partition("::")[0])
            words = [target] if is_path else shlex.split(target)
        except ValueError as error:
            raise ToolError(f"The target cannot be read: {error}. Give a test file or a test's name.") from None
        command = self.command
        if re.fullmatch(r"npm (run )?\S+", command):
            command += " --"
        elif "-m unittest" in command:
            command = command.partition(" discover")[0]
        elif command == "cargo test" and (file := re.fullmatch(r"tests/([\w-]+)\.rs", target)):
            words = ["--test", file[1]]
        elif command.endswith(" ./..."):
            if is_path:  # Go tests a whole package, and reads a folder without "./" as an import path.
                folder = os.path.dirname(target) if target.endswith(".go") else target
                words = [f"./{os.path.relpath(self.root / folder, self.root)}"]
            if all(word.startswith(".") for word in words):
                command = command.removesuffix(" ./...")
            elif not words[0].startswith("-"):
                command += " -run"
        return f"{command} {shlex.join(words)}"

    def is_full_run(self, line: str) -> bool:
        """Whether a shell line runs all the tests and exits with their status."""
        line = re.sub(rf"^cd (\.|{re.escape(shlex.quote(str(self.root)))})/? && ", "", line.strip())
        ours, theirs = (
            _COSMETIC.sub("", _WRAPPER.sub("", text)).replace("npm run test", "npm test")
            for text in (self.command, line)
        )
        return ours == theirs

    def variables(self, base: Mapping[str, str], *, offline: bool = False) -> dict[str, str]:
        """The environment variables to add to `base`, so that the project's own programs come first on PATH.

        Raises:
            ToolError: The runner is not installed there.
        """
        env = {"NO_COLOR": "1", "PYTEST_ADDOPTS": f"--tb=short {base.get('PYTEST_ADDOPTS', '')}"}
        venv = next(
            (folder for name in (".venv", "venv") if (folder := self.root / name).joinpath("bin").is_dir()), None
        )
        folders = [*([venv / "bin"] if venv else []), self.root / "node_modules/.bin", base.get("PATH", os.defpath)]
        env["PATH"] = os.pathsep.join(map(str, folders))
        if venv:
            env["VIRTUAL_ENV"] = str(venv)
            if offline:  # After any edit of pyproject.toml, `uv run` would go to the index.
                env["UV_NO_SYNC"] = "1"
        program = self.command.split()[0]
        # A pytest from elsewhere would not see the packages in the project's virtual environment.
        places = str(venv / "bin") if venv and program == "pytest" else env["PATH"]
        if (self.detected or program == "pytest") and not shutil.which(program, path=places):
            where = f"in {venv.name}" if venv and program == "pytest" else "on PATH"
            raise ToolError(f"The tests need {program}, which is not installed {where}. {HOW_TO_SET}")
        if self.detected and program == "pytest":  # As `python -m pytest` would, for a project that is not installed.
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self.root), base.get("PYTHONPATH")]))
        return env
