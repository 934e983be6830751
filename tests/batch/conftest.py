import json

import pytest


@pytest.fixture
def batch(project, server):
    """Makes the project a repository, writes tasks for it, and gives the arguments that run them."""
    project.write("a.txt", "one\n")
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "One")

    def arguments(*tasks):
        lines = [json.dumps({"repo": str(project.root), "prompt": "- Go"} | task) for task in tasks]
        path = project.write(project.home / "tasks.jsonl", "\n".join(lines))
        return ["batch", str(path), "--out", str(out), *server.flags]

    out = project.home / "out.jsonl"
    arguments.results = lambda: [json.loads(line) for line in out.read_text().splitlines()]
    return arguments
