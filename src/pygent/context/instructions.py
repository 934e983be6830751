"""Reads instruction files such as `AGENTS.md`, with their imports, and decides what is sent when."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pygent.config.folders import config_folder
from pygent.config.reading import read_text
from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.context.documents import MAX_SUMMARY, split_front_matter
from pygent.errors import UsageError
from pygent.other_agents import instructions as other_agents
from pygent.other_agents.folders import display_name
from pygent.other_agents.instructions import Scope
from pygent.workspace.globs import Globs

BUDGET = 60_000  # Characters of instructions in the system prompt.
MAX_FILES = 300
# These are not on the list of secret files, since the model may read them, but they often hold a token.
_MAY_HOLD_TOKENS = re.compile(r"(?i)(^|/)(\.git/|\.?mcp\.json$|\.(pygent|claude|codex)/[^/]*\.(json|toml|ya?ml)$)")
_LOOKS_LIKE_A_PATH = re.compile(r"^(\.\.?|~)/|\.(mdc?|txt)$")

MayRead = Callable[[str], bool]


@dataclass(frozen=True)
class Instruction:
    """The text of one file.

    Attributes:
        name: The file's path, as it is shown.
        folder: The folder that it applies to, and that its globs are relative to.
        is_cut: Whether `text` is only its start.
    """

    name: str
    text: str
    folder: Path
    scope: Scope = field(default_factory=Scope)
    is_cut: bool = False

    @cached_property
    def essence(self) -> str:
        """The text without its title, comments and layout. It is the same for copies made for different agents."""
        words = other_agents.without_comments(self.text)
        return " ".join(re.sub(r"\A# .*\.md[ \t]*\n", "", words).split())

    def applies_to(self, file: Path) -> bool:
        """Return whether it should be sent along with a file in its folder."""
        return self.scope.always or self._globs.covers(file.relative_to(self.folder).as_posix())

    def cut_to(self, limit: int) -> "Instruction":
        """Return it with at most `limit` characters of its text."""
        if len(self.text) <= limit:
            return self
        return replace(self, text=f"{self.text[:limit]}\n[Read {self.name} for the rest.]", is_cut=True)

    @cached_property
    def _globs(self) -> Globs:
        return Globs(self.scope.globs)


class Instructions:
    """The instructions that a session starts with: the user's, and those from the root down to the user's folder.

    Args:
        settings: The agent's settings.
        may_read: Whether a file of the project, by its relative name, holds no secrets and no rule restricts it.

    Attributes:
        in_prompt: What the system prompt holds: each text once, within `BUDGET`.
        conditional: The files that apply only to some files or tasks.
        repeated: The names of files that only repeat another.
        problems: What was skipped, and why.
    """

    def __init__(self, settings: Settings, may_read: MayRead) -> None:
        self._settings = settings
        self._may_read = may_read
        self._root = settings.root
        self._start = settings.provenance.start_folder or settings.root
        self._other_agents = settings.other_agents.enabled
        self._files_read = 0
        self.problems: list[str] = []
        found = list(self._read_all())
        always = _each_text_once(each for each in found if each.scope.always)
        self._essences = {each.essence for each in always}
        limit = _fair_share([len(each.text) for each in always])
        self.in_prompt = [each.cut_to(limit) for each in always]
        self.conditional = [each for each in found if not each.scope.always and each.essence not in self._essences]
        used = {each.name for each in (*always, *self.conditional)}
        self.repeated = list(dict.fromkeys(each.name for each in found if each.name not in used))
        if cut := [each.name for each in self.in_prompt if each.is_cut]:
            self.problems.append(
                f"The instructions exceed {BUDGET:,} characters, so the model gets only the start of: {', '.join(cut)}."
            )

    def sections(self) -> Iterator[str]:
        """The sections of the system prompt."""
        for each in self.in_prompt:
            yield f"# Instructions from {each.name}\n\n{each.text}"
        described = {each.name: each.scope.description for each in self.conditional if not each.scope.globs}
        if lines := [f"- {name}: {text[:MAX_SUMMARY]}" for name, text in described.items() if text]:
            yield "\n".join(["More instructions. Read a file first when it fits the task:", *lines])[: BUDGET // 6]

    def for_file(self, file: Path) -> list[Instruction]:
        """The instructions that apply to a file of the project and are not in the prompt, the nearest last."""
        self._files_read = 0
        found = [each for each in self.conditional if file.is_relative_to(each.folder)]
        for folder in reversed(file.parents):
            if folder.is_relative_to(self._root) and not self._start.is_relative_to(folder):
                found += self._read_folder(folder)
        return _each_text_once(each for each in found if each.applies_to(file) and each.essence not in self._essences)

    def report(self) -> Iterator[tuple[str, str]]:
        """The name of each file, and what is done with it."""
        for each in self.in_prompt:
            yield each.name, f"in the prompt, {'cut to ' if each.is_cut else ''}{len(each.text):,} characters"
        for each in self.conditional:
            if each.scope.globs:
                yield each.name, f"sent with the first file that matches {', '.join(each.scope.globs)}"
            elif each.scope.description:
                yield each.name, "listed in the prompt, for the model to read when it fits"
            else:
                yield each.name, "sent only if you attach it with @"
        for name in self.repeated:
            yield name, "not sent, since it repeats another file"

    def _read_all(self) -> Iterator[Instruction]:
        own = [config_folder() / "AGENTS.md"]
        if self._other_agents:
            own = [*other_agents.user_files(), *own, config_folder() / "CLAUDE.md"]
        for path in own:
            yield from self._read(path, self._root, boundary=None)
        for path in other_agents.outer_files(self._root) if self._other_agents else ():
            yield from self._read(path, self._root, boundary=path.parent)
        yield from self._read(self._root / ".pygent" / "prompt.md", self._root, boundary=self._root)
        for folder in (*reversed(self._start.parents), self._start):
            if folder.is_relative_to(self._root):
                yield from self._read_folder(folder)

    def _read_folder(self, folder: Path) -> Iterator[Instruction]:
        for path in (folder / "AGENTS.md", *(other_agents.folder_files(folder) if self._other_agents else ())):
            yield from self._read(path, folder, boundary=self._root)

    def _read(self, first: Path, folder: Path, *, boundary: Path | None) -> Iterator[Instruction]:
        """Read a file and then its imports, none of which may be outside `boundary`."""
        if not os.path.isfile(first):
            return
        scope = Scope()
        queue = [(first, 0)]
        seen = {os.path.realpath(first)}
        for path, depth in queue:
            name = display_name(path, self._root)
            try:
                text = self._text(path, name, boundary)
                if other_agents.has_front_matter(Path(name)):
                    fields, text = split_front_matter(text, name)
                    scope = other_agents.scope_of(path, fields) if path is first else scope
            except UsageError as error:
                self._note(f"Skipped {error}")
                continue
            text = other_agents.without_comments(text) if path.name.startswith("CLAUDE.") else text.strip()
            imported = list(self._imports(text, path, folder)) if self._other_agents else []
            only_imports = len(imported) == len(text.split())
            if not only_imports:
                text = text if path is first else redact(text, self._settings)
                yield Instruction(name, text, folder, scope if path is first else replace(scope, description=""))
            for target in imported:
                if os.path.realpath(target) in seen:
                    continue
                if depth < other_agents.MAX_IMPORT_DEPTH:
                    seen.add(os.path.realpath(target))
                    queue.append((target, depth + 1))
                else:
                    self._note(f"Skipped {display_name(target, self._root)}: imports nest more than {depth} deep.")

    def _text(self, path: Path, name: str, boundary: Path | None) -> str:
        real = Path(os.path.realpath(path))
        if boundary:
            if not real.is_relative_to(boundary):
                raise UsageError(f"{name}: a repository's instructions cannot use a file from outside it.")
            is_in_project = real.is_relative_to(self._root)
            relative = str(real.relative_to(self._root if is_in_project else boundary))
            if _MAY_HOLD_TOKENS.search(relative) or not self._may_read(relative if is_in_project else str(real)):
                raise UsageError(f"{name}: it may hold secrets, or a rule restricts it.")
        self._files_read += 1
        if self._files_read > MAX_FILES:
            raise UsageError(f"the instruction files after the first {MAX_FILES}.")
        text = read_text(path)
        if "\0" in text:
            raise UsageError(f"{name}: it is not text.")
        return text

    def _imports(self, text: str, path: Path, folder: Path) -> Iterator[Path]:
        for written in list(dict.fromkeys(other_agents.imports_in(text)))[:MAX_FILES]:
            places = (Path(os.path.normpath(base / os.path.expanduser(written))) for base in (path.parent, folder))
            if target := next(filter(os.path.isfile, places), None):
                yield target
            elif _LOOKS_LIKE_A_PATH.search(written) and not os.path.isdir(path.parent / written):
                self._note(f"{display_name(path, self._root)} imports {written[:200]}, which does not exist.")

    def _note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)


def _each_text_once(instructions: Iterable[Instruction]) -> list[Instruction]:
    first: dict[str, Instruction] = {}
    for each in instructions:
        first.setdefault(each.essence, each)
    return list(first.values())


def _fair_share(sizes: list[int]) -> int:
    """The largest limit for each file that keeps them all within the budget. So only the longest are cut."""
    left = BUDGET
    for position, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - position)):
            return share
        left -= size
    return BUDGET
