"""Other agents' instruction files: where they are, when each applies, and which files it imports."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pygent.messages import Json
from pygent.other_agents.folders import claude_folder, codex_folder
from pygent.other_agents.patterns import parse_globs

MAX_IMPORT_DEPTH = 5

_PLAIN_FILES = (
    "AGENTS.override.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "CLAUDE.local.md",
    ".cursorrules",
    ".github/copilot-instructions.md",
)
_RULE_FOLDERS = {
    ".claude/rules": (".md",),
    ".cursor/rules": (".mdc", "RULE.md"),
    ".github/instructions": (".instructions.md",),
}
_EVERY_FILE = {"*", "**", "**/*"}
_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]*`"
_IMPORT = re.compile(rf"{_CODE}|(?<![^\s(*_])@(?P<path>(?:\\ |[^\s`])+)", re.MULTILINE | re.DOTALL)
_COMMENT = re.compile(rf"{_CODE}|^(?P<comment><!--(?:(?!<!--).)*?-->[ \t]*\n?)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Scope:
    """When an instruction file is sent.

    Attributes:
        always: Whether it applies to everything in its folder.
        globs: Otherwise, the files that it applies to.
        description: With neither, what the model is told so that it can read the file when it is relevant.
    """

    always: bool = True
    globs: tuple[str, ...] = ()
    description: str = ""


def user_files() -> list[Path]:
    """The user's instructions for all projects."""
    codex = [path for name in ("AGENTS.override.md", "AGENTS.md") if os.path.isfile(path := codex_folder() / name)]
    return [*codex[:1], claude_folder() / "CLAUDE.md", *_files_under(claude_folder() / "rules", (".md",))]


def outer_files(root: Path) -> list[Path]:
    """Claude Code's files in the folders above a project. Outside the home folder, anybody could have put them."""
    folders = [folder for folder in reversed(root.parents) if folder.is_relative_to(Path.home().resolve())]
    return [folder / name for folder in folders for name in ("CLAUDE.md", "CLAUDE.local.md")]


def folder_files(folder: Path) -> list[Path]:
    """The files that may hold instructions for one folder of a project."""
    rules = (path for name, endings in _RULE_FOLDERS.items() for path in _files_under(folder / name, endings))
    return [*(folder / name for name in _PLAIN_FILES), *rules]


def has_front_matter(path: Path) -> bool:
    """Return whether a file is a rule, which may start with front matter."""
    return path.name.endswith((".mdc", ".instructions.md")) or (path.suffix == ".md" and "rules" in path.parts[-6:])


def scope_of(path: Path, fields: Json) -> Scope:
    """Return when a file applies, by its front matter."""
    description = " ".join(str(fields.get("description") or "").split())
    if path.name.endswith(".instructions.md"):
        is_for_reviews = re.search("coding-agent|cloud-agent", str(fields.get("excludeAgent")))
        if is_for_reviews:
            return Scope(always=False)
        always = False
        globs = parse_globs(fields.get("applyTo"))
    elif path.suffix == ".mdc" or path.name == "RULE.md":
        always = str(fields.get("alwaysApply")).lower() == "true"
        globs = parse_globs(fields.get("globs"))
    else:
        globs = parse_globs(fields.get("paths"))
        always = not globs
    return Scope() if always or _EVERY_FILE.intersection(globs) else Scope(False, globs, description)


def imports_in(text: str) -> Iterator[str]:
    """The paths after each `@` outside code, without the punctuation that follows them."""
    for found in _IMPORT.finditer(text):
        if name := (found["path"] or "").partition("#")[0].rstrip(".,;:!?)*_\"'").replace("\\ ", " "):
            yield name


def without_comments(text: str) -> str:
    """Remove HTML comments that start a line. They are notes for the file's maintainers."""
    return _COMMENT.sub(lambda found: "" if found["comment"] else found[0], text).strip()


def _files_under(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    # Links to folders are followed one level deep, which is how people share rules between projects.
    if not os.path.isdir(folder):
        return []
    return sorted(path for path in {*folder.rglob("*"), *folder.glob("*/*")} if path.name.endswith(endings))
