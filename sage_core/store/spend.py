"""Tokens and money: totals, and the budgets that stop a subtree or a flow.

A budget is checked at every step of a model, which must not read every task that went before. So
`run/spent` caches an agent's sums for all its tasks but one, the one that was last charged.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sage_core.base import files, locks
from sage_core.base.errors import SageError
from sage_core.protocol.tasks import Ending, Total, Usage
from sage_core.store import stopping
from sage_core.store.home import AgentDir, Home
from sage_core.store.task import Task
from sage_core.store.transaction import Transaction, transaction

if TYPE_CHECKING:
    from sage_core.protocol.flows import Flow

NOTHING = Usage(input_tokens=0, output_tokens=0, cost=None)

_CARRIED = "spent.json"
_CACHE = "run/spent"

Sums = dict[str, Usage]
"""Many usages as two, `priced` and `unpriced`, which is all that `total` needs of them."""


class Overrun(NamedTuple):
    spenders: list[AgentDir]
    error: SageError


class _Budget(NamedTuple):
    holder: str
    place: str
    """Where it is set."""
    tokens: int | None
    usd: float | None
    spent: Callable[[], Total]
    spenders: Callable[[], list[AgentDir]]


def add(usage: Usage | None, more: Usage) -> Usage:
    """One task's usage after another report. Vendors report cost apart from tokens, or never."""
    usage = usage or NOTHING
    costs = [cost for each in (usage, more) if (cost := each.get("cost")) is not None]
    summed = Usage(
        input_tokens=usage["input_tokens"] + (more.get("input_tokens") or 0),
        output_tokens=usage["output_tokens"] + (more.get("output_tokens") or 0),
        cost=round(sum(costs), 8) if costs else None,
    )
    if cached := usage.get("cached_tokens", 0) + (more.get("cached_tokens") or 0):
        summed["cached_tokens"] = cached
    if usage.get("estimated") or more.get("estimated"):
        summed["estimated"] = True
    return summed


def total(usages: Iterable[Usage]) -> Total:
    """The sum over tasks. If any cost is unknown so is the sum, and `known_cost` has the rest."""
    summed, unknown = NOTHING, False
    for usage in usages:
        summed, unknown = add(summed, usage), unknown or usage.get("cost") is None
    known = summed["cost"] or 0.0
    return {**summed, "cost": None if unknown else known, "known_cost": known}


def usages(folder: AgentDir, *, but: str | None = None) -> list[Usage]:
    """All that is on an agent's account, from its tasks' own files."""
    carried = files.read_cache(folder / _CARRIED).values()
    found = (_usage_of(task) for task in Task.all_of(folder) if task.id != but)
    return [*carried, *filter(None, found)]


def charge(tx: Transaction, task: Task, more: Usage) -> None:
    before = task.record().get("usage")
    cache = files.read_cache(tx.folder / _CACHE)
    if cache and cache["but"] != task.id:
        if before:  # a retried task, which the sums already hold
            (tx.folder / _CACHE).unlink()
        else:
            sums = _summed(cache["sums"], _usages_by_id(tx.folder, cache["but"]))
            files.write_json(tx.folder / _CACHE, {"but": task.id, "sums": sums})
    tx.update(task, usage=add(before, more))


def carry(tx: Transaction, deleted: list[Usage]) -> None:
    """Keep on an agent's account the usage of tasks that are about to be deleted.

    Otherwise tidying up would refill a budget.
    """
    if deleted:
        (tx.folder / _CACHE).unlink(missing_ok=True)
        carried = files.read_cache(tx.folder / _CARRIED)
        files.write_json(tx.folder / _CARRIED, _summed(carried, deleted))


def carry_removed(folder: AgentDir) -> None:
    """Keep the usage of an agent that is about to go: with its parent, or else with the store."""
    home, spent = folder.home, usages(folder)
    if heir := home.find(folder.parent()):
        with transaction(heir) as tx:
            carry(tx, spent)
    elif spent:
        project = folder.setting("project") or ""
        with locks.locked(home.run / "spent"):
            kept = files.read_cache(home.path / _CARRIED)
            kept[project] = _summed(kept.get(project, {}), spent)
            files.write_json(home.path / _CARRIED, kept, sync=True)


def of_removed(home: Home) -> dict[str, Sums]:
    """What removed agents without a parent spent, by project."""
    return files.read_cache(home.path / _CARRIED)


def overrun(folder: AgentDir) -> Overrun | None:
    """The first budget over this agent that is spent: its own, an ancestor's or a flow's.

    It may open a transaction, so it cannot be called inside one.
    """
    return next(filter(None, map(_overrun_of, _budgets(folder))), None)


def dollars_left(folder: AgentDir) -> float | None:
    """Of the tightest dollar budget over an agent. It cannot be called in a transaction."""
    left = (
        max(0.0, budget.usd - budget.spent()["known_cost"])
        for budget in _budgets(folder)
        if budget.usd is not None
    )
    return min(left, default=None)


def check_budget(folder: AgentDir) -> None:
    if found := overrun(folder):
        raise found.error


def check_flow_budget(home: Home, flow: "Flow") -> None:
    if found := _overrun_of(_budget_of_flow(home, flow)):
        raise found.error


def enforce(folder: AgentDir) -> None:
    """If a budget over this agent is spent, fail all that runs under it."""
    if found := overrun(folder):
        for each in found.spenders:
            with suppress(FileNotFoundError), transaction(each) as tx:
                if task := Task.current(each):
                    stopping.halt(tx, task, Ending.of(found.error))


def of_flow(home: Home, flow: "Flow") -> Total:
    return total(usage for usages in by_member(home, flow).values() for usage in usages)


def by_member(home: Home, flow: "Flow") -> dict[str, list[Usage]]:
    """What each agent of a flow has spent with its subtree. Of one that is gone, as last seen."""
    spent = dict(flow["spent"])
    for name, subtree in _members(home, flow).items():
        spent[name] = [
            *_summed({}, (usage for each in subtree for usage in _cached(each))).values()
        ]
    return spent


def _members(home: Home, flow: "Flow") -> dict[str, list[AgentDir]]:
    from sage_core.store import flows

    roots = (name for name in flow["spent"] if flows.member(home, flow, name))
    subtrees: dict[str, list[AgentDir]] = {name: [] for name in roots}
    for folder in home.folders() if subtrees else ():
        if root := next((each.name for each in folder.lineage() if each.name in subtrees), None):
            subtrees[root].append(folder)
    return subtrees


def _budgets(folder: AgentDir) -> Iterator[_Budget]:
    for holder in folder.lineage():
        yield _Budget(
            holder.name,
            str(holder / "runtime.json"),
            holder.setting("budget_tokens"),
            holder.setting("budget_usd"),
            partial(_spent_under, holder),
            partial(_subtree, holder),
        )
        if step := holder.step():
            from sage_core.store import flows

            if flow := flows.find(folder.home, step["name"]):
                yield _budget_of_flow(folder.home, flow)


def _budget_of_flow(home: Home, flow: "Flow") -> _Budget:
    return _Budget(
        f"the flow {flow['name']}",
        "its file, and run that again",
        flow["budget_tokens"],
        flow["budget_usd"],
        partial(of_flow, home, flow),
        lambda: [each for subtree in _members(home, flow).values() for each in subtree],
    )


def _overrun_of(budget: _Budget) -> Overrun | None:
    if budget.tokens is None and budget.usd is None:
        return None
    spent = budget.spent()
    for name, most, used in (
        ("budget_tokens", budget.tokens, spent["input_tokens"] + spent["output_tokens"]),
        ("budget_usd", budget.usd, spent["known_cost"]),
    ):
        if most is not None and used >= most:
            error = SageError(
                f"the budget of {budget.holder} is spent ({used} of {name} = {most})",
                code="budget_spent",
                hint=f"raise it in {budget.place}",
            )
            return Overrun(budget.spenders(), error)
    return None


def _subtree(holder: AgentDir) -> list[AgentDir]:
    return [holder, *holder.descendants()]


def _spent_under(holder: AgentDir) -> Total:
    return total(usage for each in _subtree(holder) for usage in _cached(each))


def _cached(folder: AgentDir) -> list[Usage]:
    """The same total as `usages`, in a time that does not grow with the tasks."""
    with suppress(FileNotFoundError), transaction(folder):
        if not (cache := files.read_cache(folder / _CACHE)):
            current = Task.current(folder)
            but = current.id if current else None
            cache = {"but": but, "sums": _summed({}, usages(folder, but=but))}
            with suppress(OSError):
                files.write_json(folder / _CACHE, cache)
        return [*cache["sums"].values(), *_usages_by_id(folder, cache["but"])]
    return []


def _usage_of(task: Task) -> Usage | None:
    return (task.record() or task.outcome(lenient=True)).get("usage")


def _usages_by_id(folder: AgentDir, task_id: str | None) -> list[Usage]:
    usage = _usage_of(Task(folder, task_id)) if task_id else None
    return [usage] if usage else []


def _summed(sums: Sums, more: Iterable[Usage]) -> Sums:
    sums = dict(sums)
    for usage in more:
        kind = "unpriced" if usage.get("cost") is None else "priced"
        sums[kind] = add(sums.get(kind), usage)
    return sums
