"""Commands for rules, and the question of trust when the app opens."""

import asyncio

from pygent.config.trust import Trust
from pygent.tui.app import PygentApp
from pygent.tui.commands import command, on_open
from pygent.tui.dialogs import Choose


@command("permissions", "[allow RULE]", during_turn=True)
async def permissions(app: PygentApp, text: str) -> None:
    """List the rules, remove one that you kept, or allow something for this session."""
    rulebook = app.agent.parts.gate.rulebook
    verb, _, rule = text.strip().partition(" ")
    if verb.lower() == "allow":
        rulebook.keep(rule, "session")
        app.say(f"Allowed for this session: {rule}")
    elif verb:
        app.say("Type /permissions to see the rules, or add one as in: /permissions allow shell(pytest *)")
    elif not (entries := list(rulebook.entries)):
        app.say("There are no rules. An approval offers one to keep, or type: /permissions allow shell(pytest *)")
    else:
        words = "deny beats ask, and ask beats allow. Choose a rule that you kept to remove it."
        chosen = await app.push_screen_wait(Choose("Rules", ["Close", *map(str, entries)], words))
        if chosen:
            rulebook.remove(entry := entries[chosen - 1])
            app.say(f"Removed: {entry.outcome} {entry.rule}")


@on_open
async def ask_for_trust(app: PygentApp) -> None:
    """Show what an untrusted project wants, if it wants anything."""
    settings = app.agent.parts.settings
    if settings.provenance.trusted:
        return
    trust = await asyncio.to_thread(Trust, settings.root)
    if not trust.wants:
        return
    # The safe answer comes first, so that an Enter meant for something else grants nothing.
    answers = ["No, go on without these", "Yes, trust this project"]
    if await app.push_screen_wait(Choose("Trust this project?", answers, await asyncio.to_thread(trust.describe))):
        trust.grant()
        await app.reload_agent()
        app.say("This project is now trusted. `pygent trust --revoke` takes that back.")
