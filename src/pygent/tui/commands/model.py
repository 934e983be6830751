"""Switching the model in mid-session."""

from pygent.config.settings import EFFORTS, parse_effort
from pygent.core.providers.discovery import choose_provider, known_models
from pygent.errors import UsageError
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.dialogs import AskLine, Choose


@command("model", "[PROVIDER/NAME]")
async def switch_model(app: PygentApp, text: str) -> None:
    """Switch the model, and keep the conversation."""
    parts = app.agent.parts
    if not (name := text.strip() or await _pick(app)):
        return
    provider, _ = choose_provider(parts.settings, None if name == "default" else name)
    await parts.use_provider(provider)
    window = f", with a window of {provider.context_window:,} tokens" if provider.context_window else ""
    app.say(f"Switched to {provider.model}{window}. `/model default` goes back to the configured model.")
    app.show_status()


@command("effort", "[LEVEL]", during_turn=True)
async def set_effort(app: PygentApp, text: str) -> None:
    """Set how hard the model thinks."""
    llm, levels = app.agent.parts.settings.llm, ["default", *EFFORTS]
    if not text:
        chosen = await app.push_screen_wait(Choose("Effort", levels, f"Now: {llm.reasoning_effort or 'default'}"))
        if chosen is None:
            return
        text = levels[chosen]
    try:
        llm.reasoning_effort = parse_effort(text)
    except ValueError as error:
        raise UsageError(f"/effort: {error}.") from None
    app.say(f"Reasoning effort: {llm.reasoning_effort or 'default'}.")


async def _pick(app: PygentApp) -> str | None:
    parts = app.agent.parts
    names = await known_models(parts.settings, parts.provider.model)
    chosen = await app.push_screen_wait(Choose("Model", [*names, "Another…"], f"Now: {parts.provider.model}"))
    if chosen == len(names):
        return await app.push_screen_wait(AskLine("Model", "Its litellm name, as PROVIDER/NAME."))
    return None if chosen is None else names[chosen]
