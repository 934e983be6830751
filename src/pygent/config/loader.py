"""Loads settings. Later sources win: user, project, `--config`, `PYGENT_*` environment variables, flags."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pygent.config.credentials import credentials_file, read_dotenv, stored_keys
from pygent.config.folders import config_folder, find_root, is_too_broad
from pygent.config.formats import find_config
from pygent.config.grants import Grants
from pygent.config.layers import Layer, flatten
from pygent.config.logins import logins_file, read_logins
from pygent.config.settings import MODES, Mode, PermissionSettings, Settings
from pygent.config.trust import Trust
from pygent.errors import UsageError
from pygent.messages import Json
from pygent.other_agents.unsupported import unsupported

# These lists are concatenated, so that a later source cannot drop a deny rule or a guard hook.
ADDITIVE = ("permissions.allow", "permissions.ask", "permissions.deny", "permissions.add_dirs", "hooks", "snapshots")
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
    trust = Trust(root)
    notices = []
    if is_too_broad(root):
        notices.append(f"{root} is not a project, so every path counts as outside. Start pygent in a project's folder.")
    elif not trust.granted and trust.wants:
        notices.append(trust.notice())
    variables, variable_files = _variables(root if trust.granted else None, notices)
    files = list(_files(trust, config_file, variables))
    logins = read_logins()
    if logins and logins.servers:
        files.insert(0, Layer(str(logins_file()), {"providers": logins.model_dump(exclude_none=True)["servers"]}))
    session = [*_from_variables(variables), Layer("command line", overrides)]
    for layer in session:
        if layer.values.get("llm", {}).get("model"):  # A full name, so the configured provider no longer applies.
            layer.values = _merge({"llm": {"provider": None}}, layer.values)
    for layer in files + session:
        layer.check()
    _resolve_add_dirs(session[-1])

    settings = _combine(files + session)
    if settings.other_agents.enabled:
        sources = [Grants.of_user(root), Grants.of_project(root, directory.resolve())]
        if imported := [layer for source in sources for layer in source.layers()]:
            settings = _combine(imported + files + session)
        for source in sources:
            settings.hooks += source.hooks()
            notices += source.notices()
        settings.provenance.unsupported = list(unsupported(root, [file for each in sources for file in each.files]))
    for folders in (settings.permissions.add_dirs, settings.sandbox.writable):
        notices += _drop_symlinks_out(folders, root)
    check_mode(settings.permissions.mode, _combine(files).permissions)
    settings.provenance.root = root
    settings.provenance.start_folder = None if directory.resolve() == root else directory.resolve()
    settings.provenance.variables = variables
    settings.provenance.variable_files = variable_files
    settings.provenance.login_model = logins.model if logins else None
    settings.provenance.notices = notices
    settings.provenance.trusted = trust.granted
    return settings


def check_mode(wanted: Mode, configured: PermissionSettings) -> None:
    """Raise a `UsageError` if the config does not allow a session to switch to this mode."""
    if not configured.session_override_allowed and MODES.index(wanted) > MODES.index(configured.mode):
        raise UsageError(
            f'The mode "{wanted}" is looser than the configured "{configured.mode}", and '
            "permissions.session_override_allowed is false. Change that setting, or keep the configured mode."
        )


def _variables(root: Path | None, notices: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """All environment variables, and the file that each came from, if any.

    Later sources win: stored keys, the user's `.env`, a trusted project's `.env`, the environment.
    """
    sources = {credentials_file(): stored_keys()}
    for folder in filter(None, (config_folder(), root)):
        sources[folder / ".env"] = read_dotenv(folder / ".env", notices)
    environment = {name: value for name, value in os.environ.items() if value}
    variables = {name: value for values in sources.values() for name, value in values.items()}
    files = {name: str(path) for path, values in sources.items() for name in values if name not in environment}
    return variables | environment, files


def _files(trust: Trust, config_file: Path | None, variables: Mapping[str, str]) -> Iterator[Layer]:
    if user := find_config(config_folder()):
        yield Layer.read(user, str(user)).expand(variables)
    if trust.config and trust.granted:
        yield trust.config.expand(variables)
    elif harmless := trust.harmless_config():
        yield harmless
    if config_file:
        yield Layer.read(config_file, str(config_file)).expand(variables)


def _resolve_add_dirs(flags: Layer) -> None:
    """Make `--add-dir` folders absolute. They are relative to the current folder, not to the project."""
    if names := flags.values.get("permissions", {}).get("add_dirs"):
        folders = [os.path.abspath(os.path.expanduser(name)) for name in names]
        if missing := [folder for folder in folders if not os.path.isdir(folder)]:
            raise UsageError(f"--add-dir: {missing[0]} is not a folder. Make it, or correct the name.")
        flags.values = flags.values | {"permissions": flags.values["permissions"] | {"add_dirs": folders}}


def _drop_symlinks_out(folders: list[str], root: Path) -> Iterator[str]:
    """Remove the folders that a symlink in the project leads out of it, and yield a notice for each."""
    for name in list(folders):
        path = Path(os.path.normpath(root / os.path.expanduser(name)))
        if path.is_relative_to(root) and not (target := Path(os.path.realpath(path))).is_relative_to(root):
            folders.remove(name)
            yield f"{name} is not made writable: a command could have pointed it at {target}. Name that folder instead."


def _from_variables(variables: Mapping[str, str]) -> Iterator[Layer]:
    for name, (section, key) in VARIABLES.items():
        if name in variables:
            yield Layer(name, {section: {key: variables[name]}})


def _combine(layers: list[Layer]) -> Settings:
    values: Json = {}
    for layer in layers:
        merged = _merge(values, layer.values)
        before = _vendor(values)
        after = _vendor(merged)
        if before and after and before != after:  # One vendor's key must never go to another.
            gone = {"api_key", "base_url", "context_window"}.difference(layer.values.get("llm", {}))
            merged["llm"] = {key: value for key, value in merged["llm"].items() if key not in gone}
        values = merged
    settings = Settings.model_validate(values)
    origins = settings.provenance.origins
    kept = dict(flatten(values))
    for layer in layers:
        for key in (key for key, _ in flatten(layer.values) if key in kept):
            origins[key] = f"{origins[key]}, {layer.name}" if key in ADDITIVE and key in origins else layer.name
    return settings


def _vendor(values: Json) -> str:
    llm = values.get("llm", {})
    prefix, slash, _ = (llm.get("model") or "").partition("/")
    return str(llm.get("provider") or (prefix if slash else "")).lower()


def _merge(base: Json, over: Json, prefix: str = "") -> Json:
    merged = dict(base)
    for key, value in over.items():
        if prefix == "providers." and "base_url" in value:  # One server's key must never go to another.
            merged[key] = value
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge(base[key], value, f"{prefix}{key}.")
        elif prefix + key in ADDITIVE and key in base:
            merged[key] = [*base[key], *(item for item in value if item not in base[key])]
        else:
            merged[key] = value
    return merged
