"""Runs the tests, records their verdict, and reminds the model to run them."""

import re
import secrets
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pygent.core.action import Action
from pygent.core.dispatch import run_own_call
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.core.permissions.policy import Allow
from pygent.errors import ToolError
from pygent.events import Checks
from pygent.messages import Json, ToolCall, ToolRisk, UserMessage
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment, Effect
from pygent.tools.shell import run_shown
from pygent.workspace.checks.report import NO_TESTS, read_log, summarise
from pygent.workspace.checks.runner import HOW_TO_SET, Runner
from pygent.workspace.environment import command_environment
from pygent.workspace.process import Finished, shell_argv

TIMEOUT = 900
NOT_FOUND = 127  # The shell's status for a program that is missing.
REMINDER = (
    "Files have changed since the whole test suite last ran. Call run_tests and fix what fails, "
    "or say why it does not apply. Then give your report."
)
HINT = "[When your changes are complete, run the tests before you report.]"
_DOCUMENTATION = re.compile(
    r"(?i)\.(md|mdx|rst|adoc|png|jpe?g|gif|svg)$|(^|/)(licen[cs]e|readme|changelog|notice)(\.txt)?$"
)


def _testable(turn: Turn) -> list[str]:
    """Return the edited files that tests could notice."""
    return [name for name in turn.files_edited if not _DOCUMENTATION.search(name)]


async def run_tests_in(context: ToolContext, runner: Runner, line: str, wrapper: Sequence[str] = ()) -> Finished:
    """Run a test command in the runner's folder, with the project's own programs first on PATH."""
    # Set them with `env`, inside the sandbox: the project's PATH must not choose the sandbox program.
    variables = map("=".join, runner.variables(command_environment(context.settings)).items())
    if runner.folder != runner.root:
        line = f"cd {shlex.quote(str(runner.folder))} || exit\n{line}"
    return await run_shown(context, ["env", *variables, *shell_argv(line)], TIMEOUT, wrapper=wrapper)


async def _assess(arguments: Json, context: ToolContext) -> Assessment:
    line = Runner.of(context.settings).line(arguments["target"])
    return Assessment(ToolRisk.HIGH, (Effect("shell", line),), sandboxable=True)


class TestTracking(Feature):
    """Keeps `turn.checks` accurate for the current state of the files."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._verdicts: dict[str, Checks] = {}
        self._revision = 0
        self._may_remind = True
        self._has_hinted = False
        self._required_at: int | None = None

    @tool(assessor=_assess)
    async def run_tests(self, context: ToolContext, target: str | None = None) -> ToolResult:
        """Run the project's tests, or only target (a file or test id). Gives counts and failures."""
        runner = Runner.of(context.settings)
        line = runner.line(target)
        finished = await run_tests_in(context, runner, line)
        passed = finished.status == 0
        report = summarise(finished.output, runner.folder, passed=passed)
        shown = f"`{line}`" if runner.folder == runner.root else f"`{line}` in {context.workspace.name(runner.folder)}/"
        if finished.status == NOT_FOUND or report.startswith(NO_TESTS):
            advice = "Check the target, or leave it out." if target and finished.status != NOT_FOUND else HOW_TO_SET
            raise ToolError(f"{shown} ran no tests.\n{report.removeprefix(NO_TESTS).strip()}\n{advice}")
        if not passed or runner.is_whole_suite(line):
            self._verdicts[context.call_id] = "passed" if passed else "failed"
        failure = f"timed out after {TIMEOUT} s" if finished.status is None else f"failed with status {finished.status}"
        return ToolResult(f"{shown} {'passed' if passed else failure}.\n{report}".rstrip(), ok=passed)

    async def before_turn(self, turn: Turn) -> None:
        """Reset the state for a new turn."""
        self._revision = turn.revision
        self._may_remind = True
        self._has_hinted = False
        self._required_at = None

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Record the verdict when the test command is run through the shell."""
        result = await call_next()
        if action.tool.name == "shell" and not (action.arguments.get("background") or action.arguments.get("tty")):
            line = action.arguments["command"]
            if folder := action.arguments.get("workdir"):
                line = f"cd {shlex.quote(folder)} && {line}"
            if self._runs_all_tests(line) and read_log(result.text)[0] != NO_TESTS:
                self._verdicts[action.call.id] = "passed" if result.ok else "failed"
        return result

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Set a run's verdict, now that its own writes are counted, or clear a verdict that a change has outdated."""
        has_changed_files = turn.revision != self._revision
        self._revision = turn.revision
        if verdict := self._verdicts.pop(call.id, None):
            return self._set_verdict(turn, verdict, result)
        if call.name == "run_tests" and not (result.ok or call.arguments.get("target")):
            self._may_remind = False  # The tests were denied, or cannot run.
        if has_changed_files:
            turn.checks = "not_run"
            if not self._has_hinted and await self._should_remind(turn):
                self._has_hinted = True
                return replace(result, text=f"{result.text}\n{HINT}")
        return result

    async def after_step(self, turn: Turn) -> None:
        """Remind a model that stops with untested changes, once. After that, run the tests if they are required."""
        if turn.reply.tool_calls or self.parts.inbox or turn.checks != "not_run":
            return
        if self.parts.settings.checks.require:
            if self._required_at != turn.revision:
                await run_own_call(self.parts, turn, ToolCall(f"checks_{secrets.token_hex(6)}", "run_tests"))
                self._required_at = turn.revision
        elif await self._should_remind(turn):
            self._may_remind = False
            self.parts.inbox.append(UserMessage(REMINDER, automatic=True))

    def _set_verdict(self, turn: Turn, verdict: Checks, result: ToolResult) -> ToolResult:
        """Set the verdict. A pass in one package of a monorepo says nothing about changes in another."""
        turn.checks = verdict
        with suppress(ToolError):
            runner = Runner.of(self.parts.settings)
            outside = sorted(name for name in _testable(turn) if not runner.covers(name))
            if verdict == "passed" and outside:
                turn.checks = "not_run"
                self._may_remind = False
                return replace(result, text=f"{result.text}\n[These tests do not cover {outside[0]}. Run its own.]")
        return result

    async def _should_remind(self, turn: Turn) -> bool:
        is_offered = self.parts.tools.is_loaded("run_tests")
        return self._may_remind and is_offered and bool(_testable(turn)) and await self._could_run()

    def _runs_all_tests(self, line: str) -> bool:
        # Every detected test command contains "test", so most lines need no reading of manifests.
        if "test" in line or self.parts.settings.project.test_command:
            with suppress(ToolError):
                return Runner.of(self.parts.settings).is_full_run(line)
        return False

    async def _could_run(self) -> bool:
        parts = self.parts
        arguments = {"target": None}
        context = ToolContext(parts.workspace, parts.settings, "", parts.emit)
        try:
            run_tests = parts.tools.get("run_tests")
            Runner.of(parts.settings).variables(command_environment(parts.settings))
            assessment = parts.gate.escalate_risk(await run_tests.assess(arguments, context))
            verdict = parts.gate.check(Action(ToolCall("", "run_tests"), run_tests, arguments, context, assessment))
        except ToolError:
            return False
        return isinstance(verdict, Allow) or parts.gate.callback is not None
