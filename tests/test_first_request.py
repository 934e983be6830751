import json
import subprocess
import sys


def test_the_first_request_in_an_empty_project_is_at_most_1600_tokens(project, server):
    assert project.cli("-p", "Hello.", *server.flags).returncode == 0
    request = server.requests[0]
    names = {spec["function"]["name"] for spec in request["tools"]}
    assert names >= {"read_file", "edit_file", "shell", "git", "run_tests", "find_symbol", "update_plan", "find_tools"}
    assert len(json.dumps(request)) / 4 <= 1600


def test_starting_an_agent_imports_none_of_the_slow_modules(monkeypatch):
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # Coverage would import sqlite3 in the child.
    slow = {"litellm", "mcp", "textual", "pathspec", "docstring_parser", "tree_sitter", "sqlite3", "yaml"}
    slow |= {"pygent.workspace.undo.recorder", "pygent.slash.session"}
    code = f"import sys, pygent.headless.run; print(sorted(sys.modules.keys() & {slow}))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
