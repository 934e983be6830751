"""Keeps the screen up to date with the commands that run in the background."""

import re

from pygent.events import ToolFinished
from pygent.runtime import Agent
from pygent.slash.background import describe, ports_of
from pygent.tui.base_app import BaseApp
from pygent.tui.drawing.calls import CallView
from pygent.tui.drawing.sections import RunningCommands

POLL_SECONDS = 1.0
STARTING_SECONDS = 120  # For this long, a command's output is searched for its port.
_STILL_RUNNING = re.compile(r"^\[Background command (\d+) is running\.]$", re.MULTILINE)


class BackgroundWatcher:
    """Shows the running commands in the panel, and on the calls that started them. It polls only while one runs."""

    def __init__(self, app: BaseApp, agent: Agent) -> None:
        self._agent = agent
        self._presenter = app.presenter
        self._calls: dict[int, CallView] = {}
        self._ports: dict[int, list[int]] = {}
        self._shown: list[tuple[str, list[int]]] = []
        self._timer = app.set_interval(POLL_SECONDS, self.refresh, pause=True)

    def call_finished(self, event: ToolFinished) -> None:
        """Note a call that may have started or stopped a command."""
        if event.name == "shell" and (numbers := _STILL_RUNNING.findall(event.output)):
            calls = reversed(self._presenter.activity.blocks)
            if call := next((call for call in calls if call.event.id == event.id), None):
                self._calls.setdefault(int(numbers[-1]), call)
        self.refresh()

    def refresh(self) -> None:
        """Draw what has changed."""
        running = []
        for command in self._agent.background_commands:
            ports = self._ports.get(command.id, [])
            if command.status is None:
                if command.ports or (not ports and command.seconds < STARTING_SECONDS):
                    ports = self._ports[command.id] = ports_of(self._agent, command)
                running.append((command.line, ports))
            call = self._calls.get(command.id)
            if call and call.background != (state := describe(command, ports)):
                call.background = state
                self._presenter.redraw_call(call)
        if running != self._shown:
            self._shown = running
            self._presenter.running.show(RunningCommands(running) if running else None)
            self._presenter.brief_running.show(RunningCommands(running, brief=True) if running else None)
            (self._timer.resume if running else self._timer.pause)()
