"""What the agents have spent."""

from typing import Annotated

from sage_core.api.arguments import Subtree
from sage_core.api.caller import Caller
from sage_core.api.reporting import period
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import AgentSpend, Spend
from sage_core.protocol.tasks import (
    Usage,
)


@verb(targets=["agent"], needs=Right.SEE)
def usage(
    caller: Caller,
    *,
    agent: Subtree = None,
    since: Annotated[float | None, "Only the tasks at work in the last so many seconds."] = None,
) -> Spend:
    """Total the tokens and cost of each agent and its subtree. An unknown cost is null."""
    from sage_core.store import spend

    folders = caller.visible(agent)
    if since is None:
        own = {folder.name: spend.usages(folder) for folder in folders}
        kept = {} if agent or caller.is_sandboxed else spend.of_removed(caller.home)
        removed = [
            usage for project in kept if caller.sees(project) for usage in kept[project].values()
        ]
    else:
        began = period.start(since)
        own = {folder.name: period.usages(folder, began) for folder in folders}
        endings = period.removed(caller, agent, began)
        removed = [entry["usage"] for entry in endings if entry.get("usage")]
    under: dict[str, list[Usage]] = {name: [] for name in own}
    for folder in folders:
        for above in folder.lineage():
            under.get(above.name, []).extend(own[folder.name])
    rows: list[AgentSpend] = [
        {
            "name": folder.name,
            "parent": folder.parent(),
            "own": spend.total(own[folder.name]),
            "subtree": spend.total(under[folder.name]),
        }
        for folder in folders
    ]
    present = [usage for usages in own.values() for usage in usages]
    return {
        "agents": rows,
        "removed": spend.total(removed),
        "total": spend.total(present + removed),
    }
