"""What a runtime needs inside the sandbox."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple


class Footprint(NamedTuple):
    """All that a runtime's programs may reach beyond the workdir.

    A path may begin with `~`. One that ends with `/` is a folder, which is made if need be.
    """

    hosts: Sequence[str] = ()
    """The model's service: each a URL, `HOST` or `HOST:PORT`."""
    refused: Sequence[str] = ()
    """Hosts that it calls and does not need, which are refused without a request."""
    variables: Sequence[str] = ()
    """Patterns of the names that hold its keys, such as `ANTHROPIC_*`."""
    private: Sequence[str] = ()
    """Its own folders, which it finds empty but for `read` and `write`, and its own files, of
    which it gets a copy. What it changes there is thrown away."""
    read: Sequence[str] = ()
    """Its settings."""
    write: Sequence[str] = ()
    """Where it keeps its conversations and its login."""
    env: Mapping[str, str] = MappingProxyType({})
    """Variables to set, such as those that stop it from calling other hosts."""
