"""What the sandbox adds to a turn in a worktree, beside the same agent at the level `full`."""

import statistics

from tests.bench.figure import Figure, ms
from tests.git.checkout import Checkout
from tests.sandbox.conftest import equip
from tests.support import vendors
from tests.support.model import Model
from tests.support.sage import scratch

LAUNCHES, FOLLOW_UPS = 7, 4


def figures():
    for name in ("claude-code", "codex"):
        times = {"full": [], "sandbox": []}
        with scratch() as sage, Model() as model:
            equip(sage)
            Checkout.new(sage.cwd)
            flags = vendors.connect(name, sage, model).FLAGS
            model.default = "Done."
            for launch in range(LAUNCHES):
                for level, launches in times.items():
                    launches.append(turns(sage, f"{level}{launch}", *flags, "-p", level))
        for what, part, limit in (
            ("first turn", slice(1), 0.15),
            ("follow-up", slice(1, None), 0.02),
        ):
            base, took = (
                statistics.median(each for launch in launches for each in launch[part])
                for launches in times.values()
            )
            title, target = f"sandbox, {name}: {what}", f"within {limit * 1000:.0f} ms"
            yield Figure(title, ms(took), f"{ms(base)} at `full`", target, took - base <= limit)


def turns(sage, name, *flags):
    sage("create", name, "--worktree", *flags)
    tasks = [sage.ask(name, "Go on.") for _ in range(1 + FOLLOW_UPS)]
    assert [task["output"] for task in tasks] == ["Done."] * len(tasks), tasks
    sage("stop", name)
    return [task["finished_at"] - task["queued_at"] for task in tasks]
