"""Finds the syntax error that a change brought into a file."""

import json
import re
import sys
import tomllib
import warnings

from pygent.config.text import plain_text
from pygent.context.code import parsing
from pygent.context.code.languages import language_of

Problem = tuple[int, str]
_JSON_WITH_COMMENTS = re.compile(r"(^|/)(\.vscode/.*|[tj]sconfig.*|\.?devcontainer|\.eslintrc)\.json$")


def new_error(name: str, before: bytes | None, after: bytes) -> str | None:
    """The first syntax error that a file did not have before, in words."""
    if len(after) > parsing.MAX_BYTES or not (problems := _problems(name, after)):
        return None
    known = [_gist(message) for _, message in _problems(name, before or b"")]
    for line, message in problems:
        if _gist(message) not in known:
            return f"Syntax error at {name}:{line}: {message}"
        known.remove(_gist(message))
    return None


def _gist(message: str) -> str:
    """A message without the line numbers, which move with any edit."""
    return re.sub(r"\d+", "", message)


def _problems(name: str, data: bytes) -> list[Problem]:
    text = plain_text(data)
    try:
        if name.endswith((".py", ".pyi")):
            return _python(name, text)
        if name.endswith(".json") and text.strip() and not _JSON_WITH_COMMENTS.search(name):
            json.loads(text)
        elif name.endswith(".toml"):
            tomllib.loads(text)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        line = re.search(r"line (\d+)", str(error))
        return [(int(line[1]) if line else text.count("\n") + 1, str(error))]
    except (RecursionError, MemoryError, ValueError):
        return []  # Too deep or too odd to judge.
    return [] if name.endswith(".h") else _by_grammar(name, text)  # A header may be C++.


def _python(name: str, text: str) -> list[Problem]:
    """Python's own parser sees faults of indentation that the grammar lets pass, and words them better."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, name, "exec", dont_inherit=True)  # Unlike `ast.parse`, it sees a stray `return`.
    except SyntaxError as error:
        is_timeless = isinstance(error, IndentationError) or re.search("outside|not properly|duplicate", error.msg)
        may_be_newer = not is_timeless and not _by_grammar(name, text)
        note = " (by Python {}.{}, which may be older than the project's)".format(*sys.version_info)
        return [(error.lineno or 1, error.msg + note * may_be_newer)]
    return []


def _by_grammar(name: str, text: str) -> list[Problem]:
    if not (language := language_of(name)):
        return []
    source, problems = text.encode(), []
    for node in parsing.error_nodes(parsing.parse(language, source)):
        start = source[node.start_byte : node.end_byte].partition(b"\n")[0][:40].decode(errors="replace")
        problems.append((node.start_point[0] + 1, f"missing {node.type}" if node.is_missing else f"near `{start}`"))
    return problems
