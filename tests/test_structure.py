"""Rules about the code's shape that import-linter cannot state."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import pygent

SOURCE = Path(pygent.__file__).parent
FRONT_ENDS = ("tui", "headless", "acp", "batch", "commands")


def lines_matching(pattern, paths):
    return [
        f"{path.relative_to(SOURCE)}: {line.strip()}"
        for path in paths
        for line in path.read_text().splitlines()
        if re.search(pattern, line)
    ]


@pytest.mark.parametrize("package", FRONT_ENDS)
def test_no_front_end_reaches_into_the_agent(package):
    paths = list((SOURCE / package).rglob("*.py"))
    assert paths
    assert lines_matching(r"(agent|\))\.(parts|features)\b", paths) == []


def test_only_the_command_line_changes_the_process():
    paths = [path for path in SOURCE.rglob("*.py") if path.name != "cli.py"]
    assert lines_matching(r"\bgc\.(disable|enable|freeze|set_threshold)\(|sys\.modules\[.*\] = None", paths) == []


def test_no_modules_import_each_other():
    graph = grimp.build_graph("pygent", cache_dir=None)
    graph.remove_import(importer="pygent.config.settings", imported="pygent.config.loader")  # For `Settings.load`.
    imports = {module: graph.find_modules_directly_imported_by(module) - {"pygent"} for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)
