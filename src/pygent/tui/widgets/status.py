"""The two lines around the input: the progress above it, and the session's status below."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text
from textual.widget import Widget

from pygent.messages import Usage
from pygent.tui.drawing.canvas import duration, one_line
from pygent.tui.drawing.theme import Palette

SPINNER = "◐◓◑◒"
TICK = 0.25


@dataclass(frozen=True)
class StatusInfo:
    """What the status line shows. `tokens` is the size of the conversation at the latest reply."""

    model: str
    mode: str
    branch: str
    tokens: int
    context_window: int | None
    spent: Usage

    @property
    def context(self) -> str:
        """How much of the context window is used."""
        if self.context_window and self.tokens:
            return f"{math.ceil(100 * self.tokens / self.context_window)}% context"
        size = f"{self.tokens / 1000:.1f}k" if self.tokens >= 1000 else self.tokens
        return f"{size} tokens" if self.tokens else ""

    @property
    def cached(self) -> str:
        """The share of all input that the provider's cache served."""
        spent = self.spent
        return f"{100 * spent.cached_tokens // max(spent.input_tokens, 1)}% cached" if spent.cached_tokens else ""

    @property
    def cost(self) -> str:
        """What the session has cost, if anything."""
        cost = self.spent.cost
        return "cost unknown" if cost is None else "" if not cost else "<$0.01" if cost < 0.005 else f"${cost:.2f}"


class StatusLine(Widget):
    """Mode, model and branch on the left; context and cost on the right."""

    info: StatusInfo | None = None

    def show(self, info: StatusInfo) -> None:
        """Bring the line up to date."""
        if info != self.info:
            self.info = info
            self.refresh()

    def render(self) -> Text:
        """The line. Where it is too long, the branch is cut first."""
        palette = Palette.of(self.app.current_theme)
        if not (now := self.info):
            return Text("Starting…", palette.muted)
        inks = {"plan": palette.secondary, "ask": palette.primary, "unrestricted": palette.error}
        right = " · ".join(filter(None, (now.context, now.cached, now.cost)))
        rest = "".join(f" · {one_line(fact)}" for fact in (now.model, now.branch) if fact)
        line = Text.assemble((f"{now.mode} mode", f"bold {inks.get(now.mode, palette.warning)}"), (rest, palette.muted))
        line.truncate(max(self.size.width - cell_len(right) - 2, 20), overflow="ellipsis", pad=True)
        nearly_full = now.context_window and now.tokens > 0.8 * now.context_window
        return line.append(f"  {right}", palette.warning if nearly_full else palette.muted)


class Progress(Widget):
    """Shows what the agent is doing, or a hint for the next key. Its timer runs only during work."""

    def __init__(self, each_second: Callable[[], None]) -> None:
        super().__init__()
        self._each_second = each_second
        self._ticks = 0
        self.began: float | None = None
        self._offer = ""
        self._wait = (0.0, "")
        self._asking = False

    def on_mount(self) -> None:
        """Create the timer, paused."""
        self._clock = self.set_interval(TICK, self._tick, pause=True)

    def start(self) -> None:
        """Start showing progress for a turn."""
        self.began = time.monotonic()
        self._offer = ""
        self._set_clock()

    def stop(self, offer: str = "") -> None:
        """Stop showing progress, and optionally show a hint."""
        self.began = None
        self._offer = offer
        self._wait = (0.0, "")
        self._set_clock()

    def wait(self, seconds: float, reason: str) -> None:
        """Count down to the next request."""
        self._wait = (time.monotonic() + seconds, one_line(reason))
        self.refresh()

    def set_asking(self, asking: bool) -> None:
        """Pause while the user is being asked something."""
        self._asking = asking
        self._set_clock()

    def render(self) -> Text:
        """The line."""
        palette = Palette.of(self.app.current_theme)
        now = time.monotonic()
        if self.began is None or self._asking:
            return Text(self._offer, palette.primary)
        if (left := self._wait[0] - now) > 0:
            waiting = f"○ Trying again in {duration(math.ceil(left))}"
            return Text.assemble((waiting, palette.warning), (f" · Esc stops · {self._wait[1]}", palette.muted))
        mark = SPINNER[self._ticks % len(SPINNER)]
        facts = f" {duration(int(now - self.began))} · Esc interrupts"
        return Text.assemble((f"{mark} Working", palette.primary), (facts, palette.muted))

    def _tick(self) -> None:
        self._ticks += 1
        self.refresh()
        if self._ticks * TICK % 1 == 0:
            self._each_second()

    def _set_clock(self) -> None:
        (self._clock.pause if self.began is None or self._asking else self._clock.resume)()
        self.refresh()
