# mypy: allow-untyped-calls
"""What runners and workers agree on: how to connect, and the names of their Dask resources."""

import logging
from functools import cache
from importlib.metadata import version
from pathlib import Path

import anyio
from distributed.core import rpc
from distributed.security import Security

from sage_core.base.errors import SageError
from sage_core.store.config import Cluster
from sage_core.store.home import Home

TASK = "sage-turn-"
RUNTIME, HOME, SLOTS = "sage-runtime:", "sage-home:", "sage-slots:"
"""A worker has one resource for each runtime, one for its store, and one for its `release()`."""

PATIENCE = 5
"""Seconds that a scheduler gets to answer."""


@cache
def release() -> str:
    return f"sage {version('sage-agents')} with distributed {version('distributed')}"


async def greet(address: str, home: Home, cluster: Cluster) -> Security:
    """Make sure of the scheduler, and return the means of connecting to it."""
    for name in ("distributed", "distributed.client"):  # or each loss would be a traceback too
        logging.getLogger(name).setLevel(logging.CRITICAL)
    security = _security(address, home, cluster)
    try:
        with anyio.fail_after(PATIENCE + 1):
            arguments = security.get_connection_args("client")
            async with rpc(address, timeout=PATIENCE, connection_args=arguments) as scheduler:
                theirs = (await scheduler.versions())["packages"]["distributed"]
    except Exception as error:
        why = str(error.__cause__ or error).rpartition(">: ")[2].partition(". ")[0] or "no answer"
        raise SageError(
            f"cannot reach a Dask scheduler at {address} ({why}); check that it runs there, "
            "and that both ends use TLS, with the same authority, or neither"
        ) from None
    if theirs != version("distributed"):
        raise SageError(
            f"the scheduler at {address} has distributed {theirs} and this machine has "
            f"{version('distributed')}; install the same version on both"
        )
    return security


def _security(address: str, home: Home, cluster: Cluster) -> Security:
    """From config.toml, or for what that leaves out, from Dask's own configuration."""
    if not address.startswith("tls:"):
        return Security()
    places = {"tls_ca_file": cluster.tls_ca}
    for role in ("client", "worker"):
        places |= {f"tls_{role}_cert": cluster.tls_cert, f"tls_{role}_key": cluster.tls_key}
    paths = {key: str(home.path / Path(path).expanduser()) for key, path in places.items() if path}
    security = Security(require_encryption=True, **paths)
    way = "set tls_ca, tls_cert and tls_key under [cluster] in config.toml to PEM files"
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise SageError(f"the TLS files cannot be used ({error.strerror}); {way}") from None
    if context is None:
        raise SageError(f"{address} needs certificates; {way}")
    return security
