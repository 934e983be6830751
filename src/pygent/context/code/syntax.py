"""Finds syntax errors that a change introduced into a file."""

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
    """Describe the first syntax error that the file did not have before, if any."""
    if len(after) > parsing.MAX_BYTES or not (problems := _problems(name, after)):
        return None
    known = [_without_numbers(message) for _, message in _problems(name, before or b"")]
    for line, message in problems:
        if _without_numbers(message) not in known:
            return f"Syntax error at {name}:{line}: {message}"
        known.remove(_without_numbers(message))
    return None


def _without_numbers(message: str) -> str:
    """Remove line numbers from a message, since any edit shifts them."""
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
        return []  # Nested too deeply, or too unusual to check.
    return [] if name.endswith(".h") else _by_grammar(name, text)  # A header may be C++.


def _python(name: str, text: str) -> list[Problem]:
    """Use Python's own parser, which finds indentation errors that the grammar accepts and has better messages."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, name, "exec", dont_inherit=True)  # Unlike `ast.parse`, it sees a stray `return`.
    except SyntaxError as error:
        fails_in_every_version = isinstance(error, IndentationError) or re.search(
            "outside|not properly|duplicate", error.msg
        )
        may_be_newer = not fails_in_every_version and not _by_grammar(name, text)
        note = " (by Python {}.{}, which may be older than the project's)".format(*sys.version_info)
        return [(error.lineno or 1, error.msg + note if may_be_newer else error.msg)]
    return []


def _by_grammar(name: str, text: str) -> list[Problem]:
    if not (language := language_of(name)):
        return []
    source = text.encode()
    problems = []
    for node in parsing.error_nodes(parsing.parse(language, source)):
        start = source[node.start_byte : node.end_byte].partition(b"\n")[0][:40].decode(errors="replace")
        problems.append((node.start_point[0] + 1, f"missing {node.type}" if node.is_missing else f"near `{start}`"))
    return problems
