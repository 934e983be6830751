"""A project at a glance: its languages, layout, entry points, dependencies and commands."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from pygent.config.project import manifests, project_facts
from pygent.config.reading import read_text
from pygent.config.settings import Settings
from pygent.context.code.languages import language_of
from pygent.errors import UsageError
from pygent.workspace.listing import list_files
from pygent.workspace.paths import Workspace

MAX_ITEMS = 30
_OTHER_LANGUAGES = {
    "cc": "C++", "cpp": "C++", "hpp": "C++", "cs": "C#", "kt": "Kotlin", "swift": "Swift", "scala": "Scala",
    "rb": "Ruby", "php": "PHP", "sh": "Shell", "lua": "Lua", "sql": "SQL", "html": "HTML", "css": "CSS",
}  # fmt: skip
_ENTRY = re.compile(r"(^|/)(__main__\.py|manage\.py|main\.(py|go|rs|c|[jt]s)|Main\.java)$|^src/(lib\.rs|index\.\w+)$")
_GUIDE = re.compile(r"(README|CONTRIBUTING|AGENTS|CLAUDE)[^/]*|\.github/workflows/.*|\.gitlab-ci\.yml", re.IGNORECASE)


def analyse(workspace: Workspace, settings: Settings) -> str:
    """Describe the project from its file names and manifests, without running any of its code."""
    names = list_files(workspace)
    facts = project_facts(settings)
    found = list(manifests(workspace.root))
    languages = Counter(filter(None, map(_language, names)))
    folders = Counter("/".join(name.split("/")[:-1][:2]) or "." for name in names)
    sections: dict[str, Iterable[str | None]] = {
        "Project": [facts.name, facts.type, f"{len(names):,} files"],
        "Files by language": (f"{language} {count}" for language, count in languages.most_common()),
        "Files by folder": (f"{folder}/ {count}" for folder, count in folders.most_common()),
        "Entry points": [*(entry for each in found for entry in each.entry_points), *filter(_ENTRY.search, names)],
        "Dependencies": (name for each in found for name in each.dependencies),
        "Test commands": [facts.test_command, *(each.test_command for each in found[1:])],
        "Other commands": [*(command for each in found for command in each.commands), *_targets(workspace, names)],
        "Guides and CI": (name for name in names if _GUIDE.fullmatch(name)),
    }
    return "\n".join(f"{title}: {_listed(items)}" for title, items in sections.items())


def _language(name: str) -> str | None:
    return language.name if (language := language_of(name)) else _OTHER_LANGUAGES.get(name.rpartition(".")[2])


def _targets(workspace: Workspace, names: list[str]) -> list[str]:
    targets = []
    for name, program in {"Makefile": "make", "justfile": "just"}.items():
        if name in names and not (path := workspace.root / name).is_symlink() and workspace.searchable(name):
            with suppress(UsageError):
                targets += [f"{program} {word}" for word in re.findall(r"^(\w[\w-]*):(?!=)", read_text(path), re.M)]
    return targets


def _listed(items: Iterable[str | None]) -> str:
    words = list(dict.fromkeys(str(item)[:200] for item in items if item))
    more = [f"and {len(words) - MAX_ITEMS} more"] if len(words) > MAX_ITEMS else []
    return ", ".join(words[:MAX_ITEMS] + more) or "none found"
