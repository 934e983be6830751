"""The environment variables that commands get."""

import os

from pygent.config.secrets import provider_keys
from pygent.config.settings import Settings

# Set by pygent for litellm's import; a project that uses litellm itself must not see them.
_OURS = ("LITELLM_OFFLINE_MODE", "LITELLM_MODE")
_INHERITED = {name: os.environ[name] for name in _OURS if name in os.environ}


def command_environment(settings: Settings) -> dict[str, str]:
    """The user's environment, as a command of this project should have it: with no provider's key."""
    withheld = {*_OURS, *provider_keys(settings)}.difference(settings.permissions.pass_env)
    inherited = {name: value for name, value in os.environ.items() if name not in withheld}
    return inherited | _INHERITED | {"PWD": str(settings.root)}
