"""`pygent login`."""

import sys

import click

from pygent.commands._options import Options


@click.command("login")
@click.argument("provider", required=False)
@click.pass_obj
def command(options: Options, provider: str | None) -> None:
    """Sign in to a model provider, and make its model the default.

    PROVIDER is chatgpt, openrouter, ollama, url, or a vendor whose API key you have: anthropic, openai, gemini,
    deepseek or mistral. Without it, you choose from a list. A key can be piped in.
    """
    import asyncio

    from pygent.core.providers.sign_in.methods import log_in
    from pygent.headless.prompts import ConsolePrompter

    settings = options.settings()
    ui = ConsolePrompter()
    model = asyncio.run(log_in(ui, settings, provider))
    if not model:
        ui.notify("Cancelled. Nothing was stored.", "warning")
        sys.exit(1)
    if settings.llm.name not in (None, model):
        origin = settings.provenance.origins["llm.model"]
        ui.notify(f"Done. {origin} still chooses {settings.llm.name}. To use this sign-in: pygent --model {model}")
    else:
        ui.notify(f"Done. Pygent will use {model}.")
