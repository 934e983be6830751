"""Translates path rules for the sandbox, so that they bind programs too."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from pygent.config.rules import Rule
from pygent.core.permissions.matching import is_bare_name, restricts_path, split_glob
from pygent.core.permissions.path_classifier import PathAccess
from pygent.workspace.sandbox.finder import PathRule
from pygent.workspace.sandbox.mounts import is_under, real

_KERNEL_FOLDERS = (Path("/proc"), Path("/dev"))


def path_rules(rules: Iterable[Rule], root: Path, folders: Sequence[Path]) -> Iterator[PathRule]:
    """Yield the sandbox's form of each `read` and `write` rule among the `deny` rules.

    A glob that matches at any depth from above the project is looked for only in the project. Searching the home folder
    or the whole disk before each command would take too long.
    """
    for rule in (rule for rule in rules if rule.kind in ("read", "write")):
        base, rest = split_glob(rule.pattern, str(root))
        is_folder = rest in ("*", "**", "**/*") or (not rest and rule.pattern.endswith("/"))
        depth = 0 if is_folder or not rest else None if "**" in rest else rest.count("/") + 1
        tops = [real(base)]
        if is_bare_name(rule.pattern) or (depth is None and tops[0] in root.parents):
            tops = list(folders)
        matches = partial(_matches, Rule("read", rule.pattern), str(root))
        reason = f"the rule deny {rule} covers it"
        for top in tops:
            if not is_under(top, _KERNEL_FOLDERS):
                yield PathRule(top, depth, matches, "denied" if rule.kind == "read" else "read-only", reason, is_folder)


def _matches(rule: Rule, root: str, path: str) -> bool:
    return restricts_path(rule, PathAccess("read", path), root)
