"""What a turn costs on a cluster, what more workers gain, and what stays on the user's machine."""

import json

import psutil

from tests.bench.figure import Figure, medians, ms, seconds
from tests.cluster.lab import Lab
from tests.git.checkout import Checkout
from tests.support.sage import scratch

AGENTS = 4
WAIT = 5
"""Seconds that each of the tasks that mostly wait spends waiting."""


def figures():
    with scratch() as sage, Lab(sage.root) as lab:
        repo = Checkout.new(sage.cwd)
        repo.write({f"pkg{n % 20}/file{n}.py": f"VALUE = {n}\n" * 20 for n in range(500)})
        repo.commit()
        names = [f"remote{number}" for number in range(AGENTS)]
        for name in ("local", *names):
            place = ["--worktree"] if name == "local" else ["--cluster", lab.address]
            sage.bash(name, "echo turn >> turns.txt; sleep $(cat)", "--workdir", ".", *place)
            sage.run("start", name)

        def batch(agents, wait):
            sends = [sage.popen("send", name, wait, "--json") for name in agents]
            sage.run("wait", *(json.loads(each.communicate()[0])["id"] for each in sends))

        lab.workers(1, "--slots", 1)
        first = seconds(lambda: sage.run("call", names[0], 0))
        yield from _one_turn(sage, "local", names[0], first)

        batch(names, 0)
        on_one = seconds(lambda: batch(names, WAIT))
        lab.workers(3, "--slots", 1)
        batch(names, 1)  # each worker gets its copy of the files
        on_four = seconds(lambda: batch(names, WAIT))
    yield Figure(
        f"{AGENTS} tasks that wait {WAIT} s, on four workers",
        f"{on_four:.1f} s ({on_one / on_four:.1f}x)",
        f"one worker {on_one:.1f} s",
        "3.5x",
        on_one >= 3.5 * on_four,
    )


def _one_turn(sage, local, remote, first, rounds=20):
    sage.run("call", local, 0)
    runners = [
        psutil.Process(int((sage.folder(name) / "run/runner").read_text()))
        for name in (local, remote)
    ]
    before = [_cpu(runner) for runner in runners]
    here, there = medians(
        lambda: sage.run("call", local, 0), lambda: sage.run("call", remote, 0), rounds=rounds
    )
    name, baseline = "a remote turn adds (500 files, one changed)", f"a local turn {ms(here)}"
    yield Figure(name, ms(there - here), baseline, "300 ms", there - here < 0.3)
    yield Figure("an agent's first remote turn adds", ms(first - here), baseline, "", True)

    here, there = ((_cpu(each) - then) / rounds for each, then in zip(runners, before, strict=True))
    yield Figure("CPU at home for a remote turn", ms(there), f"local {ms(here)}", "", True)
    here, there = (f"{(_own(each) + _own(each.parent())) / 2**20:.0f} MiB" for each in runners)
    yield Figure("memory at home for a remote agent", there, f"local {here}", "", True)


def _cpu(process):
    """With that of the children that it has reaped, such as git."""
    return sum(process.cpu_times()[:4])


def _own(process):
    """The memory that it shares with no other process."""
    return process.memory_full_info().uss
