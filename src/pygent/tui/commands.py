"""The slash commands that need the app's screen, and the app's richer versions of shared ones."""

import asyncio

from pygent.errors import UsageError, did_you_mean
from pygent.runtime import Agent
from pygent.session.replay import steps_of
from pygent.slash import background, table
from pygent.slash.command import StartTurn, command, commands_in
from pygent.slash.undo import NO_CHANGES, show_report
from pygent.tui.app_ui import AppUI
from pygent.tui.dialogs import Choose, ChooseTheme
from pygent.tui.drawing.canvas import count, one_line
from pygent.tui.drawing.markdown import code_blocks
from pygent.tui.input.desktop import clipboard_image, edit_in_editor
from pygent.tui.saved_theme import save_theme
from pygent.tui.screens.background import BackgroundScreen
from pygent.tui.screens.help import Help
from pygent.tui.screens.replay import ReplayScreen
from pygent.tui.screens.review import Review
from pygent.tui.screens.sessions import Sessions
from pygent.workspace.undo.review import for_review

REPLIES_TO_COPY = 10


@command("help", during_turn=True)
async def show_help(agent: Agent, ui: AppUI, _text: str) -> None:
    """List the keys and the commands."""
    ui.app.push_screen(Help(table.commands(agent, APP_COMMANDS).values(), ui.app.keymap))


@command("quit", during_turn=True)
async def leave(_agent: Agent, ui: AppUI, _text: str) -> None:
    """Leave pygent."""
    await ui.app.action_quit()


@command("resume", "[WORDS]")
async def resume(agent: Agent, ui: AppUI, text: str) -> None:
    """Search, resume, fork, rename or delete sessions."""
    chosen = await ui.ask(Sessions(agent.store, agent.session.id, text))
    if chosen and chosen != agent.session.id:
        agent.switch_session(chosen)
        ui.session_changed()


@command("diff", during_turn=True)
async def diff(agent: Agent, ui: AppUI, _text: str) -> None:
    """Review what the agent changed, and revert single files."""
    changes = await agent.changes()
    if not for_review(changes):
        ui.notify(NO_CHANGES)
        return
    review = Review(agent, changes)
    await ui.ask(review)
    for report in review.reports:
        show_report(ui, report)


@command("ps", background.ps.arguments, during_turn=True)
async def ps(agent: Agent, ui: AppUI, text: str) -> None:
    """List the background commands, read one, or stop one."""
    if text or not agent.background_commands:
        await background.ps.run(agent, ui, text)
    else:
        await ui.ask(BackgroundScreen(agent))


@command("switch", "[DRAFT]", during_turn=True)
async def switch(agent: Agent, ui: AppUI, name: str) -> None:
    """Go to a draft's conversation, or back to the project's."""
    if not (name or agent.drafts.running):
        if not (names := agent.drafts.names()):
            raise UsageError("This project has no drafts. Start one with /draft TASK.")
        if (chosen := await ui.select("Continue a draft", names)) is None:
            return
        name = names[chosen]
    if name:
        await agent.drafts.open(name).start()
    ui.app.switch_conversation(name)


@command("replay", "[ID]")
async def replay(agent: Agent, ui: AppUI, text: str) -> StartTurn | None:
    """Play this session back, or another, and fork it at any step."""
    session = await asyncio.to_thread(agent.store.read, text) if text else agent.session
    steps = steps_of(session)
    if not steps:
        raise UsageError("There is nothing to play yet. For another session, use /replay ID.")
    fork = await ui.ask(ReplayScreen(session.id, steps))
    if not fork:
        return None
    if fork.model:
        await agent.set_model(fork.model)
    step = steps[fork.step - 1]
    agent.switch_session(agent.store.fork(session.id, step.entries[-1].id))
    ui.session_changed()
    ui.notify(f"Forked from {session.id} after step {fork.step}. Your files are unchanged.")
    return StartTurn(None) if step.awaits_reply else None


@command("find", "[WORDS]", during_turn=True)
async def find(_agent: Agent, ui: AppUI, text: str) -> None:
    """Search the conversation."""
    ui.screen.find_bar.open(one_line(text))


@command("copy", during_turn=True)
async def copy(_agent: Agent, ui: AppUI, _text: str) -> None:
    """Copy a reply or a code block."""
    replies = [reply for reply in ui.screen.transcript.replies if reply.strip()]
    choices: list[tuple[str, str]] = []
    for reply in reversed(replies[-REPLIES_TO_COPY:]):
        choices.append((f"Reply  {one_line(reply)}", reply))
        for code in code_blocks(reply):
            size = count(code.count("\n"), "line")
            choices.append((f"  Code, {size}  {one_line(code)}", code.removesuffix("\n")))
    if not choices:
        raise UsageError("There is no reply to copy yet.")
    question = Choose("Copy, newest first", [label for label, _ in choices]).add_class("one-line")
    chosen = await ui.ask(question) if len(choices) > 1 else 0
    if chosen is not None:
        ui.app.copy_to_clipboard(choices[chosen][1])


@command("calls", during_turn=True)
async def open_calls(_agent: Agent, ui: AppUI, _text: str) -> None:
    """Open the tool calls in full, the latest first."""
    calls = ui.screen.presenter.activity.blocks
    if not calls:
        raise UsageError("No tool has been called yet.")
    ui.screen.open_call(calls[-1])


@command("expand", during_turn=True)
async def expand(_agent: Agent, ui: AppUI, _text: str) -> None:
    """Show or fold reasoning, reads, output and long messages."""
    transcript = ui.screen.transcript
    transcript.expanded = not transcript.expanded
    transcript.redraw()


@command("panel", during_turn=True)
async def toggle_panel(_agent: Agent, ui: AppUI, _text: str) -> None:
    """Show or hide the side panel."""
    ui.screen.show_panel(ui.screen.has_class("no-panel"))


@command("theme", "[NAME]", during_turn=True)
async def set_theme(agent: Agent, ui: AppUI, text: str) -> None:
    """Change the theme, now and for later runs."""
    app = ui.app
    name = text.lower()
    if not name:
        names = sorted(app.available_themes, key=lambda theme: (theme not in ("dark", "light"), theme))
        chosen = await ui.ask(ChooseTheme(names))
        if chosen is None:
            return
        name = names[chosen]
    if name not in app.available_themes:
        raise UsageError(f'There is no theme "{name}".{did_you_mean(name, app.available_themes)}')
    app.theme = name
    save_theme(agent.settings, name)


@command("queue", during_turn=True)
async def queue(agent: Agent, ui: AppUI, _text: str) -> None:
    """Edit or withdraw what the model has not got yet."""
    outbox = ui.app.outbox
    messages = outbox.queued(agent)
    outputs = list(outbox.outputs)
    labels = [*map(one_line, messages), *(f"The output of {one_line(output.name)}" for output in outputs)]
    if not labels:
        raise UsageError("Nothing is queued. A message that you send during a turn waits for the model's next step.")
    chosen = await ui.ask(Choose("Take back", labels).add_class("one-line"))
    if chosen is None:
        return
    if chosen >= len(messages):
        outbox.outputs = [output for output in outbox.outputs if output is not outputs[chosen - len(messages)]]
        return
    as_typed = outbox.withdraw(agent, messages[chosen])
    if as_typed is None:
        raise UsageError("The model already has that message.")
    if await ui.select("Taken back", ["Edit it", "Discard it"], one_line(as_typed)) != 1:
        ui.screen.composer.put(as_typed)


@command("editor", during_turn=True)
async def open_editor(_agent: Agent, ui: AppUI, _text: str) -> None:
    """Write the message in $EDITOR."""
    app = ui.app
    composer = ui.screen.composer
    with app.batch_update(), app.suspend():  # The turn continues meanwhile, but nothing may be drawn.
        try:
            text = await asyncio.to_thread(edit_in_editor, composer.whole_text)
        except (UsageError, OSError) as error:  # If it were raised here, the app would stay suspended.
            ui.notify(str(error), "error")
            text = composer.text
    composer.put(text, alone=True)
    app.refresh(layout=True)


@command("image", during_turn=True)
async def paste_image(_agent: Agent, ui: AppUI, _text: str) -> None:
    """Attach the image on the clipboard."""
    ui.screen.composer.put(await asyncio.to_thread(clipboard_image))


APP_COMMANDS = tuple(commands_in(globals()).values())
