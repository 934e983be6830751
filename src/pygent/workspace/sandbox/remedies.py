"""Says how to fix a system on which bubblewrap does not start."""

import os
import re
from contextlib import suppress
from pathlib import Path

_CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv")
_CONTAINER = (
    "The container does not allow namespaces. Start it with `--security-opt seccomp=unconfined --security-opt "
    "apparmor=unconfined --security-opt systempaths=unconfined` (for Podman, `--security-opt unmask=ALL`). Or let the "
    "container be the sandbox, and use `--mode unrestricted`"
)
_APPARMOR = (
    "AppArmor restricts user namespaces, as it does from Ubuntu 24.04 on. To allow them for bubblewrap, run "
    "`echo 'abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap "
    "&& sudo apparmor_parser -r /etc/apparmor.d/bwrap`"
)
_SYSCTL = "User namespaces are turned off. To turn them on, run `sudo sysctl -w {setting}`"


def with_remedy(error: str, bwrap: str) -> str:
    """What bubblewrap printed, followed by the command that fixes it."""
    return f"{error.rstrip('.') or 'bwrap failed'}. {_remedy(error, bwrap)}"


def _remedy(error: str, bwrap: str) -> str:
    apparmor = _APPARMOR.format(bwrap=os.path.realpath(bwrap))
    if "RTM_NEWADDR" in error:
        return apparmor
    if any(map(os.path.exists, _CONTAINER_FILES)) or {"container", "KUBERNETES_SERVICE_HOST"} & os.environ.keys():
        return _CONTAINER
    if _sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1" or "uid map: Permission denied" in error:
        return apparmor
    if _sysctl("user/max_user_namespaces") == "0" or re.search("ENOSPC|max_.*_namespaces", error):
        return _SYSCTL.format(setting="user.max_user_namespaces=15000")
    if _sysctl("kernel/unprivileged_userns_clone") == "0":
        return _SYSCTL.format(setting="kernel.unprivileged_userns_clone=1")
    return (
        "This system must allow user namespaces. On a host, run `sudo sysctl -w kernel.unprivileged_userns_clone=1`. "
        f"In a container: {_CONTAINER.partition('. ')[2]}"
    )


def _sysctl(name: str) -> str:
    with suppress(OSError):
        return Path("/proc/sys", name).read_text().strip()
    return ""
