"""Translates Claude Code's permission rules, such as `Bash(npm test:*)`, into pygent's."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from pygent.config.rules import Rule
from pygent.errors import UsageError
from pygent.other_agents.patterns import expand_braces
from pygent.other_agents.tool_names import CLAUDE_CODE, own_tool_names

_RULE = re.compile(r"([\w*.-]+)\s*(?:\((.*)\))?", re.DOTALL)
_PATH_KINDS = dict.fromkeys(("Read", "Grep", "Glob", "LS"), "read") | dict.fromkeys(
    ("Edit", "Write", "MultiEdit", "NotebookEdit"), "write"
)
_BASH_PARAMETER = re.compile(r"(command|description|timeout|run_in_background|dangerouslyDisableSandbox)\s*:(?!\*$)")


def translate_rule(text: str, folder: Path, *, restricts: bool) -> list[str]:
    """Return pygent's rules for one of Claude Code's. The list is empty if pygent has no such tool.

    Where the two differ, a rule that restricts becomes wider and one that allows becomes narrower.

    Args:
        text: The rule.
        folder: What a path with one leading slash is relative to. It may itself be relative to the project.
        restricts: Whether it is a deny or ask rule.

    Raises:
        UsageError: Pygent has the tool, but cannot express the rule's pattern.
    """
    tool, pattern = _split(text)
    if pattern in ("", "*") and not (pattern and tool in _PATH_KINDS):
        return whole_tool_rules(text, restricts=restricts)
    if tool == "Bash" and not _BASH_PARAMETER.match(pattern):
        rules = [f"shell({re.sub(r':[*]$', ' *', pattern)})"]
    elif tool in _PATH_KINDS:
        rules = [f"{_PATH_KINDS[tool]}({glob})" for glob in _globs(pattern, folder, restricts=restricts)]
    elif tool == "WebFetch" and (domain := re.fullmatch(r"domain:\s*(\S+?)\.?", pattern)):
        if not restricts and "*" in domain[1].removeprefix("*.") and domain[1] != "*":
            raise UsageError("its wildcard would match more hosts here")
        rules = [f"web({domain[1]})"]
    elif own_tool_names(tool):
        raise UsageError("pygent has no such pattern")
    else:
        rules = []
    for rule in rules:
        Rule.parse(rule)
    return rules


def whole_tool_rules(text: str, *, restricts: bool) -> list[str]:
    """Return the rules that match every call of a rule's tool."""
    tool, _ = _split(text)
    if "*" in tool and not re.match(r"mcp__[^*]+__", tool):
        if not restricts:
            return []
        if tool == "*":
            return ["tool(*)"]
        if not tool.startswith("mcp__"):
            matching = (name for name in CLAUDE_CODE if fnmatchcase(name, tool))
            return [rule for name in matching for rule in whole_tool_rules(name, restricts=True)]
    if tool == "Bash":
        return ["shell(*)"]
    if _PATH_KINDS.get(tool) == "write" and not restricts:
        return ["write(./**)"]
    if tool == "Edit":
        return ["write(/**)"]
    return [f"tool({name})" for name in own_tool_names(tool)]


def _split(text: str) -> tuple[str, str]:
    found = _RULE.fullmatch(text.replace("\xa0", " ").strip())
    if not found:  # Such as `Bash(rm`, which still names a tool.
        return re.split(r"\W", text.strip())[0], "command:"
    return found[1], (found[2] or "").strip()


def _globs(pattern: str, folder: Path, *, restricts: bool) -> list[str]:
    if re.match(r"\w+:", pattern):
        raise UsageError("pygent has no such pattern")
    if pattern.startswith("!"):  # An exception to other rules. Without it, those only hold more widely.
        return []
    if pattern.startswith("//"):
        pattern = pattern[1:]
    elif pattern.startswith("/"):
        pattern = f"{folder}{pattern}"
    elif restricts and (one_folder := re.fullmatch(r"(?:\./)?(?!\.\./|~/|\*\*/|\./)([^/]+/\*\*)", pattern)):
        pattern = f"**/{one_folder[1]}"
    # Brackets are literal in pygent's rules, so a set of characters is widened to any one character.
    forms = [pattern, re.sub(r"(?<!\\)\[[^]/]+\]", "?", pattern)] if restricts else [pattern]
    unescaped = (re.sub(r"\\([][() !#])", r"\1", form) for form in dict.fromkeys(forms))
    return [glob for form in unescaped for glob in expand_braces(form)]
