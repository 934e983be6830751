"""Commands for drafts and attempts, and for proof."""

from pygent.errors import UsageError, did_you_mean
from pygent.events import Result
from pygent.prompter import Level
from pygent.runtime import Agent
from pygent.slash.command import UI, TextUI, command

_ACTIONS = ("list", "diff", "apply", "branch", "discard")


@command("draft", "TASK", during_turn=True)
async def draft(agent: Agent, ui: UI, task: str) -> None:
    """Start a task in a private copy of the project, while this conversation continues."""
    if not task:
        raise UsageError("Say what to do, as in: /draft add a --json flag")
    running = await agent.drafts.start(task)
    ui.notify(f"Draft {running.name} has started.")
    if not ui.can_ask:
        result = await running.wait()
        text = "\n".join(filter(None, [result.text, result.record, result.error]))
        _report(ui, result, text, "error" if result.error else "info")


@command("drafts", "[diff | apply | branch | discard NAME [--force]]", during_turn=True)
async def drafts(agent: Agent, ui: UI, text: str) -> None:
    """List the drafts, or review, apply or discard one."""
    match text.split():
        case [] | ["list"]:
            ui.notify(await agent.drafts.table())
        case ["diff", name]:
            ui.notify((await agent.drafts.diff(name)).rstrip("\n") or f"Draft {name} has no changes to apply.")
        case ["apply", name]:
            await _apply(agent, ui, name)
        case ["branch", name]:
            ui.notify(await agent.drafts.branch(name))
        case ["discard", name, "--force"]:
            ui.notify(await agent.drafts.discard(name, force=True))
        case ["discard", name]:
            work = await agent.drafts.unapplied_work(name) if ui.can_ask else ""
            if not work or await ui.select(f"Draft {name} has {work}", ["Keep it", "Discard it"]) == 1:
                ui.notify(await agent.drafts.discard(name, force=bool(work)))
        case [action, *_]:
            hint = "" if action in _ACTIONS else did_you_mean(action, _ACTIONS)
            raise UsageError(f"Usage: {drafts.usage}{hint}")


async def _apply(agent: Agent, ui: UI, name: str) -> None:
    from pygent.workspace.drafts.operations import ConflictError

    try:
        ui.notify(await agent.apply_draft(name))
    except ConflictError as conflict:
        if not ui.can_ask:
            raise
        ui.notify(conflict.summary, "warning")
        if await ui.select("Conflict", ["Have the agent resolve it in the draft", "Not now"], conflict.summary) == 0:
            await agent.drafts.update(name)


@command("attempts", "MODEL,MODEL... TASK", during_turn=True)
async def attempts(agent: Agent, ui: UI, text: str) -> None:
    """Try a task in one draft for each model, and rank the results."""
    models, _, task = text.partition(" ")
    if "," not in models and "/" not in models:
        raise UsageError("Name the models first, as in: /attempts openai/gpt-5,ollama/qwen3 fix the failing test")
    on_progress = (lambda _text: None) if ui.can_ask else ui.notify  # The app shows each draft's progress itself.
    result = await agent.drafts.attempt(task.strip(), list(filter(None, models.split(","))), on_progress)
    _report(ui, result, result.text, "info")


@command("prove", is_slow=True)
async def prove(agent: Agent, ui: UI, _text: str) -> None:
    """Check that some test fails without this session's changes, and that the original tests pass."""
    result = await agent.prove()
    _report(ui, result, result.verdict, "info" if result.proof == "proven" else "warning")


def _report(ui: UI, result: Result, text: str, level: Level) -> None:
    ui.notify(text, level)
    if isinstance(ui, TextUI):  # A script gets the verdict in the `result` event and the exit code.
        ui.result = result
