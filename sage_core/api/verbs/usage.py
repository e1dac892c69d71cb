"""What the agents have spent."""

from sage_core.api.arguments import Subtree
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.json import Json


@verb(targets=["agent"], needs=Right.SEE)
def usage(caller: Caller, *, agent: Subtree = None) -> Json:
    """Total the tokens and cost of each agent and its subtree. An unknown cost is null."""
    from sage_core.store import spend

    folders = caller.visible(agent)
    own = {folder.name: spend.usages(folder) for folder in folders}
    under: dict[str, list[Json]] = {name: [] for name in own}
    for folder in folders:
        for above in folder.lineage():
            under.get(above.name, []).extend(own[folder.name])
    rows = [
        {
            "name": folder.name,
            "parent": folder.parent(),
            "own": spend.total(own[folder.name]),
            "subtree": spend.total(under[folder.name]),
        }
        for folder in folders
    ]
    return {"agents": rows, "total": spend.total(each for name in own for each in own[name])}
