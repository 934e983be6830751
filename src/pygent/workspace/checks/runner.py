"""The command that runs a project's tests, and the environment that it runs in."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pygent.config.project import find_virtual_environment, package_folder, project_facts
from pygent.config.settings import Settings
from pygent.errors import ToolError

HOW_TO_SET = "Run them with the shell, or ask the user to set test_command under [project] in .pygent/config.toml."
_WRAPPER = re.compile(r"^((uv|poetry|pdm) run )?(\S*python[\d.]* -m )?(\S*/(?=pytest\b))?")
_COSMETIC = re.compile(
    r" (-[qvxs]+|-n ?(auto|\d+)|-r[a-zA-Z]+|--(quiet|verbose|no-header|tb=\w+|color=\w+)|2>&1)(?= |$)"
)


@dataclass(frozen=True)
class Runner:
    """A project's test command.

    Attributes:
        root: The project's folder.
        folder: Where the command runs: the root, or the package of a monorepo that the user started in.
        detected: Whether it came from a manifest, and not from a setting.
    """

    command: str
    root: Path
    folder: Path
    detected: bool

    @classmethod
    def of(cls, settings: Settings) -> "Runner":
        """The project's current test runner. Raises a `ToolError` if it has none."""
        if not (command := (project_facts(settings).test_command or "").strip()):
            raise ToolError(f"No test runner was found for this project's tests. {HOW_TO_SET}")
        return cls(command, settings.root, package_folder(settings), not settings.project.test_command)

    def line(self, target: str | None) -> str:
        """The command line for some or all of the tests. The target is quoted, so it cannot add shell syntax."""
        if not (target := (target or "").strip()) or target == ".":
            return self.command
        target = target.removeprefix(f"{self.folder.relative_to(self.root)}/") or "."
        try:
            is_path = os.path.exists(self.folder / target.partition("::")[0])
            words = [target] if is_path else shlex.split(target)
        except ValueError as error:
            raise ToolError(f"The target cannot be read: {error}. Give a test file or a test's name.") from None
        command = self.command
        if re.fullmatch(r"npm (run )?\S+", command):
            command += " --"
        elif "-m unittest" in command:
            command, is_discovered, _ = command.partition(" discover")
            words = self._unittest_arguments(target, is_discovered=bool(is_discovered)) if is_path else words
        elif command.startswith("cargo test") and (file := re.fullmatch(r"tests/([\w-]+)\.rs", target)):
            words = ["--test", file[1]]
        elif command.endswith(" ./..."):
            if is_path:  # Go tests a whole package, and reads a folder without "./" as an import path.
                folder = os.path.dirname(target) if target.endswith(".go") else target
                words = [f"./{os.path.relpath(self.folder / folder, self.folder)}"]
            if all(word.startswith(".") for word in words):
                command = command.removesuffix(" ./...")
            elif not words[0].startswith("-"):
                command += " -run"
        return f"{command} {shlex.join(words)}"

    def is_full_run(self, line: str) -> bool:
        """Whether a shell line runs all the tests and exits with their status."""
        move = re.match(r"""cd (?:'([^']*)'|"([^"]*)"|(\S+)) && """, line.strip())
        folder = (move[1] or move[2] or move[3] or ".") if move else "."
        if os.path.normpath(self.root / folder) != str(self.folder):
            return False
        return self.is_whole_suite(line.strip()[move.end() if move else 0 :])

    def is_whole_suite(self, line: str) -> bool:
        """Return whether a line is the test command, apart from options that only change its output."""
        ours, theirs = (
            _COSMETIC.sub("", _WRAPPER.sub("", text)).replace("npm run test", "npm test")
            for text in (self.command, line)
        )
        return ours == theirs

    def variables(self, base: Mapping[str, str]) -> dict[str, str]:
        """The environment variables to add to `base`, so that the project's own programs come first on PATH.

        Raises:
            ToolError: The runner is not installed there.
        """
        env = {"NO_COLOR": "1", "PYTEST_ADDOPTS": f"--tb=short {base.get('PYTEST_ADDOPTS', '')}"}
        venv = find_virtual_environment(self.folder) or find_virtual_environment(self.root)
        node_programs = dict.fromkeys(folder / "node_modules/.bin" for folder in (self.folder, self.root))
        folders = [*([venv / "bin"] if venv else []), *node_programs, base.get("PATH", os.defpath)]
        env["PATH"] = os.pathsep.join(map(str, folders))
        if venv:
            env["VIRTUAL_ENV"] = str(venv)
        program = self.command.split()[0]
        # A pytest from elsewhere would not see the packages in the project's virtual environment.
        places = str(venv / "bin") if venv and program == "pytest" else env["PATH"]
        if (self.detected or program == "pytest") and not shutil.which(program, path=places):
            where = f"in {venv.name}" if venv and program == "pytest" else "on PATH"
            raise ToolError(f"The tests need {program}, which is not installed {where}. {HOW_TO_SET}")
        if self.detected and program == "pytest":  # As `python -m pytest` would, for a project that is not installed.
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self.folder), base.get("PYTHONPATH")]))
        return env

    def covers(self, name: str) -> bool:
        """Return whether a file is in the folder that these tests are for."""
        return (self.root / name).is_relative_to(self.folder) or os.path.isabs(name)

    def _unittest_arguments(self, target: str, *, is_discovered: bool) -> list[str]:
        """Convert a folder, a file or a pytest-style id, since unittest takes only dotted names."""
        path, *names = target.split("::")
        if (self.folder / path).is_dir():
            return ["discover", "-s", path, *(["-t", "."] if (self.folder / path / "__init__.py").exists() else [])]
        if not is_discovered:
            return [".".join([*Path(path).with_suffix("").parts, *names])]
        patterns = ["-k", f"*.{'.'.join(names)}", "-k", f"*.{'.'.join(names)}.*"] if names else []
        return ["discover", "-s", os.path.dirname(path) or ".", "-p", os.path.basename(path), *patterns]
