"""Breakpoints, stepping and replay."""

import asyncio
from functools import partial

from pygent.errors import UsageError
from pygent.extensions.debugger import Debugger
from pygent.extensions.stops import Breakpoint, Resume, Stop
from pygent.session.replay import steps_of
from pygent.tui.app import PygentApp
from pygent.tui.commands import command, on_open
from pygent.tui.commands.model import switch_model
from pygent.tui.screens.replay import ReplayScreen
from pygent.tui.screens.stop import StopScreen


@on_open
async def answer_stops(app: PygentApp) -> None:
    """Have the debugger's stops shown in the app."""
    app.agent.parts.feature(Debugger).callback = partial(_ask, app)


@command("break", "[WHERE | off]", during_turn=True)
async def toggle_breakpoint(app: PygentApp, text: str) -> None:
    """Set or remove a breakpoint: request, error, before:TOOL, after:TOOL."""
    points = app.agent.parts.feature(Debugger).breakpoints
    if text.strip().lower() == "off":
        points.clear()
    elif text.strip() and (point := Breakpoint.parse(text)) in points:
        points.remove(point)
    elif text.strip():
        points.append(point)
    examples = "No breakpoints. Set one with /break request, /break error, /break shell or /break after:write(src/**)."
    app.say(f"Breakpoints: {', '.join(map(str, points))}. Name one again to remove it." if points else examples)


@command("step", during_turn=True)
async def toggle_stepping(app: PygentApp, _text: str) -> None:
    """Stop at every request, call and result, or no longer."""
    debugger = app.agent.parts.feature(Debugger)
    debugger.stepping = not debugger.stepping
    app.say("Stopping at every request, call and result." if debugger.stepping else "No longer stepping.")


@command("replay", "[ID]")
async def replay(app: PygentApp, text: str) -> None:
    """Play this session back, or another, and fork it at any step."""
    agent = app.agent
    session = await asyncio.to_thread(agent.store.read, text.strip()) if text.strip() else agent.parts.session
    if not (steps := steps_of(session)):
        raise UsageError("There is nothing to play yet. For another session, use /replay ID.")
    if not (fork := await app.push_screen_wait(ReplayScreen(session.id, steps))):
        return
    if fork.model:
        await switch_model(app, fork.model)
    step = steps[fork.step - 1]
    agent.switch_session(agent.store.fork(session.id, step.entries[-1].id))
    app.show_session()
    app.say(f"Forked from {session.id} after step {fork.step}. Your files are unchanged.")
    if step.awaits_reply:
        app.send(None)


async def _ask(app: PygentApp, stop: Stop) -> Resume:
    answer: asyncio.Future[Resume | None] = asyncio.get_running_loop().create_future()
    screen = StopScreen(stop, guarded=bool(app.main.composer.text))
    app.call_later(app.push_screen, screen, lambda resume: None if answer.done() else answer.set_result(resume))
    try:
        if resume := await answer:
            return resume
        app.agent.interrupt()
        return await asyncio.Future[Resume]()  # Until the interrupt arrives.
    finally:
        app.call_later(_take_down, app, screen)


def _take_down(app: PygentApp, screen: StopScreen) -> None:
    """After an interrupt from elsewhere, remove the stop and any dialog of its own."""
    while screen in app.screen_stack:
        app.pop_screen()
