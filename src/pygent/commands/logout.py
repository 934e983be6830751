"""`pygent logout`."""

import click


@click.command("logout")
@click.argument("provider", required=False)
def command(provider: str | None) -> None:
    """Delete the stored key or tokens of a provider, or of all providers."""
    import asyncio

    from pygent.core.providers.sign_in.methods import log_out
    from pygent.headless.prompts import ConsolePrompter

    asyncio.run(log_out(ConsolePrompter(), provider))
