"""Markdown files with YAML front matter: skills, slash commands and sub-agents."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import dedent

from pygent.config.folders import config_folder, is_too_broad
from pygent.config.formats import load_yaml
from pygent.config.reading import read_text
from pygent.config.settings import Settings
from pygent.errors import UsageError
from pygent.messages import Json
from pygent.other_agents.folders import project_document_folders, user_document_folders

MAX_SUMMARY = 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# The last alternative is for `argument-hint: [file] [line]`, which is common but is not valid YAML.
_PLAIN = re.compile(r"([\w-]+):[ \t\xa0]+([^\s\"'\[{|>#&*!].*|\[[^]]*\][ \t]*[^\s#].*)")
# Prose and globs that are not valid YAML are common too. They are taken as they are written.
_TEXT = re.compile(r"([\w-]+):\s+([^\s\[{&*].*|.*\*[*./].*)", re.DOTALL)


@dataclass(frozen=True)
class Document:
    """One Markdown file.

    Attributes:
        in_project: Whether it came with the repository.
        is_foreign: Whether it is in another agent's folder.
        unsupported: What it asks for that pygent cannot do.
    """

    path: Path
    name: str
    fields: Json
    body: str
    in_project: bool = False
    is_foreign: bool = False
    unsupported: tuple[str, ...] = ()

    def flag(self, key: str) -> bool:
        """Return whether a front matter key is set to true."""
        return str(self.fields.get(key)).lower() in ("true", "yes", "on", "1")

    @property
    def summary(self) -> str:
        """The description on one line or, if there is none, the first line of the body."""
        text = str(self.fields.get("description") or self.body.partition("\n")[0].lstrip("# "))
        return " ".join(text.split())[:MAX_SUMMARY]


def document_folders(settings: Settings, kind: str) -> list[Path]:
    """Return the folders for one kind of document: the user's, then the project's, which takes precedence."""
    return [config_folder() / kind, *([] if is_too_broad(settings.root) else [settings.root / ".pygent" / kind])]


def find_documents(settings: Settings, kind: str, warn: Callable[[str], None]) -> dict[str, Document]:
    """Return the `skills`, `commands` or `agents` by name. An invalid file is reported to `warn` and skipped.

    The project's override the user's, and pygent's override other agents'.
    """
    found: dict[str, Document] = {}
    for folder, in_project, is_foreign in _folders(settings, kind):
        for path in sorted(folder.glob("*/SKILL.md" if kind == "skills" else "**/*.md")):
            try:
                # A symlink could otherwise send any of the user's files to the model.
                if in_project and not settings.provenance.trusted and not path.resolve().is_relative_to(settings.root):
                    raise UsageError(
                        f"{path}: it is a symlink that leads out of the project. `pygent trust` allows that."
                    )
                # Other agents use a command's `name` only as its title.
                document = read_document(path, in_project=in_project, use_name=not is_foreign or kind != "commands")
            except (UsageError, OSError, RuntimeError) as error:
                warn(f"Skipped {error}")
                continue
            subfolders = () if kind == "skills" else path.relative_to(folder).parts[:-1]
            name = ":".join([*(re.sub(r"[^\w.-]+", "-", part) for part in subfolders), document.name])
            is_readme = path.name == "README.md" and not document.fields and (is_foreign or subfolders)
            if not is_readme:
                found[name] = replace(document, name=name, is_foreign=is_foreign)
    return found


def describe_unsupported(documents: Iterable[Document], kind: str) -> list[str]:
    """Return one notice for each thing that pygent cannot do, with the documents that ask for it."""
    names: dict[str, list[str]] = {}
    for document in documents:
        for what in document.unsupported:
            names.setdefault(what, []).append(document.name)
    return [f"Not used in these {kind}: {what} ({', '.join(each)})." for what, each in names.items()]


def read_document(path: Path, *, in_project: bool = False, use_name: bool = True) -> Document:
    """Read one file. It is named by its `name` key, if `use_name` is set, or else by its path.

    Raises:
        UsageError: It is malformed. The message starts with its path.
    """
    if not path.is_file():
        raise UsageError(f"{path}: not a regular file.")
    fields, text = split_front_matter(read_text(path), str(path))
    name = str((use_name and fields.get("name")) or (path.parent.name if path.name == "SKILL.md" else path.stem))
    name = "-".join(name.split())
    if not re.fullmatch(r"[\w:.-]{1,64}", name):
        raise UsageError(f'{path}: "{name[:80]}" cannot be a name. Use up to 64 letters, digits and dashes.')
    if not text.strip():
        raise UsageError(f"{path}: it has no text. Write the instructions below the front matter.")
    return Document(path, name, fields, text.strip(), in_project)


def split_front_matter(text: str, name: str) -> tuple[Json, str]:
    """Return a file's front matter, if any, and the text after it. Raises a `UsageError` that starts with `name`."""
    if parts := _FRONT_MATTER.fullmatch(text):
        return _read_fields(parts[1], name), parts[2]
    if re.match(r"\s*---[ \t]*\n", text):
        raise UsageError(f"{name}: its front matter never ends. Close it with a line of ---.")
    return {}, text


def _folders(settings: Settings, kind: str) -> Iterator[tuple[Path, bool, bool]]:
    """Each folder of one kind of document, with whether it is in the project, and whether it is another agent's."""
    for in_project, own in zip((False, True), document_folders(settings, kind), strict=False):
        if settings.other_agents.enabled:
            foreign = project_document_folders(settings.root, kind) if in_project else user_document_folders(kind)
            yield from ((folder, in_project, True) for folder in foreign)
        if kind == "skills":
            yield (settings.root if in_project else Path.home()) / ".agents" / kind, in_project, False
        yield own, in_project, False


def _read_fields(text: str, name: str) -> Json:
    """Parse front matter. Plain lines skip YAML, which is slow to import and rejects `description: Use when: x`."""
    fields: Json = {}
    for entry in re.split(r"\n(?=[\w-]+:)", re.sub(r"(?m)^#.*", "", dedent(text)).strip()):
        if plain := _PLAIN.fullmatch(entry.strip()):
            # A `#` is part of a description, as in "issue #3", and elsewhere begins a comment.
            fields[plain[1]] = plain[2] if plain[1] == "description" else plain[2].partition(" #")[0].rstrip()
        else:
            fields |= _read_yaml(entry, name)
    return fields


def _read_yaml(text: str, name: str) -> Json:
    try:
        fields = load_yaml(text, f"{name}: in its front matter", as_text=True) or {}
    except UsageError:
        if not (as_written := _TEXT.fullmatch(text.strip())):
            raise
        return {as_written[1]: as_written[2]}
    if not isinstance(fields, dict):
        raise UsageError(f"{name}: its front matter must be lines of `key: value`.")
    return fields
