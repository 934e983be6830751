"""The environment variables that commands get."""

import os

from pygent.config.secrets import provider_keys
from pygent.config.settings import Settings
from pygent.litellm_import import INHERITED_VARIABLES, OFFLINE_VARIABLES


def command_environment(settings: Settings) -> dict[str, str]:
    """The environment for a command: the user's own, without the API keys of model providers."""
    # The offline variables are set for pygent's litellm. A project that uses litellm itself must not see them.
    withheld = {*OFFLINE_VARIABLES, *provider_keys(settings)}.difference(settings.permissions.pass_env)
    inherited = {name: value for name, value in os.environ.items() if name not in withheld}
    return inherited | INHERITED_VARIABLES | {"PWD": str(settings.root)}
