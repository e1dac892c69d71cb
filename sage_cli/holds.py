"""Telling whoever waits at the terminal that the wait is for a vendor's quota."""

import anyio

from sage_cli import show
from sage_core.api import lookups
from sage_core.api.caller import Caller

_RECHECK = 1.0


async def mention(caller: Caller, awaited: list[str]) -> None:
    """Say each hold on these agents or tasks once, until cancelled."""
    said = []
    while True:
        for held in lookups.quota_holds(caller, awaited):
            if held not in said:
                said.append(held)
                show.hold(held)
        await anyio.sleep(_RECHECK)
