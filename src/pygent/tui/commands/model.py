"""Switching the model in mid-session."""

import asyncio

from pygent.core.providers.discovery import choose_provider, known_models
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
    provider.warm()
    await provider.prepare()
    previous, parts.provider = parts.provider, provider
    await previous.close()
    window = f", with a window of {provider.context_window:,} tokens" if provider.context_window else ""
    app.say(f"Switched to {provider.model}{window}. `/model default` goes back to the configured model.")
    app.show_status()


async def _pick(app: PygentApp) -> str | None:
    parts = app.agent.parts
    names = await asyncio.to_thread(known_models, parts.settings)
    chosen = await app.push_screen_wait(Choose("Model", [*names, "Another…"], f"Now: {parts.provider.model}"))
    if chosen == len(names):
        return await app.push_screen_wait(AskLine("Model", "Its litellm name, as PROVIDER/NAME."))
    return None if chosen is None else names[chosen]
