"""Finds skills: folders with a `SKILL.md`. The model sees only a skill's description until it loads the skill."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from pygent.config.settings import Settings
from pygent.context.documents import Document, document_folders, find_documents

MAX_LISTED_FILES = 50


def find_skills(settings: Settings, warn: Callable[[str], None]) -> dict[str, Document]:
    """Return the skills by name. The project's override the user's, and pygent's override other agents'."""
    folders = [
        folder
        for base, own in zip((Path.home(), settings.root), document_folders(settings, "skills"), strict=False)
        for folder in (base / ".claude" / "skills", base / ".agents" / "skills", own)
    ]
    skills = find_documents(settings, folders, "*/SKILL.md", warn)
    for name, skill in list(skills.items()):
        if not isinstance(skill.fields.get("description"), str) or not skill.fields["description"].strip():
            warn(f"Skipped {skill.path}: it has no description. Start it with ---, `description: ...` and ---.")
            del skills[name]
    return skills


def instructions(skill: Document) -> str:
    """Return a skill's text, followed by a list of the files that come with it."""
    folder = skill.path.parent
    files = (str(path.relative_to(folder)) for path in folder.rglob("*") if path != skill.path and path.is_file())
    names = sorted(islice(files, MAX_LISTED_FILES))
    return skill.body + (f"\n\n[Files of this skill, in {folder}: {', '.join(names)}]" if names else "")
