"""Markdown files with YAML front matter: skills, slash commands and sub-agents."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from pygent.config.folders import config_folder, is_too_broad
from pygent.config.formats import load_yaml
from pygent.config.reading import read_text
from pygent.config.settings import Settings
from pygent.errors import UsageError
from pygent.messages import Json

MAX_SUMMARY = 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# The last alternative is for `argument-hint: [file] [line]`, which is common but is not valid YAML.
_PLAIN = re.compile(r"([\w-]+):[ \t\xa0]+([^\s\"'\[{|>#&*!].*|\[[^]]*\][ \t]*[^\s#].*)")


@dataclass(frozen=True)
class Document:
    """One Markdown file. `in_project` is true if it came with the repository."""

    path: Path
    name: str
    fields: Json
    body: str
    in_project: bool = False

    def flag(self, key: str) -> bool:
        """Return whether a front matter key is set to true."""
        return str(self.fields.get(key)).lower() == "true"

    @property
    def summary(self) -> str:
        """The description on one line or, if there is none, the first line of the body."""
        text = str(self.fields.get("description") or self.body.partition("\n")[0].lstrip("# "))
        return " ".join(text.split())[:MAX_SUMMARY]


def document_folders(settings: Settings, kind: str) -> list[Path]:
    """Return the folders for one kind of document: the user's, then the project's, which takes precedence."""
    return [config_folder() / kind, *([] if is_too_broad(settings.root) else [settings.root / ".pygent" / kind])]


def find_documents(
    settings: Settings, folders: Iterable[Path], pattern: str, warn: Callable[[str], None]
) -> dict[str, Document]:
    """Return the documents by name. A later folder wins. An invalid file is reported to `warn` and skipped."""
    found: dict[str, Document] = {}
    for folder in dict.fromkeys(folders):
        in_project = folder.parent.parent == settings.root and not is_too_broad(settings.root)
        for path in sorted(folder.glob(pattern)):
            try:
                # A symlink could otherwise send any of the user's files to the model.
                if in_project and not settings.provenance.trusted and not path.resolve().is_relative_to(settings.root):
                    raise UsageError(
                        f"{path}: it is a symlink that leads out of the project. `pygent trust` allows that."
                    )
                document = read_document(path, in_project=in_project)
                found[document.name] = document
            except (UsageError, OSError, RuntimeError) as error:
                warn(f"Skipped {error}")
    return found


def read_document(path: Path, *, in_project: bool = False) -> Document:
    """Read one file.

    Raises:
        UsageError: It is malformed. The message starts with its path.
    """
    if not path.is_file():
        raise UsageError(f"{path}: not a regular file.")
    text = read_text(path)
    fields = {}
    if parts := _FRONT_MATTER.fullmatch(text):
        fields = _read_fields(parts[1], path)
        text = parts[2]
    elif re.match(r"\s*---[ \t]*\n", text):
        raise UsageError(f"{path}: its front matter never ends. Close it with a line of ---.")
    name = str(fields.get("name") or (path.parent.name if path.name == "SKILL.md" else path.stem))
    name = "-".join(name.split())
    if not re.fullmatch(r"[\w:-]{1,64}", name):
        raise UsageError(f'{path}: "{name[:80]}" cannot be a name. Use up to 64 letters, digits and dashes.')
    if not text.strip():
        raise UsageError(f"{path}: it has no text. Write the instructions below the front matter.")
    return Document(path, name, fields, text.strip(), in_project)


def _read_fields(text: str, path: Path) -> Json:
    """Parse front matter. Plain lines skip YAML, which is slow to import and rejects `description: Use when: x`."""
    fields: Json = {}
    for entry in re.split(r"\n(?=[\w-]+:)", re.sub(r"(?m)^#.*", "", dedent(text)).strip()):
        if plain := _PLAIN.fullmatch(entry.strip()):
            # A `#` is part of a description, as in "issue #3", and elsewhere begins a comment.
            fields[plain[1]] = plain[2] if plain[1] == "description" else plain[2].partition(" #")[0].rstrip()
        else:
            fields |= _read_yaml(entry, path)
    return fields


def _read_yaml(text: str, path: Path) -> Json:
    fields = load_yaml(text, f"{path}: in its front matter", as_text=True) or {}
    if not isinstance(fields, dict):
        raise UsageError(f"{path}: its front matter must be lines of `key: value`.")
    return fields
