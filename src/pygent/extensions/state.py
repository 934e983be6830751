"""An agent's state as plain data, and as a JSON or YAML file."""

import json
from pathlib import Path
from typing import Any

from pygent.config.formats import load_yaml, parse_json
from pygent.config.private import atomic_write
from pygent.config.reading import read_text
from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.core.parts import AgentContext
from pygent.errors import UsageError, explain
from pygent.messages import Json
from pygent.session.format import from_document, to_document
from pygent.session.models import Session

FORMAT = "pygent-state"
FORMAT_VERSION = 1
MAX_BYTES = 200_000_000
_SIGNATURES = ("signature", "thoughtSignature", "thought_signature", "encrypted_content")


def gather(parts: AgentContext) -> Json:
    """Return the session, with its conversation and plan, and each feature's state. Settings are not included."""
    state = {"format": FORMAT, "version": FORMAT_VERSION, "session": to_document(parts.session)}
    try:
        copy: Json = json.loads(json.dumps(state | {"parts": _feature_states(parts)}))
    except (TypeError, ValueError) as error:
        raise UsageError(f"A state_dict() gave something that is not JSON: {error}.") from None
    return {key: _redacted(value, parts.settings) for key, value in copy.items()}


def restore(parts: AgentContext, state: Any) -> Session:
    """Restore the features' state, and return the session in memory.

    Raises:
        UsageError: It is not an agent's state, is damaged, or is of a newer format. Nothing was changed.
    """
    if not isinstance(state, dict) or state.get("format") != FORMAT or not isinstance(state.get("parts"), dict):
        raise UsageError("This is not the state of a pygent agent. Agent.state_dict() and Agent.save() make one.")
    if state.get("version") != FORMAT_VERSION:
        raise UsageError(f"This state has format {state.get('version')}, from a newer pygent. Upgrade to load it.")
    session = from_document(state.get("session"))
    earlier = json.loads(json.dumps(_feature_states(parts), default=str))
    try:
        _load_feature_states(parts, json.loads(json.dumps(state["parts"])))
    except Exception as error:
        _load_feature_states(parts, earlier)
        raise UsageError(f'The "parts" of this state cannot be loaded: {explain(error)}') from None
    return session


def write(state: Json, path: str | Path) -> None:
    """Write a state atomically, readable only by the user: as YAML if the extension says so, else as JSON."""
    path = Path(path).expanduser()
    if _is_yaml(path):
        import yaml

        text = yaml.safe_dump(state, sort_keys=False)
    else:
        text = json.dumps(state, indent=1)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic_write(path, text.encode())


def read(path: str | Path) -> Any:
    """Read what `write` wrote. Nothing in the file is ever run.

    Raises:
        UsageError: It cannot be read or parsed.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise UsageError(f"{path}: not a file. Give one that Agent.save() wrote.")
    parse = load_yaml if _is_yaml(path) else parse_json
    return parse(read_text(path, MAX_BYTES), f"{path}: cannot be read as a saved state")


def _redacted(value: Any, settings: Settings) -> Any:
    """Redact secrets. Tool results already are, but the user may have typed a key, and a plugin may keep one."""
    match value:
        case str():
            return redact(value, settings)
        case list():
            return [_redacted(item, settings) for item in value]
        case dict() if "media_type" not in value:  # In base64, text may look like a key by chance.
            return {key: item if key in _SIGNATURES else _redacted(item, settings) for key, item in value.items()}
    return value


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _feature_states(parts: AgentContext) -> Json:
    return {feature.state_key: state for feature in parts.features if (state := feature.state_dict())}


def _load_feature_states(parts: AgentContext, states: Json) -> None:
    for feature in parts.features:
        if feature.state_key and feature.state_key in states:
            feature.load_state_dict(states[feature.state_key])
