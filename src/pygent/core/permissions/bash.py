"""Finds the commands and redirections in a shell line.

tree-sitter-bash is made for editors, and in edge cases it parses a line differently from bash. So its tree is trusted
only where the source confirms it: the text between two nodes must be blank, and a leaf must contain no expansion.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Literal

from pygent.core.permissions.words import UNKNOWN, Word

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_CHARACTERS = 100_000
MAX_NODES = 5_000
MAX_GUESSED = 500

_LOOPS = {"for_statement", "while_statement"}
_GROUPS = _LOOPS | {"program", "list", "pipeline", "subshell", "negated_command", "compound_statement", "do_group"}
_GROUPS |= {"if_statement", "elif_clause", "else_clause", "command_substitution", "process_substitution"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_WORDS = {"word", "number", "string", "raw_string", "concatenation", "simple_expansion", "expansion", "ansi_c_string"}
_WORDS |= {"brace_expression", "arithmetic_expansion", "string_content"}
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "do", "done", "for", "while", "until", "case", "esac"}
_PLAIN_EXPANSION = re.compile(
    r"\$(\w+|[?$!#@*-])|\$\{\w+((:?[-+]|##?|%%?)[\w ./*-]*)?\}"
    r"|\$\(\([\d\s+*/%-]*\)\)|\$'([^'\\]|\\[^'])*'|\{\d+\.\.\d+\}"
)
_PLAIN_TEST = re.compile(r"""\[(\[?) +(! +)?-[defnrswxzL] +([\w./-]+|"\$?[\w./ -]+") +\]\]?""")
_INERT = {
    "word": re.compile(r"""([^\s'"\\$`;&|<>()]|\\[^\n])*+"""),
    "string_content": re.compile(r'([^"\\$`]|\\.|\$(?=\s))*+', re.DOTALL),
    "raw_string": re.compile("'[^']*'"),
    "number": re.compile(r"-?\w+"),
}
_MARKER = re.compile(r"""(?P<quoted>(?P<quote>['"])|\\)?(?P<name>\w[\w.-]*)(?(quote)(?P=quote))""")
_IN_HEREDOC = re.compile(r"\\[^\n]|\$\{\w+\}|\$\(([^()#]*)\)|`([^`\\]*)`|(\$[({[]|`|\\\n)")


@dataclass
class Line:
    """The contents of a shell line.

    Attributes:
        commands: Each simple command, with its `NAME=value` words first.
        files: The targets of its redirections.
        unsafe_reason: Why the line may do more than these fields show, or an empty string.
        loops: Whether a part can run more than once.
    """

    commands: list[tuple[Word, ...]] = field(default_factory=list)
    files: list[tuple[Literal["read", "write"], Word]] = field(default_factory=list)
    unsafe_reason: str = ""
    loops: bool = False


class _Misread(Exception):
    """The tree may differ from how bash would parse the source."""


def parse(source: str) -> Line:
    """Parse a line. If it cannot be parsed reliably, the result has a guess at its commands, plus an unknown one."""
    line = Line()
    try:
        _Reader(source, line).read()
    except (_Misread, RecursionError):
        line.unsafe_reason = "the line cannot be parsed"
        bare = re.sub(r"""\\\n|[\\'"\x00\ud800-\udfff]""", "", source[:MAX_CHARACTERS])
        pieces = list(dict.fromkeys(re.split(r"[;&|\n(){}`]", bare)))[:MAX_GUESSED]
        line.commands += [words for piece in pieces if (words := tuple(map(Word, piece.split())))] + [(UNKNOWN,)]
        line.files.append(("write" if ">" in source else "read", UNKNOWN))
    if line.unsafe_reason and re.search(r"\w\[[^\]]{0,200}(\$\(|`)|@P\}", source):
        line.commands.append((UNKNOWN,))  # Arithmetic runs the substitution in `a[$(...)]`, even a quoted one.
    return line


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _expect(condition: object) -> None:
    if not condition:
        raise _Misread


def _is_plain_export(node: "Node") -> bool:
    keyword, *rest = node.children
    return keyword.type == "export" and all(re.match(rb"\w+=", child.text or b"") for child in rest)


class _Reader:
    def __init__(self, source: str, line: Line) -> None:
        _expect(len(source) <= MAX_CHARACTERS and not re.search("[\0-\x08\x0b-\x1f\ud800-\udfff]", source))
        # In a here-document, tree-sitter goes back to the start of the row for each `$`.
        _expect("<<" not in source or sum(len(row) * row.count("$") for row in source.split("\n")) < 1_000_000)
        # It cannot parse `<<EOF 2>&1 | tail`, and the `2>&1` does not affect permissions.
        self.source = re.sub(r"""(<<-? ?(['"]?)\w+\2) 2>&1(?= *[|&;])""", r"\1", source).encode()
        self.line = line

    def read(self) -> None:
        from tree_sitter import Parser

        # It drops the dash of `python - <<EOF`. Words are read from the source, so the stand-in is never seen.
        root = Parser(_language()).parse(self.source.replace(b" - <<", b" _ <<")).root_node
        _expect(root.descendant_count <= MAX_NODES and not root.has_error)
        _expect(not (self.source[: root.start_byte] + self.source[root.end_byte :]).strip())
        self.statement(root)

    def text(self, node: "Node") -> str:
        return self.source[node.start_byte : node.end_byte].decode()

    def after(self, node: "Node") -> bytes:
        return self.source[node.end_byte : node.end_byte + 1]

    def children(self, node: "Node", blank: bytes = b" \t\n") -> list["Node"]:
        """Return a node's children, after checking that only blanks lie between them."""
        position = node.start_byte
        for start, end in [*(child.byte_range for child in node.children), (node.end_byte, 0)]:
            if gap := self.source[position:start]:
                joined = gap.replace(b"\\\n", b"")
                _expect(joined and not joined.strip(blank))
            position = end
        return node.children

    def statement(self, node: "Node", trailing: Sequence["Node"] = ()) -> None:
        """Read a statement. `trailing` are redirections, and the words after them, that belong to its last command."""
        kind = node.type
        text = self.text(node).lstrip(" ")
        if kind == "command":
            self.command([*self.children(node, b" \t"), *trailing])
        elif kind == "redirected_statement":
            first, *rest = self.children(node, b" \t")
            if first.type in _REDIRECTS:
                self.command([first, *rest, *trailing])
            else:
                self.statement(first, [*rest, *trailing])
        elif trailing and kind in ("list", "pipeline", "negated_command"):
            for child in (children := self.children(node)):
                self.statement(child, trailing if child is children[-1] else ())
        elif trailing:
            self.statement(node)
            _expect(not [word for redirect in trailing for word in self.redirect(redirect)])
        elif kind in _GROUPS and not text.startswith("(("):
            _expect(not (text.startswith("`") and ("\\" in text or "`" in text[1:-1])))
            self.line.loops |= kind in _LOOPS
            for child in self.children(node):
                if kind == "for_statement" and child.type == "variable_name":
                    self.line.commands.append((Word(f"{self.text(child)}=...", "unknown"),))
                else:
                    self.statement(child)
        elif kind == "comment":
            _expect(node.start_byte == 0 or self.source[node.start_byte - 1] in b" \t\n;")
        elif kind == "variable_assignment":
            self.command([node])
        elif kind == "declaration_command" and _is_plain_export(node):
            self.command(self.children(node, b" \t"))
            self.line.commands += [(assignment,) for assignment in self.line.commands[-1][1:]]
        elif kind in _REDIRECTS:
            _expect(not self.redirect(node))
        elif kind in _WORDS:
            self.word(node)
        elif node.is_named and not (kind == "test_command" and _PLAIN_TEST.fullmatch(text)):
            self.mark_unsafe(node)

    def mark_unsafe(self, node: "Node") -> None:
        """Mark the line as unsafe: arithmetic, functions and the like can run the contents of a variable."""
        self.line.unsafe_reason = self.line.unsafe_reason or f"no rule can allow `{self.text(node)[:40]}`"
        self.line.loops = True
        if node.type in ("declaration_command", "unset_command"):
            self.line.commands.append(tuple(Word(self.text(child)) for child in node.children))
        _expect(node.children or not re.search(r"\$\(|`", self.text(node)))
        for child in node.named_children:
            self.statement(child)

    def command(self, nodes: Sequence["Node"]) -> None:
        words: list[Word] = []
        leading = True
        for node in nodes:
            if node.type in _REDIRECTS:
                words += self.redirect(node)
            elif node.type != "comment":
                # Two nodes that touch are one word to bash.
                _expect(node is nodes[0] or self.source[node.start_byte - 1] in b" \t\n")
                words.append(self.word(node))
                if leading := leading and "=" in words[-1].text:  # With quotes in its name, `a=b` is a program.
                    _expect(re.match(r"\w+\+?=", self.text(node)))
            else:
                self.statement(node)
        _expect(not words or words[0].text not in _KEYWORDS)
        if words:
            self.line.commands.append(tuple(words))

    def word(self, node: "Node") -> Word:
        text = self.text(node)
        _expect(text and not (text.endswith("}") and self.after(node) in (b"<", b">")))  # `{a}>b` sets `a`.
        if word := Word.read(text):
            return word
        self.expansions(node)
        return Word(text, "unknown")

    def expansions(self, node: "Node") -> None:
        kind = node.type
        text = self.text(node)
        if kind in ("command_substitution", "process_substitution"):
            _expect(not text.lstrip().startswith("$(("))
            self.statement(node)
        elif kind in ("string", "concatenation", "command_name", "variable_assignment"):
            for child in self.children(node, b" \t\n" if kind == "string" else b""):
                if child.is_named and child.type != "variable_name":
                    self.expansions(child)
                else:
                    _expect(child.type != "$" or self.after(child) in b'" ')
        elif kind in _INERT:
            _expect(_INERT[kind].fullmatch(text))
        elif not _PLAIN_EXPANSION.fullmatch(text.strip(" ")):
            self.mark_unsafe(node)

    def redirect(self, node: "Node") -> list[Word]:
        """Read a redirection, and return the arguments that tree-sitter put inside it."""
        _expect(node.type in _REDIRECTS)
        if node.type == "heredoc_redirect":
            return self.heredoc(node)
        children = self.children(node, b" \t")
        if children[0].type == "file_descriptor":
            _expect(self.text(children[0]).isdecimal())
            children = children[1:]
        operator, *rest = children
        _expect(all(self.source[child.start_byte - 1] in b" \t\n" for child in rest[1:]))
        words = [self.word(child) for child in rest]
        if operator.type.endswith("&-"):
            _expect(not words)
            return []
        _expect(words)
        target, *arguments = words
        if operator.type != "<<<" and not (operator.type in (">&", "<&") and re.fullmatch("[0-9]+|-", target.text)):
            self.line.files.append(("write" if ">" in operator.type else "read", target))
        return arguments

    def heredoc(self, node: "Node") -> list[Word]:
        head = [child for child in node.children if child.type not in ("heredoc_body", "heredoc_end")]
        start = next(child for child in head if child.type == "heredoc_start")
        if not (marker := _MARKER.fullmatch(self.text(start))):
            raise _Misread
        first_line, _, rest = self.source[node.start_byte : node.end_byte].partition(b"\n")
        _expect(not self.source[head[-1].end_byte : node.start_byte + len(first_line)].strip(b" \t"))
        _expect(head[-1].end_byte <= node.start_byte + len(first_line) and first_line.count(b"<<") == 1)
        tabs = "\t" if any(child.type == "<<-" for child in head) else ""
        *body, last = [row.lstrip(tabs) for row in rest.decode().split("\n")]
        _expect(last == marker["name"] and last not in body and self.after(node) in b"\n")
        for found in () if marker["quoted"] else _IN_HEREDOC.finditer("\n".join(body) + "\n"):
            _expect(not found[3])
            if inner := found[1] or found[2]:
                _Reader(inner, self.line).read()
        words = []
        for child in head[head.index(start) + 1 :]:
            if child.type in _REDIRECTS:
                words += self.redirect(child)
            else:
                _expect(child.type not in _WORDS and not child.type.endswith("_substitution"))
                self.statement(child)
        return words
