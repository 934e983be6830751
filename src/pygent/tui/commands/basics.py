"""Commands for the session and its mode."""

from contextlib import suppress

from pygent.config.settings import MODES, Mode
from pygent.errors import UsageError, did_you_mean
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.dialogs import Choose
from pygent.tui.screens.sessions import Sessions

GO_AHEAD = "The plan is agreed. Carry it out."
WAYS_TO_WORK: dict[Mode, str] = {
    "edits": "Start, and let edits run unasked",
    "ask": "Start, and ask before each change",
    "auto": "Start, and let edits and sandboxed commands run unasked",
}


@command("clear")
async def clear(app: PygentApp, _text: str) -> None:
    """Start a new session; this one stays saved."""
    app.agent.switch_session()
    app.show_session()


@command("resume", "[WORDS]")
async def resume(app: PygentApp, text: str) -> None:
    """Search, resume, fork, rename or delete sessions."""
    current = app.agent.parts.session.id
    if (chosen := await app.push_screen_wait(Sessions(app.agent.store, current, text))) and chosen != current:
        app.agent.switch_session(chosen)
        app.show_session()


@command("mode", "[MODE]", during_turn=True)
async def set_mode(app: PygentApp, text: str) -> None:
    """Go to the next mode, or name one."""
    gate, name = app.agent.parts.gate, text.strip().lower()
    if name and name not in MODES:
        raise UsageError(f'There is no mode "{name}".{did_you_mean(name, MODES)}')
    if name in MODES:
        gate.set_mode(name)
        return
    at = MODES.index(gate.mode) + 1
    for mode in MODES[at:] + MODES[:at]:
        if mode != "unrestricted":  # That one must be asked for by name.
            with suppress(UsageError):
                gate.set_mode(mode)
                return


@command("go")
async def go(app: PygentApp, _text: str) -> None:
    """Retry an unfinished turn, or start on the plan."""
    gate = app.agent.parts.gate
    if app.can_go_on:
        app.send(None)
    elif gate.mode != "plan" or not app.agent.parts.session.messages:
        app.say("There is no unfinished turn to retry, and no plan to start on.")
    elif (way := await app.push_screen_wait(Choose("Start the work?", list(WAYS_TO_WORK.values())))) is not None:
        gate.set_mode(list(WAYS_TO_WORK)[way])
        app.send(GO_AHEAD)


@command("quit", during_turn=True)
async def leave(app: PygentApp, _text: str) -> None:
    """Leave pygent."""
    app.exit()
