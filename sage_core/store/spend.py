"""Tokens and money: totals, and the budgets that stop a subtree."""

from collections.abc import Iterable
from contextlib import suppress

from sage_core.base import files
from sage_core.base.json import Json
from sage_core.store import stopping
from sage_core.store.home import AgentDir
from sage_core.store.task import Task

NOTHING: Json = {"input_tokens": 0, "output_tokens": 0, "cost": None}
_CARRIED = "spent.json"


def add(usage: Json | None, more: Json) -> Json:
    """One task's usage after another report. Vendors report cost apart from tokens, or never."""
    usage = usage or NOTHING
    costs = [each["cost"] for each in (usage, more) if each.get("cost") is not None]
    tokens = {key: usage[key] + (more.get(key) or 0) for key in ("input_tokens", "output_tokens")}
    return tokens | {"cost": round(sum(costs), 8) if costs else None}


def total(usages: Iterable[Json]) -> Json:
    """The sum over tasks. If any cost is unknown so is the sum, and `known_cost` has the rest."""
    summed, unknown = NOTHING, False
    for usage in usages:
        summed, unknown = add(summed, usage), unknown or usage.get("cost") is None
    known = summed["cost"] or 0.0
    return summed | {"cost": None if unknown else known, "known_cost": known}


def usages(folder: AgentDir) -> list[Json]:
    records = (
        task.record() or files.read_cache(task.file("result")) for task in Task.all_of(folder)
    )
    carried = files.read_cache(folder / _CARRIED).values()
    return [*carried, *(record["usage"] for record in records if record.get("usage"))]


def carry(folder: AgentDir, deleted: list[Json]) -> None:
    """Keep on an agent's account the usage of tasks that are about to be deleted.

    Otherwise tidying up would refill a budget. Needs the agent's lock.
    """
    if deleted:
        carried = files.read_cache(folder / _CARRIED)
        for usage in deleted:
            kind = "unpriced" if usage.get("cost") is None else "priced"
            carried[kind] = add(carried.get(kind), usage)
        files.write_json(folder / _CARRIED, carried)


def overrun(folder: AgentDir) -> tuple[AgentDir, str] | None:
    """The agent, this one or above it, whose subtree has spent its budget, and what to say."""
    for holder in folder.lineage():
        budgets = {name: holder.setting(name) for name in ("budget_tokens", "budget_usd")}
        if set(budgets.values()) == {None}:
            continue
        spent = total(usage for each in (holder, *holder.descendants()) for usage in usages(each))
        spending = (spent["input_tokens"] + spent["output_tokens"], spent["known_cost"])
        for (name, budget), used in zip(budgets.items(), spending, strict=True):
            if budget is not None and used >= budget:
                return holder, (
                    f"the budget of {holder.name} is spent ({used} of {name} = {budget}); "
                    f"raise it in {holder / 'runtime.json'}"
                )
    return None


def enforce(folder: AgentDir) -> None:
    """If a budget over this agent is spent, fail all that runs under it."""
    if found := overrun(folder):
        holder, error = found
        for each in (holder, *holder.descendants()):
            with suppress(FileNotFoundError), each.lock():
                if task := Task.current(each):
                    stopping.halt(task, "failed", error)
