"""The tool that runs git."""

import asyncio
import re
import shlex
import shutil
import sys
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from pygent.errors import ToolError
from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment, Effect
from pygent.workspace import git as repository
from pygent.workspace import process
from pygent.workspace.environment import command_environment
from pygent.workspace.git_forms import classify
from pygent.workspace.process import Launch
from pygent.workspace.programs import path_outside_project

TIMEOUT = 300
# These work in the sandbox. Others need the user's credentials, or change git's config, so they ask to run outside.
_LOCAL = {"add", "am", "apply", "bisect", "blame", "branch", "checkout", "cherry-pick", "clean", "commit", "diff"}
_LOCAL |= {"grep", "log", "merge", "mv", "rebase", "reset", "restore", "revert", "rm", "show", "stash", "status"}
_LOCAL |= {"switch", "tag"}
_ADVICE = {
    "not a git repository": 'This project is not a git repository. Use the file tools, or git ["init"] if asked to.',
    "CONFLICT (": "Edit the files with conflicts, add them, then commit or --continue; or give up with --abort.",
    "empty commit message": "No editor opens here. Give the message with -m.",
    "terminal prompts disabled": "No password can be typed here. Ask the user to sign in or to run this.",
}


def _words(args: list[str]) -> list[str]:
    words = list(dropwhile(lambda word: word in ("git", "--no-pager"), args))
    if not words or any("\0" in word for word in words):
        raise ToolError('Give git\'s arguments as a list of words, such as ["log", "-5", "--oneline"].')
    if " " in words[0] and not words[0].startswith("-"):
        raise ToolError(f"Give each argument as an item of its own, such as {words[0].split()[:3]}.")
    return words


def _paths(words: list[str], context: ToolContext) -> list[Path]:
    workspace = context.workspace
    named = repository.named_paths(workspace.root, words[0], classify(words)[1])
    return [workspace.resolve(str(path)) for path in named]


def _touches_files(words: list[str]) -> bool:
    """Whether a safe form reads or writes the working tree. The others can run outside the sandbox, and sign."""
    if words[0] == "commit":
        return bool(classify(words)[1]) or any(re.match(r"--all$|-[qs]*a", word) for word in words)
    return words[0] not in ("branch", "tag")


def _is_safe_write(base: Launch, words: list[str]) -> bool:
    return classify(words)[0] is ToolRisk.MEDIUM and not repository.runs_programs(base, words[0], ToolRisk.MEDIUM)


def _only_reads(arguments: Json) -> bool:
    args = arguments.get("args")
    return isinstance(args, list) and classify([str(word) for word in args])[0] is ToolRisk.LOW


async def _assess(arguments: Json, context: ToolContext) -> Assessment:
    words = _words(arguments["args"])
    if not shutil.which("git"):
        raise ToolError("git is not installed. Ask the user to install it.")
    risk, _ = classify(words)
    base = Launch(["git"], context.workspace.root, command_environment(context.settings))
    if risk is not ToolRisk.HIGH and await asyncio.to_thread(repository.runs_programs, base, words[0], risk):
        risk = ToolRisk.HIGH
    reads = (Effect("read", str(path)) for path in _paths(words, context))
    is_confined = risk is ToolRisk.HIGH or (risk is ToolRisk.MEDIUM and _touches_files(words))
    sandboxable = is_confined and words[0] in _LOCAL and sys.platform != "darwin"
    return Assessment(risk, (Effect("shell", shlex.join(["git", *words])), *reads), sandboxable)


@tool(assessor=_assess, reads_only=_only_reads)
async def git(args: list[str], context: ToolContext) -> ToolResult:
    """Run git, with no shell or editor. args is such as ["log", "-5"]."""
    words = _words(args)
    workspace = context.workspace
    reading = classify(words)[0] is ToolRisk.LOW
    base = Launch([], workspace.root, command_environment(context.settings))
    launch = repository.command(base, words, reading=reading)
    if context.confine:
        launch = await asyncio.to_thread(context.confine, launch)
    elif reading or await asyncio.to_thread(_is_safe_write, base, words):
        # Nobody approved this, so git must not find its helpers, such as gpg, in the project.
        launch = replace(launch, env={**launch.env, "PATH": path_outside_project(workspace.root)})
    finished = await process.run(launch, TIMEOUT, None if reading else context.show)
    output = finished.output.rstrip()
    if reading:
        cleared = _paths(words, context)  # The gate has already checked these paths.

        def may_show(path: Path) -> bool:
            return path in cleared or workspace.searchable(workspace.name(path))

        output = await asyncio.to_thread(repository.withhold, output, workspace.root, words[0], may_show)
    if finished.status == 0:
        return ToolResult(output or "[No output.]")
    if "not a git repository" in output[:200].lower():
        output = "fatal: not a git repository"  # `git diff` would add pages of usage.
    ending = f"Timed out after {TIMEOUT} s." if finished.status is None else f"Exit status {finished.status}."
    advice = [text for sign, text in _ADVICE.items() if sign in output]
    return ToolResult(f"{output}\n[{' '.join([ending, *advice])}]".lstrip(), ok=False)
