"""The whole crash matrix, then kills at random moments."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import psutil

from tests.bench.figure import Figure
from tests.support import crashes
from tests.support.sage import scratch

KILLS = 1000
SENDER = """
agents=(a b c d)
for ((n = $1; ; n += 2)); do
  id=$(sage send ${agents[n / 2 % 4]} $n) && echo "$id $n" >> sent
done
"""


def figures():
    matrix = [fault for row in crashes.rows() for fault in crashes.faults(*row)]
    with ProcessPoolExecutor(2 * os.cpu_count()) as pool:
        broken = sum(pool.map(_breaks, matrix))
    yield Figure(
        f"crash matrix: {len(matrix):,} faults", f"{broken} broke a promise", "", "0", not broken
    )
    tasks, broken = _random_kills()
    yield Figure(
        f"{KILLS:,} random kills, over {tasks:,} tasks",
        f"{broken} broke a promise",
        "",
        "0",
        not broken,
    )


def _breaks(fault):
    try:
        crashes.run(fault)
    except Exception as error:
        print(fault, repr(error), file=sys.stderr)
        return True
    return False


def _random_kills():
    """SIGKILL senders, runners, keepers and handlers while tasks flow through four agents."""
    dice, names = random.Random(0), ["a", "b", "c", "d"]
    with scratch() as sage:
        for name in names:
            sage.bash(
                name,
                'read -r n; echo "began $n" >> ledger; sleep 0.02; echo "ended $n" >> ledger',
                "-C",
                ".",
            )
        senders = [
            psutil.Popen(
                ["bash", "-c", SENDER, "-", str(n)],
                env=sage.env,
                cwd=sage.cwd,
                stderr=subprocess.DEVNULL,
            )
            for n in (0, 1)
        ]
        kills = 0
        while kills < KILLS:
            time.sleep(dice.uniform(0, 0.3))
            with suppress(psutil.Error, IndexError):
                victim = dice.choice(
                    [p for p in sage.processes() if p.pid not in [s.pid for s in senders]]
                )
                victim.kill()
                kills += 1
        for sender in senders:
            sender.kill()
        sage("wait", *names, "-t", 300, code=None)
        tasks = {task["id"]: task for task in sage("tasks", "-n", 10**6)["tasks"]}
        ledger = Counter((sage.cwd / "ledger").read_text().splitlines())
        sent = [line.split() for line in (sage.cwd / "sent").read_text().splitlines()]

        def is_sound(task, number):
            ended = task.get("status") in ("failed", "interrupted") or (
                task.get("status") == "done" and ledger[f"ended {number}"]
            )
            return ended and ledger[f"began {number}"] <= 1

        return len(sent), sum(not is_sound(tasks.get(task, {}), number) for task, number in sent)
