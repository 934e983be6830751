"""Finds and imports plugins: files in `plugins/`, and packages with a `pygent` entry point."""

import inspect
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType

from pygent.config.folders import config_folder
from pygent.config.settings import Settings
from pygent.context.documents import document_folders
from pygent.extensions.decorators import Command, Hook
from pygent.tools.base import Tool


def find_plugins(settings: Settings) -> Iterator[tuple[str, str, Callable[[], object]]]:
    """Yield each plugin's name, its location, and a function that loads it."""
    if _any_entry_points():
        from importlib.metadata import entry_points

        for point in entry_points(group="pygent"):
            yield point.name, f"{point.name} ({point.value})", point.load
    folders = document_folders(settings, "plugins") if settings.provenance.trusted else [config_folder() / "plugins"]
    files = {path.stem: path for folder in folders for path in sorted(folder.glob("[!_.]*.py"))}
    for name, path in files.items():
        yield name, str(path), partial(_import_file, path)


def plugin_objects_in(plugin: object) -> dict[str, object]:
    """Return a module's objects that have decorated methods, and such classes that it defines but never uses."""

    def has_marks(kind: type) -> bool:
        return any(isinstance(member, Tool | Command | Hook) for base in kind.__mro__ for member in vars(base).values())

    if not isinstance(plugin, ModuleType):
        return {}
    public = {key: member for key, member in vars(plugin).items() if not key.startswith("_")}
    objects = {key: member for key, member in public.items() if has_marks(type(member))}
    return objects | {
        key: kind
        for key, kind in public.items()
        if inspect.isclass(kind) and kind.__module__ == plugin.__name__ and has_marks(kind)
        if not kind.__subclasses__() and not any(isinstance(member, kind) for member in vars(plugin).values())
    }


def _any_entry_points() -> bool:
    """Check quickly for any entry point, so that most launches skip the much slower `importlib.metadata`."""
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.endswith((".dist-info", ".egg-info")):
                    with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                        if b"[pygent]" in file.read():
                            return True
    return False


def _import_file(path: Path) -> ModuleType:
    """Run a file as a module private to this agent. Only the source was trusted, so no bytecode is used."""
    module = ModuleType(f"pygent_plugin_{secrets.token_hex(4)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module
