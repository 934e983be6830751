"""Commands for the session, its model and its permissions."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from pygent.config.settings import EFFORTS, MODES, Mode
from pygent.errors import UsageError
from pygent.runtime import Agent
from pygent.slash.command import UI, StartTurn, command

GO_AHEAD = "The plan is agreed. Carry it out."
WORK_MODES: dict[Mode, str] = {
    "edits": "Start, and run edits without approval",
    "ask": "Start, and ask before each change",
    "auto": "Start, and run edits and sandboxed commands without approval",
}
_RULE_EXAMPLE = "/permissions allow shell(pytest *)"


@command("clear")
async def clear(agent: Agent, ui: UI, _text: str) -> None:
    """Start a new session; this one stays saved."""
    agent.switch_session()
    ui.session_changed()
    if not ui.can_ask:
        ui.notify("Started a new session. The model no longer sees the earlier conversation.")


new = replace(clear, name="new", summary="The same as /clear.")


@command("cost", during_turn=True)
async def cost(agent: Agent, ui: UI, _text: str) -> None:
    """Show the tokens and the cost of this session."""
    status = agent.status
    lines = [f"This session: {status.usage}"]
    if status.usage.cost is None:
        lines.append(f'To give a model a price, set input_cost and output_cost under [models."{status.model}"].')
    ui.notify("\n".join(lines))


@command("resume", "ID")
async def resume(agent: Agent, ui: UI, text: str) -> None:
    """Continue another session."""
    if not text:
        sessions = (await asyncio.to_thread(agent.store.summaries))[:20]
        chosen = await ui.select("Sessions", [f"{session.id}  {session.title}" for session in sessions])
        if chosen is None:
            return
        text = sessions[chosen].id
    if text != agent.session.id:
        agent.switch_session(text)
        ui.session_changed()
    ui.notify(f"Continuing session {agent.session.id}.")


@command("mode", "[MODE]", during_turn=True)
async def set_mode(agent: Agent, ui: UI, text: str) -> None:
    """Switch to the next permission mode, or to the one that you name."""
    if text:
        agent.set_mode(text.lower())
    else:
        after_current = MODES.index(agent.status.mode) + 1
        for mode in MODES[after_current:] + MODES[:after_current]:
            with suppress(UsageError):
                if mode != "unrestricted":  # That one must be asked for by name.
                    agent.set_mode(mode)
                    break
    if not ui.can_ask:
        ui.notify(f"The mode is now {agent.status.mode}.")


@command("go", "[MODE]")
async def go(agent: Agent, ui: UI, text: str) -> str | StartTurn | None:
    """Retry an unfinished turn, or start on the plan."""
    if agent.can_retry:
        return StartTurn(None)
    if agent.status.mode != "plan" or not agent.session.messages:
        ui.notify("There is no unfinished turn to retry, and no plan to start on.")
        return None
    if not text:
        chosen = await ui.select("Start the work?", list(WORK_MODES.values() if ui.can_ask else WORK_MODES))
        if chosen is None:
            return None
        text = list(WORK_MODES)[chosen]
    agent.set_mode(text.lower())
    return GO_AHEAD


@command("model", "[PROVIDER/NAME]")
async def set_model(agent: Agent, ui: UI, text: str) -> None:
    """Switch the model, and keep the conversation."""
    name = text or await _choose_model(agent, ui)
    if not name:
        return
    await agent.set_model(None if name == "default" else name)
    status = agent.status
    size = f", with a context window of {status.context_window:,} tokens" if status.context_window else ""
    ui.notify(f"Switched to {status.model}{size}. `/model default` goes back to the configured model.")


@command("effort", "[LEVEL]", during_turn=True)
async def set_effort(agent: Agent, ui: UI, text: str) -> None:
    """Set how hard the model thinks."""
    if not text:
        levels = ["default", *EFFORTS]
        chosen = await ui.select("Effort", levels, f"Now: {agent.status.effort or 'default'}")
        if chosen is None:
            return
        text = levels[chosen]
    agent.set_effort(text)
    ui.notify(f"Reasoning effort: {agent.status.effort or 'default'}.")


@command("permissions", "[allow RULE | remove RULE]", during_turn=True)
async def permissions(agent: Agent, ui: UI, text: str) -> None:
    """List the rules, remove one that you added, or allow something for this session."""
    verb, _, rule = text.partition(" ")
    entries = list(agent.rules.entries)
    removed = None
    if verb.lower() == "allow":
        agent.rules.add(rule, "session")
        ui.notify(f"Allowed for this session: {rule}")
    elif verb.lower() == "remove":
        removed = next((entry for entry in reversed(entries) if str(entry.rule) == rule.strip()), None)
        if removed is None:
            raise UsageError(f'There is no rule "{rule}". /permissions lists the rules.')
    elif verb:
        raise UsageError(f"Type /permissions to see the rules, or add one as in: {_RULE_EXAMPLE}")
    elif not entries:
        ui.notify(f"There are no rules. An approval offers to add one, or type: {_RULE_EXAMPLE}")
    elif not ui.can_ask:
        ui.notify("\n".join(map(str, entries)))
    else:
        detail = "deny beats ask, and ask beats allow. Choose a rule that you added to remove it."
        if chosen := await ui.select("Rules", ["Close", *map(str, entries)], detail):
            removed = entries[chosen - 1]
    if removed:
        agent.rules.remove(removed)
        ui.notify(f"Removed: {removed.outcome} {removed.rule}")


async def _choose_model(agent: Agent, ui: UI) -> str | None:
    names = await agent.list_models()
    chosen = await ui.select("Model", [*names, "Another…"] if ui.can_ask else names, f"Now: {agent.status.model}")
    if chosen == len(names):
        return await ui.input("Model", "Write its name as PROVIDER/NAME.")
    return None if chosen is None else names[chosen]
