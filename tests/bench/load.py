"""Many tasks at once, and a store that has seen many."""

import time

from tests.bench.figure import Figure, medians, ms
from tests.support import load
from tests.support.sage import scratch


def figures():
    with scratch() as sage:
        began = time.monotonic()
        faults = load.run(sage, senders=8, agents=200, tasks=10_000)
        measured = ", ".join(f"{count} {kind}" for kind, count in faults.items())
        took = f"{measured}, in {time.monotonic() - began:.0f} s"
    yield Figure(
        "8 senders, 10,000 tasks, 200 agents, both servers",
        took,
        "",
        "none",
        not any(faults.values()),
    )

    with scratch() as young, scratch() as old:
        for sage, count in ((young, 10), (old, 100_000)):
            _age(sage, count)
        for command in (("send", "w", "x"), ("status",)):
            few, many = medians(*(lambda s=s, c=command: s.run(*c) for s in (young, old)))
            name = f"`sage {command[0]}` after 100,000 tasks"
            yield Figure(
                name,
                f"{ms(many)} ({many / few:.2f}x)",
                f"{ms(few)} after 10",
                "the same",
                many < 1.15 * few,
            )


def _age(sage, count):
    """One real task, copied under other ids."""
    sage("create", "w")
    task = sage.ask("w", "x")["id"]
    for path in list((sage.folder("w") / "results").iterdir()):
        text = path.read_text()
        for number in range(count - 1):
            other = f"t-1-{number:08x}"
            path.with_name(path.name.replace(task, other)).write_text(text.replace(task, other))
    for log in (sage.folder("w") / "history.jsonl", sage.home / "trace.jsonl"):
        log.write_bytes(log.read_bytes() * count)
