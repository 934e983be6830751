"""Runs the tests, records their verdict, and reminds the model to run them."""

from contextlib import suppress

from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.core.permissions.policy import Allow
from pygent.errors import ToolError
from pygent.events import Checks
from pygent.messages import Json, ToolCall, ToolRisk, UserMessage
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment, Effect
from pygent.tools.shell import run_shown
from pygent.workspace.checks.report import NO_TESTS, summarise
from pygent.workspace.checks.runner import HOW_TO_SET, Runner
from pygent.workspace.environment import command_environment
from pygent.workspace.process import shell_argv

TIMEOUT = 900
NOT_FOUND = 127  # The shell's status for a program that is missing.
REMINDER = (
    "Files have changed since the whole test suite last ran. Call run_tests and fix what fails, "
    "or say why it does not apply. Then give your report."
)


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

    @tool(assessor=_assess)
    async def run_tests(self, context: ToolContext, target: str | None = None) -> ToolResult:
        """Run the project's tests, or only target (a file or test id). Gives counts and failures."""
        runner = Runner.of(context.settings)
        line = runner.line(target)
        offline = bool(context.confine) and not context.settings.sandbox.network
        # Set them with `env`, inside the sandbox: the project's PATH must not choose the sandbox program.
        variables = map("=".join, runner.variables(command_environment(context.settings), offline=offline).items())
        finished = await run_shown(context, ["env", *variables, *shell_argv(line)], TIMEOUT)
        passed = finished.status == 0
        report = summarise(finished.output, runner.root, passed=passed)
        if finished.status == NOT_FOUND or report.startswith(NO_TESTS):
            advice = "Check the target, or leave it out." if target and finished.status != NOT_FOUND else HOW_TO_SET
            raise ToolError(f"`{line}` ran no tests.\n{report.removeprefix(NO_TESTS).strip()}\n{advice}")
        if not passed or runner.is_full_run(line):
            self._verdicts[context.call_id] = "passed" if passed else "failed"
        failure = f"timed out after {TIMEOUT} s" if finished.status is None else f"failed with status {finished.status}"
        return ToolResult(f"`{line}` {'passed' if passed else failure}.\n{report}".rstrip(), ok=passed)

    async def before_turn(self, turn: Turn) -> None:
        """Reset the state for a new turn."""
        self._revision = turn.revision
        self._may_remind = True

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Record the verdict when the test command is run through the shell."""
        result = await call_next()
        in_foreground = action.tool.name == "shell" and not action.arguments.get("background")
        if in_foreground and self._runs_all_tests(action.arguments["command"]):
            self._verdicts[action.call.id] = "passed" if result.ok else "failed"
        return result

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Set a run's verdict, now that its own writes are counted, or clear a verdict that a change has outdated."""
        if verdict := self._verdicts.pop(call.id, None):
            turn.checks = verdict
        elif turn.revision != self._revision:
            turn.checks = "not_run"
        self._revision = turn.revision
        if call.name == "run_tests" and not (verdict or result.ok or call.arguments.get("target")):
            self._may_remind = False  # The tests were denied, or cannot run.
        return result

    async def after_step(self, turn: Turn) -> None:
        """Remind the model, once, if it stops with untested changes."""
        stops = not (turn.reply.tool_calls or self.parts.inbox)
        if stops and turn.files_changed and turn.checks == "not_run" and self._may_remind and await self._could_run():
            self._may_remind = False
            self.parts.inbox.append(UserMessage(REMINDER, automatic=True))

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
