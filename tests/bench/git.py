"""What a checkpoint adds to each turn in a large repository."""

import itertools
import os

from sage_core.git import checkpoints
from sage_core.git.repo import require
from tests.bench.figure import Figure, medians, ms
from tests.git.checkout import Checkout
from tests.support.sage import scratch

FILES = 20_000


def figures():
    with scratch() as sage:
        repo = Checkout.new(sage.cwd)
        repo.git("config", "gc.auto", "0")
        sources = {f"pkg{n % 400}/file{n}.py": f"VALUE = {n}\n" * 20 for n in range(FILES)}
        repo.write(sources)
        for name in sources:
            os.utime(repo.root / name, (1e9, 1e9))  # git reads again what is as new as its index
        repo.commit()
        turns, caches = itertools.count(), itertools.count(1)

        def edit():
            turn = next(turns)
            repo.write({f"pkg{n}/file{n}.py": f"{turn}\n" for n in range(5)} | {f"new{turn}": ""})

        def checkpoint(cache):
            edit()
            checkpoints.save(require(repo.root), "bench", sage.root / f"cache{cache}")

        status, later, first = medians(
            lambda: repo.git("--no-optional-locks", "status", "--porcelain"),
            lambda: checkpoint(0),
            lambda: checkpoint(next(caches)),
            rounds=15,
        )
    for name, cost in (("first checkpoint", first), ("later checkpoint", later)):
        measured = f"{ms(cost)} ({cost / status:.1f}x)"
        name = f"{name}, {FILES:,} files, 6 of them changed"
        yield Figure(name, measured, f"`git status` {ms(status)}", "3x", cost <= 3 * status)
