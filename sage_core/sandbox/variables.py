"""The environment inside the sandbox."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from sage_core.sandbox.paths import PathRules, real

_SECRET_NAME = r"(?i)(KEY|TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|COOKIE)S?(_|$)"
_SECRET_WORD = r"(?i)(^|_)(AUTH|PAT|PASS|DSN|WEBHOOK|SESSION|JWT)(_|$)|_PWD$"
_SECRET_VALUE = r"://[^/\s@]*:[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE KEY"
_OF_THE_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "TMUX", "NVIM", "DOCKER_HOST")
_CACHES = {
    "PIP_CACHE_DIR": "~/.cache/pip",
    "UV_CACHE_DIR": "~/.cache/uv",
    "npm_config_cache": "~/.npm",
    "GOCACHE": "~/.cache/go-build",
}
"""Programs that fail when they cannot write their cache, and its usual place."""


def without_secrets(env: Mapping[str, str], kept: Sequence[str]) -> dict[str, str]:
    """`kept` has patterns of names, such as `OPENAI_*`."""
    return {
        name: value
        for name, value in env.items()
        if not _is_withheld(name, value) or any(fnmatchcase(name, each) for each in kept)
    }


def own_caches(env: Mapping[str, str], rules: PathRules, folder: Path) -> dict[str, str]:
    """Caches in `folder`, in place of those that cannot be written."""
    return {
        name: str(folder / Path(usual).name)
        for name, usual in _CACHES.items()
        if rules.access(real(env.get(name) or usual)) != "write"
    }


def _is_withheld(name: str, value: str) -> bool:
    if name.startswith("GIT_CONFIG_KEY_"):  # it is a setting's name, and git fails without it
        return False
    named = re.search(_SECRET_NAME, name) or re.search(_SECRET_WORD, name)
    return bool(named or re.search(_SECRET_VALUE, value)) or name in _OF_THE_DESKTOP
