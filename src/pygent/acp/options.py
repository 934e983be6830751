"""What an editor's user can choose for a session: the mode, the model and the reasoning effort."""

from collections.abc import Iterable

from acp import schema

from pygent.config.settings import EFFORTS, MODES, Mode
from pygent.runtime import Agent

_MODE_DESCRIPTIONS = {
    "plan": "Reads, and changes nothing.",
    "ask": "Asks before edits and commands.",
    "edits": "Edits files; asks before commands.",
    "auto": "Edits files, and runs commands in the sandbox.",
    "unrestricted": "Runs everything without approval.",
}


def mode_state(agent: Agent) -> schema.SessionModeState:
    """The current mode, and those that the config allows."""
    modes = [
        schema.SessionMode(id=mode, name=mode.title(), description=_MODE_DESCRIPTIONS[mode])
        for mode in _allowed_modes(agent)
    ]
    return schema.SessionModeState(current_mode_id=agent.status.mode, available_modes=modes)


def config_options(agent: Agent, models: Iterable[str]) -> list[schema.SessionConfigOptionSelect]:
    """The session's options. An editor that shows these ignores `mode_state`, so the mode is among them too."""
    status = agent.status
    return [
        _select("mode", "mode", status.mode, _allowed_modes(agent)),
        _select("model", "model", status.model, dict.fromkeys([*models, status.model])),
        _select("effort", "thought_level", status.effort or "default", ["default", *EFFORTS]),
    ]


def _allowed_modes(agent: Agent) -> tuple[Mode, ...]:
    permissions = agent.settings.permissions
    return MODES if permissions.session_override_allowed else MODES[: MODES.index(permissions.mode) + 1]


def _select(name: str, category: str, current: str, values: Iterable[str]) -> schema.SessionConfigOptionSelect:
    options = [schema.SessionConfigSelectOption(value=value, name=value) for value in values]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=category, current_value=current, options=options
    )
