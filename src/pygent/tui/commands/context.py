"""Commands for what fills the model's window."""

from collections import Counter

from textual.worker import WorkerCancelled

from pygent.context import tokens
from pygent.core.features.compaction import Compaction
from pygent.core.parts import Turn
from pygent.errors import UsageError
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.dialogs import EditText
from pygent.tui.submissions import OWN_COMMANDS

_LABELS = {"system": "System prompt", "user": "Messages", "assistant": "Replies", "tool": "Tool results"}
BAR = 16


@command("compact", "[FOCUS]")
async def compact(app: PygentApp, focus: str) -> None:
    """Summarise the conversation now, to free the window."""
    turn, job = Turn(), app.agent.parts.feature(Compaction).compact
    app.say("Summarising. A message sent now waits for it.")
    app.presenter.progress.start()
    try:
        if await app.run_worker(app.attempt(job(turn, focus)), group=OWN_COMMANDS).wait():  # Where Esc reaches it.
            app.presenter.tokens = _sizes(app).total()
            app.say(f"The model now sees a summary, which /summary shows · {turn.usage}")
    except WorkerCancelled:
        app.say("Interrupted. The conversation is as it was.")
    finally:
        app.presenter.spent += turn.usage
        app.presenter.progress.stop()


@command("summary", "[undo]")
async def summary(app: PygentApp, text: str) -> None:
    """Read, edit or undo the summary that stands for earlier messages."""
    compaction = app.agent.parts.feature(Compaction)
    if text == "undo":
        compaction.undo_summary()
        app.presenter.tokens = _sizes(app).total()
        app.say("The model sees those messages again, for as long as they fit.")
    elif text:
        raise UsageError("Write /summary to read or edit it, or /summary undo.")
    elif not compaction.cuts.summarised:
        app.say("There is no summary: the model sees the whole conversation. /compact makes one.")
    elif (edited := await app.push_screen_wait(EditText("Summary", compaction.cuts.summary))) is not None:
        compaction.edit_summary(edited)
        app.say("The model will see your version.")


@command("context", during_turn=True)
async def context(app: PygentApp, _text: str) -> None:
    """Show what fills the model's window."""
    await app.agent.parts.provider.prepare()
    sizes = _sizes(app)
    total, window = sizes.total(), app.agent.parts.feature(Compaction).window
    heading = f"of {window:,} ({total / window:.0%})" if window else "of a window whose size is unknown"
    rows = [f"{label:<14}{size:>9,}  {'█' * round(BAR * size / total)}" for label, size in sizes.most_common()]
    app.say("\n".join([f"About {total:,} tokens {heading}", *rows]))


def _sizes(app: PygentApp) -> Counter[str]:
    request = app.agent.parts.feature(Compaction).next_request()
    sizes = Counter({f"{len(request.tools)} tools": tokens.count(list(request.tools))})
    for message in request.messages:
        sizes[_LABELS[message.role]] += tokens.size(message)
    return sizes
