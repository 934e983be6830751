"""Resolves imports to the project's files, using only file names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from pygent.config.project import manifests

_SCRIPT_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts")


class ImportGraph:
    """The imports between a project's files, given what each file imports as it is written there."""

    def __init__(self, root: Path, written: Mapping[str, list[str]]) -> None:
        self.written = written
        self._root_name = root.name
        self._go_module = next((found.name for found in manifests(root) if found.type == "go"), None)
        self._ways = {"py": self._python, "pyi": self._python, "rs": self._rust, "java": self._java}
        self._ways |= {"c": self._c, "h": self._c}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._go_packages: dict[str, list[str]] = defaultdict(list)
        self._stems = {part.removesuffix(".py") for name in written for part in name.split("/")}
        for name in written:
            parts = name.split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(name)
            if name.endswith(".go") and not name.endswith("_test.go"):
                self._go_packages[posixpath.dirname(name)].append(name)

    def resolve(self, importer: str, module: str) -> list[str]:
        """Return the files that an import refers to: none for a library, and several for a Go package."""
        folder = importer.rpartition("/")[0]
        ending = importer.rpartition(".")[2]
        if ending == "go":
            inside = self._go_module and f"{module}/".startswith(f"{self._go_module}/")
            return self._go_packages.get(module[len(self._go_module or "") + 1 :], []) if inside else []
        for name in self._ways.get(ending, self._script)(importer, folder, module):
            if (name in self.written or (name := posixpath.normpath(name)) in self.written) and name != importer:
                return [name]
        return []

    def edges(self) -> dict[str, set[str]]:
        """Return, for each file, the project's files that it imports."""
        return {
            name: {target for module in modules for target in self.resolve(name, module)}
            for name, modules in self.written.items()
        }

    def _nearest(self, ending: str, importer: str) -> list[str]:
        found = self._by_ending.get(ending, [])
        return sorted(found, key=lambda name: -len(posixpath.commonprefix([name, importer]))) if found[1:] else found

    def _python(self, importer: str, folder: str, module: str) -> Iterator[str]:
        dots = len(module) - len(module.lstrip("."))
        parts = module.lstrip(".").split(".")
        if not dots and parts[0] == self._root_name and "__init__.py" in self.written:  # The root is the package.
            dots = 1
            folder = ""
            parts = parts[1:]
        if not dots and parts[0] not in self._stems:  # A library, as most imports are.
            return
        for path in ("/".join(parts), "/".join(parts[:-1])):  # The last part may be a name inside a module.
            for ending in (f"{path}.py", f"{path}/__init__.py".lstrip("/")):
                if dots:
                    yield posixpath.join(folder, *[".."] * (dots - 1), ending)
                elif path:
                    for name in self._nearest(ending, importer):
                        base = name.removesuffix(ending)
                        plausible = "/" in ending or base in ("", "src/", f"{folder}/")
                        if plausible and f"{base}__init__.py" not in self.written:
                            yield name

    def _script(self, _importer: str, folder: str, module: str) -> Iterator[str]:
        if module.startswith("."):
            path = posixpath.join(folder, module)
            yield path
            stem = re.sub(r"\.[cm]?jsx?$", "", path)  # TypeScript names a module by what it compiles to.
            yield from (base + ending for base in (stem, f"{path}/index") for ending in _SCRIPT_ENDINGS)

    def _rust(self, importer: str, folder: str, module: str) -> Iterator[str]:
        is_root = posixpath.basename(importer) in ("mod.rs", "lib.rs", "main.rs")
        base = folder if is_root else importer.removesuffix(".rs")
        parts = module.split("::")
        if parts[0] == "crate":
            base = "".join(importer.rpartition("src/")[:2])
        steps = [{"crate": ".", "self": ".", "super": ".."}.get(part, part) for part in parts]
        for length in range(len(steps), 0, -1):
            path = posixpath.normpath(posixpath.join(base, *steps[:length]))
            yield from (f"{path}.rs", f"{path}/mod.rs", f"{path}/lib.rs")

    def _java(self, importer: str, _folder: str, module: str) -> Iterator[str]:
        for name in (module, module.rpartition(".")[0]):  # A static import names a member.
            yield from self._nearest(f"{name.replace('.', '/')}.java", importer)

    def _c(self, importer: str, folder: str, module: str) -> Iterator[str]:
        yield posixpath.join(folder, module)
        yield from self._nearest(module.strip("<>"), importer)
