"""Finds skills: folders with a `SKILL.md`, of which the model is told one line until it asks for the rest."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from pygent.config.settings import Settings
from pygent.context.documents import Document, find_documents, own_folders

MAX_LISTED_FILES = 50


def find_skills(settings: Settings, warn: Callable[[str], None]) -> dict[str, Document]:
    """The skills by name. The project's win over the user's, and pygent's folders over other agents'."""
    folders = [
        folder
        for base, own in zip((Path.home(), settings.root), own_folders(settings, "skills"), strict=False)
        for folder in (base / ".claude" / "skills", base / ".agents" / "skills", own)
    ]
    skills = find_documents(settings, folders, "*/SKILL.md", warn)
    for name, skill in list(skills.items()):
        if not isinstance(skill.fields.get("description"), str) or not skill.fields["description"].strip():
            warn(f"Skipped {skill.path}: it has no description. Start it with ---, `description: ...` and ---.")
            del skills[name]
    return skills


def instructions(skill: Document) -> str:
    """A skill's text, and where the files that come with it are."""
    folder = skill.path.parent
    files = (str(path.relative_to(folder)) for path in folder.rglob("*") if path != skill.path and path.is_file())
    names = sorted(islice(files, MAX_LISTED_FILES))
    return skill.body + (f"\n\n[Files of this skill, in {folder}: {', '.join(names)}]" if names else "")
