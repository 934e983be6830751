"""Finds command files, and skills: folders with a `SKILL.md`, which the model loads when it needs one."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from pygent.config.settings import Settings
from pygent.context.documents import Document, find_documents
from pygent.other_agents import commands as other_agents

MAX_LISTED_FILES = 50


def find_skills(settings: Settings, warn: Callable[[str], None]) -> dict[str, Document]:
    """Return the skills by name."""
    skills = find_documents(settings, "skills", warn)
    for name, skill in list(skills.items()):
        if not isinstance(skill.fields.get("description"), str) or not skill.fields["description"].strip():
            warn(f"Skipped {skill.path}: it has no description. Start it with ---, `description: ...` and ---.")
            del skills[name]
    return {name: _translated(skill, settings) for name, skill in skills.items()}


def find_commands(settings: Settings, warn: Callable[[str], None]) -> dict[str, Document]:
    """Return the slash commands from Markdown files, by name."""
    return {name: _translated(each, settings) for name, each in find_documents(settings, "commands", warn).items()}


def instructions(skill: Document) -> str:
    """Return a skill's text, followed by a list of the files that come with it."""
    folder = skill.path.parent
    files = (str(path.relative_to(folder)) for path in folder.rglob("*") if path != skill.path and path.is_file())
    names = sorted(islice(files, MAX_LISTED_FILES))
    return skill.body + (f"\n\n[Files of this skill, in {folder}: {', '.join(names)}]" if names else "")


def _translated(document: Document, settings: Settings) -> Document:
    if not document.is_foreign:
        return document
    body = other_agents.translate(document.body, document.fields, document.path, settings.root)
    return replace(document, body=body, unsupported=other_agents.unsupported(document.fields))
