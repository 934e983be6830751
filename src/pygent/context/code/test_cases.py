"""Finds the tests in a source file, and how each is marked as skipped."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pygent.context.code import parsing
from pygent.context.code.languages import language_of

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|specs?|e2e|testdata)/|(^|/)(test[^/]*|conftest)\.\w+$"
    r"|[._-](test|spec|cy)\.\w+$|(Tests?|IT)\.java$"
)
_PYTHON_FILE = re.compile(r"(^|/)test[^/]*\.py$|_test\.py$")
_PYTHON_SKIP = re.compile(r"\b(skip(if|If|Unless|Test)?|SkipTest|importorskip|xfail|expectedFailure)\b")
_SCRIPT_TEST = re.compile(r"[xf]?(it|test|specify)\b(?!\.(describe|step|before|after|use|extend))")
_SCRIPT_SUITE = re.compile(r"[xf]?(describe|suite|context)\b|test\.describe")
_SCRIPT_SKIP = re.compile(r"^x|\.(skip|skipIf|runIf|todo|fixme|failing|fails)\b")
_SCRIPT_SKIP_INSIDE = re.compile(r"\b(skip|todo): *(?!false)|\b(t|this|ctx|test)\.(skip|todo|fixme)\(")
_SCRIPT_ONLY = re.compile(r"^f|\.only\b")


@dataclass(frozen=True)
class TestCase:
    """One test.

    Attributes:
        path: Its file.
        name: Its function's name, or its title.
        body: Its code without white space, by which it is recognised after a rename.
        skips: How many markers skip it or excuse its failure.
    """

    path: str
    name: str
    body: str
    skips: int = 0


def is_test_path(name: str) -> bool:
    """Return whether a file belongs to the tests, by the usual names of test files and folders."""
    return _TEST_PATH.search(name) is not None


def find_tests(path: str, source: bytes) -> list[TestCase]:
    """Return the tests in a file that a test runner would find."""
    language = language_of(path)
    if not language or len(source) > parsing.MAX_BYTES or not (is_test_path(path) or language.name == "Rust"):
        return []
    root = parsing.parse(language, source)
    return [TestCase(path, *test) for test in _FINDERS[language.name](root, path)]


_Found = Iterator[tuple[str, str, int]]


def _python(root: "Node", path: str) -> _Found:
    statements = (child for child in root.children if child.type == "expression_statement")
    module_skips = sum(_count(_PYTHON_SKIP, child) for child in statements if not _text(child).startswith(("'", '"')))
    for function in _descendants(root, "function_definition") if _PYTHON_FILE.search(path) else ():
        owners = list(_ancestors(function))
        if _field(function, "name").startswith("test") and all(o.type != "function_definition" for o in owners):
            decorators = [child for owner in owners for child in owner.children if child.type == "decorator"]
            calls = [call.children[0] for call in _descendants(function, "call")]
            skips = sum(_count(_PYTHON_SKIP, node) for node in decorators + calls)
            yield _field(function, "name"), _body(function), module_skips + skips


def _script(root: "Node", _path: str) -> _Found:
    calls = [call for call in _descendants(root, "call_expression") if _title(call)]
    has_only = any(_is_suite_or_test(call) and _SCRIPT_ONLY.search(_callee(call)) for call in calls)
    for call in calls:
        if _SCRIPT_TEST.match(_callee(call)):
            callees = [_callee(node) for node in (call, *_ancestors(call)) if _is_suite_or_test(node)]
            skips = sum(bool(_SCRIPT_SKIP.search(callee)) for callee in callees) + _count(_SCRIPT_SKIP_INSIDE, call)
            if has_only and not any(map(_SCRIPT_ONLY.search, callees)):
                skips += 1
            yield _title(call), _body(call.children[-1].named_children[-1]), skips


def _go(root: "Node", path: str) -> _Found:
    for function in _descendants(root, "function_declaration") if path.endswith("_test.go") else ():
        if re.match(r"(Test|Fuzz)(?![a-z])", _field(function, "name")):
            yield _field(function, "name"), _body(function), _count(re.compile(r"\.Skip(f|Now)?\("), function)


def _rust(root: "Node", _path: str) -> _Found:
    for function in _descendants(root, "function_item"):
        attributes = ""
        node = function.prev_named_sibling
        while node and node.type in ("attribute_item", "line_comment"):
            attributes += _text(node) if node.type == "attribute_item" else ""
            node = node.prev_named_sibling
        if re.search(r"#\[(\w+::)*(rs)?test\b", attributes):
            yield _field(function, "name"), _body(function), len(re.findall(r"\bignore\b", attributes))


def _java(root: "Node", _path: str) -> _Found:
    for method in _descendants(root, "method_declaration"):
        own, *outer = (
            " ".join(_text(child) for child in node.children if child.type == "modifiers")
            for node in (method, *_ancestors(method))
        )
        if re.search(r"@(\w+\.)*(Parameterized|Repeated)?Test\b", own):
            skips = len(re.findall(r"@(Disabled\w*|Ignore)\b|enabled *= *false", " ".join([own, *outer])))
            yield _field(method, "name"), _body(method), skips


def _c(root: "Node", _path: str) -> _Found:
    for function in _descendants(root, "function_definition"):
        if name := re.match(r"test\w*", _field(function, "declarator")):
            yield name[0], _body(function), _count(re.compile(r"\b(TEST_IGNORE\w*|skip)\("), function)


_FINDERS: dict[str, Callable[["Node", str], _Found]] = {
    "Python": _python,
    "JavaScript": _script,
    "TypeScript": _script,
    "Go": _go,
    "Rust": _rust,
    "Java": _java,
    "C": _c,
}


def _callee(call: "Node") -> str:
    """Return what a JavaScript call calls, without the table of an `it.each(...)`."""
    return re.split(r"[(`]", _field(call, "function"))[0]


def _title(call: "Node") -> str:
    arguments = call.child_by_field_name("arguments")
    first = arguments.named_children[0] if arguments and arguments.named_children else None
    return _text(first)[1:-1] if first and first.type in ("string", "template_string") else ""


def _is_suite_or_test(node: "Node") -> bool:
    return node.type == "call_expression" and any(kind.match(_callee(node)) for kind in (_SCRIPT_TEST, _SCRIPT_SUITE))


def _descendants(root: "Node", kind: str) -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        waiting += reversed(node.named_children)
        if node.type == kind:
            yield node


def _ancestors(node: "Node") -> Iterator["Node"]:
    while node.parent:
        node = node.parent
        yield node


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _field(node: "Node", name: str) -> str:
    return _text(node.child_by_field_name(name))


def _body(node: "Node") -> str:
    return "".join((_field(node, "body") or _text(node)).split())


def _count(pattern: re.Pattern[str], node: "Node") -> int:
    return len(pattern.findall(_text(node)))
