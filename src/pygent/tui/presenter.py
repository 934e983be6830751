"""Routes each event, live or from the history, to the widget that shows it."""

from dataclasses import replace

from pygent import events
from pygent.messages import Json, Usage
from pygent.tui.drawing.blocks import Block
from pygent.tui.drawing.calls import CallView
from pygent.tui.drawing.sections import Plan
from pygent.tui.widgets.activity import Activity, Pinned
from pygent.tui.widgets.status import Progress
from pygent.tui.widgets.transcript import Transcript


class Presenter:
    """The widgets that show events, and the session's totals.

    Attributes:
        brief_plan: The plan in one line, for when the panel is hidden. So are the other brief ones.
        spent: What the session has consumed.
        tokens: The size of the conversation at the latest reply.
    """

    def __init__(self) -> None:
        self.transcript = Transcript()
        self.activity = Activity()
        self.progress = Progress(self._tick)
        self.plan = Pinned("section")
        self.changes = Pinned("section")
        self.running = Pinned("section")
        self.brief_plan = Pinned("brief-plan")
        self.brief_running = Pinned("brief-running")
        self.drafts = Pinned("section")
        self.brief_drafts = Pinned("brief-running")
        self.outbox = Pinned("outbox")
        self.spent = self._spent_before_turn = Usage()
        self.tokens = 0
        self._unfinished: dict[str, CallView] = {}

    def clear(self) -> None:
        """Clear everything that was shown."""
        self.transcript.end_reply()
        self.transcript.fill([])
        self.activity.fill([])
        self.progress.stop()
        self.spent = Usage()
        self.tokens = 0
        self._unfinished = {}
        self.show(events.PlanUpdated([]))

    def show(self, event: events.Event) -> None:
        """Draw an event."""
        match event:
            case events.TextDelta(text):
                self.transcript.stream("reply", text)
            case events.ReasoningDelta(text):
                self.transcript.stream("reasoning", text)
            case events.ReplyFinished(text, usage):
                self.transcript.end_reply(text)
                self.spent += usage
                self.tokens = usage.input_tokens + usage.output_tokens or self.tokens
            case events.Waiting(seconds, reason):
                self.transcript.drop_reply()
                self.progress.wait(seconds, reason)
            case events.MessageSent(text, automatic):
                self.transcript.add(Block("automatic" if automatic else "user", text))
            case events.Notice(text, level):
                self.transcript.add(Block(level, text))
            case events.ToolCalled():
                self.add_call(event)
            case events.ToolStarted() | events.ToolOutput() | events.ToolFinished():
                self._update_call(event)
            case events.PlanUpdated(steps):
                self.plan.show(Plan(steps) if steps else None)
                self.brief_plan.show(Plan(steps, brief=True) if steps else None)
            case events.SessionStarted():
                self._spent_before_turn = self.spent
                self.progress.start()
            case events.Result():
                self._end_turn(event)

    def add_call(self, event: events.ToolCalled, *, by_user: bool = False) -> CallView:
        """Show a new call, under the one that it runs inside."""
        parent = self._unfinished.get(event.parent or "")
        call = self._unfinished[event.id] = CallView(event, parent.depth + 1 if parent else 0, by_user)
        for view in (self.transcript, self.activity):
            place = len(view.blocks)
            if parent:
                place = next(n for n in reversed(range(place)) if view.blocks[n] is parent) + 1
                while place < len(view.blocks) and getattr(view.blocks[place], "depth", 0) >= call.depth:
                    place += 1
            view.blocks.insert(place, call)
            view.changed()
        return call

    def amend_call(self, call_id: str, arguments: Json) -> None:
        """Show a call with the arguments as the user edited them."""
        if call := self._unfinished.get(call_id):
            call.event = replace(call.event, arguments=arguments)

    def _tick(self) -> None:
        """Bring the times of running calls up to date."""
        for call in self._unfinished.values():
            if call.state == "running":
                self.redraw_call(call)

    def _update_call(self, event: events.ToolStarted | events.ToolOutput | events.ToolFinished) -> None:
        if call := self._unfinished.get(event.id):
            call.update(event)
            self.redraw_call(call)
            if isinstance(event, events.ToolFinished):
                del self._unfinished[event.id]

    def redraw_call(self, call: CallView) -> None:
        """Draw a call again, wherever it is shown."""
        self.activity.changed(call)
        self.transcript.call_changed(call)

    def _end_turn(self, result: events.Result) -> None:
        self.transcript.end_reply()
        self.progress.stop()
        self.spent = self._spent_before_turn + result.usage  # This includes what summaries and sub-agents used.
        if result.status == "interrupted":
            self.transcript.add(Block("record", f"Interrupted · {result.record}"))
            return
        if result.error:
            self.transcript.add(Block("error", result.error))
        self.transcript.add(Block("record", result.record))
