import json
import subprocess

import pytest

from pygent.batch.tasks import read_tasks, sample_tasks
from pygent.errors import UsageError

GOOD = '{"id": "a", "repo": "sub", "prompt": "x\u2028y", "check": null}'
DURATION = """import re
    found = re.fullmatch(r"(?:(\\d+)h)?(?:(\\d+)m)?(?:(\\d+)s)?", text)
    if not text or not found:
        raise ValueError(text)
    return sum(int(n or 0) * unit for n, unit in zip(found.groups(), (3600, 60, 1)))"""
MERGE = """both = {k for k in over if isinstance(over[k], dict) and isinstance(base.get(k), dict)}
    base = base | over | {k: merge(base[k], over[k]) for k in both}"""
# Replacements, made in every file of the sample.
FIXES = {
    "last-page": {"total // size": "-(-total // size)"},
    "shared-basket": {"= items": "= list(items)"},
    "durations": {"raise NotImplementedError": DURATION},
    "rename": {"calc(": "net_price(", "calc\n": "net_price\n", "calc,": "net_price,"},
    "quoted-fields": {
        "def ": "import csv, io\ndef ",
        '[line.split(",") for line in text.splitlines()]': "csv.reader(io.StringIO(text))",
    },
    "new-flag": {
        "options = ": 'parser.add_argument("--top", type=int)\noptions = ',
        "most_common()": "most_common(options.top)",
        "case.": "case. `--top N` keeps N words.",
    },
    "failing-test": {
        "return self.values": "if key in self.values: self.put(key, self.values[key])\n        return self.values",
        "self.values[key] = value": "self.values.pop(key, None); self.values[key] = value",
    },
    "import-cycle": {
        "from orders import ORDERS": "",
        "    return sum": "    from orders import ORDERS\n    return sum",
    },
    "sql-quoting": {"'{title}'\"": '?", (title,)'},
    "nested-merge": {"base.update(over)": MERGE},
}


@pytest.mark.parametrize("task", sample_tasks(), ids=lambda task: task.id)
def test_a_samples_check_fails_before_the_fix_and_passes_after(project, task, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    passed = []
    for fixes in ({}, FIXES[task.id]):
        for name, text in task.files.items():
            for old, new in fixes.items():
                text = text.replace(old, new)
            project.write(name, text)
        passed.append(subprocess.run(task.check, shell=True, capture_output=True).returncode == 0)
    assert passed == [False, True]


def test_paths_count_from_the_task_file_and_urls_stay(project):
    remote = json.dumps({"id": "b", "repo": "git@example.invalid:a/b.git", "prompt": "x"})
    tasks = read_tasks(project.write("in/tasks.jsonl", f"\ufeff{GOOD}\r\n\r\n{remote}"))
    assert [task.repo for task in tasks] == [str(project.root / "in/sub"), "git@example.invalid:a/b.git"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{oops", "not JSON"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ("[]", "an object"),
        (GOOD, "on line 1 too"),
        ('{"id": "b", "repo": "."}', '"prompt" is missing'),
        ('{"id": "b", "repo": ".", "promt": "x"}', 'mean "prompt"'),
        ('{"id": 2, "repo": ".", "prompt": "x"}', '"id" must be text'),
        ('{"id": "b", "repo": ".", "prompt": "x", "ref": "--force"}', "a branch"),
    ],
)
def test_a_wrong_line_is_named_by_its_number(project, line, message):
    with pytest.raises(UsageError, match=f"line 3: .*{message}"):
        read_tasks(project.write("tasks.jsonl", f"{GOOD}\n\n{line}\n"))
