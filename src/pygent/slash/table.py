"""The one table of slash commands, and the one entry point for what a user types."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial

from pygent.core.attachments import Attachment
from pygent.core.parts import PromptCommand
from pygent.errors import UsageError, did_you_mean
from pygent.runtime import Agent
from pygent.slash.command import UI, NobodyToAskError, SlashCommand, StartTurn, command, commands_in

# Commands that need the app's screen. No file or plugin can take these names, in any front end.
APP_ONLY = (
    *("calls", "copy", "editor", "expand", "find", "image"),
    *("panel", "queue", "quit", "replay", "switch", "theme"),
)


@command("help", during_turn=True)
async def show_help(agent: Agent, ui: UI, _text: str) -> None:
    """List the commands."""
    await agent.open()
    ui.notify("\n".join(f"{row.usage}  {row.summary}" for row in commands(agent).values()))


@cache
def built_in() -> dict[str, SlashCommand]:
    """The commands that every front end has, by name."""
    from pygent.slash import background, context, debug, drafts, session, undo  # A plain task needs none of them.

    modules = (background, context, debug, drafts, session, undo)
    return {"help": show_help} | {name: row for module in modules for name, row in commands_in(vars(module)).items()}


def commands(agent: Agent, extra: Iterable[SlashCommand] = ()) -> dict[str, SlashCommand]:
    """All commands by name. A front end's `extra` ones win over the built-in ones, and those over all others."""
    return _table(agent.known_prompt_commands, extra)


def split_command(line: str) -> tuple[str, str] | None:
    """A command's name and the text after it, if the line has that form. A path such as `/usr/bin` does not."""
    found = re.fullmatch(r"/([\w:.-]+)(?:\s+(.*))?", line.strip(), re.DOTALL)
    return (found[1], found[2] or "") if found else None


async def submit(
    agent: Agent,
    ui: UI,
    text: str,
    attachments: Sequence[Attachment] = (),
    extra: Iterable[SlashCommand] = (),
) -> StartTurn | None:
    """Run a slash command, or make a message of other text. Returns the turn to start, if there is one.

    Raises:
        UsageError: The command cannot run now or here, its arguments are wrong, or an attachment cannot be used.
    """
    name, arguments = split_command(text) or ("", "")
    row = await _find(agent, name, extra) if name else None
    if row is None:
        # Without a screen, a typo cannot be told from a task such as "/tmp is full".
        if name and ui.can_ask:
            raise UsageError(f"There is no /{name}.{did_you_mean(name, commands(agent, extra))}")
        return StartTurn(await agent.build_message(text, attachments))
    if agent.busy and not row.during_turn:
        raise UsageError(f"/{name} must wait for the turn to end. Interrupt it, or try again afterwards.")
    try:
        outcome = await row.run(agent, ui, arguments)
    except NobodyToAskError as question:
        raise UsageError(f"Usage: {row.usage}\n{question}".strip()) from None
    if isinstance(outcome, str):
        return StartTurn(await agent.build_message(outcome, attachments)) if outcome else None
    return outcome


async def _find(agent: Agent, name: str, extra: Iterable[SlashCommand]) -> SlashCommand | None:
    if row := _table({}, extra).get(name):
        return row
    if name in APP_ONLY:
        raise UsageError(f"/{name} works only in the terminal app. Run `pygent` to open it.")
    return _table(await agent.prompt_commands(name), ()).get(name)


def _table(added: Mapping[str, PromptCommand], extra: Iterable[SlashCommand]) -> dict[str, SlashCommand]:
    rows = {
        name: SlashCommand(name, row.summary, partial(_expand, row), during_turn=True)
        for name, row in added.items()
        if name not in APP_ONLY
    }
    return dict(sorted((rows | built_in() | {row.name: row for row in extra}).items()))


async def _expand(row: PromptCommand, _agent: Agent, _ui: UI, text: str) -> str | None:
    return await row.expand(text)
