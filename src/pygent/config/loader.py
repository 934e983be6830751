"""Builds settings from their sources. Later wins: user, project, `--config`, `PYGENT_*` variables, flags."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pygent.config.credentials import stored_keys
from pygent.config.folders import config_folder, find_root
from pygent.config.layers import Layer, flatten
from pygent.config.settings import MODES, Mode, PermissionSettings, Settings
from pygent.errors import UsageError
from pygent.messages import Json

PROJECT_CONFIG = ".pygent/config.toml"
VARIABLES = {
    "PYGENT_MODEL": ("llm", "model"),
    "PYGENT_BASE_URL": ("llm", "base_url"),
    "PYGENT_API_KEY": ("llm", "api_key"),
    "PYGENT_TRANSPORT": ("llm", "transport"),
    "PYGENT_MODE": ("permissions", "mode"),
    "PYGENT_THEME": ("tui", "theme"),
}


def load(directory: Path, config_file: Path | None, overrides: Json) -> Settings:
    """Load the settings for the project around a folder. `Settings.load` describes the arguments."""
    if not directory.is_dir():
        raise UsageError(f"{directory} is not a folder. Give a folder of the project.")
    root = find_root(directory)
    variables = stored_keys() | {name: value for name, value in os.environ.items() if value}
    files = list(_files(root, config_file))
    for layer in files:
        layer.expand(variables)
    session = [*_from_variables(variables), Layer("command line", overrides)]
    for layer in session:
        if layer.values.get("llm", {}).get("model"):  # A full name, so the configured provider no longer applies.
            layer.values = _merge({"llm": {"provider": None}}, layer.values)
    for layer in files + session:
        layer.check()

    settings = _combine(files + session)
    check_mode(settings.permissions.mode, _combine(files).permissions)
    settings.provenance.root = root
    settings.provenance.variables = variables
    return settings


def check_mode(wanted: Mode, configured: PermissionSettings) -> None:
    """Raise a `UsageError` if the config does not let a session take this mode."""
    if not configured.session_override_allowed and MODES.index(wanted) > MODES.index(configured.mode):
        raise UsageError(
            f'The mode "{wanted}" is looser than the configured "{configured.mode}", and '
            "permissions.session_override_allowed is false. Change that setting, or keep the configured mode."
        )


def _files(root: Path, config_file: Path | None) -> Iterator[Layer]:
    if (user := config_folder() / "config.toml").is_file():
        yield Layer.read(user, str(user))
    if (root / PROJECT_CONFIG).is_file():
        yield Layer.read(root / PROJECT_CONFIG, PROJECT_CONFIG)
    if config_file:
        yield Layer.read(config_file, str(config_file))


def _from_variables(variables: Mapping[str, str]) -> Iterator[Layer]:
    for name, (section, key) in VARIABLES.items():
        if name in variables:
            yield Layer(name, {section: {key: variables[name]}})


def _combine(layers: list[Layer]) -> Settings:
    values: Json = {}
    for layer in layers:
        values = _merge(values, layer.values)
    settings = Settings.model_validate(values)
    settings.provenance.origins = {key: layer.name for layer in layers for key, _ in flatten(layer.values)}
    return settings


def _merge(base: Json, over: Json) -> Json:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged
