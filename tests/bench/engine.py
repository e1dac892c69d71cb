"""The command's start-up, and an idle runner."""

import subprocess
import sys
import time
from functools import partial

import psutil

from tests.bench.figure import Figure, medians, ms
from tests.support import tools
from tests.support.sage import scratch

IDLE = 30


def figures():
    with scratch() as sage:
        sage("create", "w")
        sage("start", "w")
        sage.ask("w", "warm")
        yield from _start_up(sage)
        yield from _idle(sage)


def _start_up(sage):
    """Without `site`, since an editable install's import hook would slow the baseline too."""
    python_c = partial(sage.run, "-S", "-c", program="python", env={"PYTHONPATH": str(tools.ROOT)})
    script = "import os; from sage_cli.main import main; main()"
    for command in (("status",), ("send", "w", "x")):
        python, ours = medians(partial(python_c, "import os"), partial(python_c, script, *command))
        yield Figure(
            f"`sage {command[0]}`",
            f"{ms(ours)} ({ours / python:.1f}x)",
            f"{ms(python)}, bare Python",
            "4x",
            ours < 4 * python,
        )


def _idle(sage):
    sage("wait", "w")
    runner = psutil.Process(int((sage.folder("w") / "run/runner").read_text()))
    resident, keeper = runner.memory_info().rss / 1e6, runner.parent().memory_full_info().uss / 1e6
    bare = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, env=sage.env)
    before = _cpu(runner)
    time.sleep(IDLE)
    share = (_cpu(runner) - before) / IDLE
    python = psutil.Process(bare.pid).memory_info().rss / 1e6
    bare.communicate(b"\n")
    measured = f"{resident:.1f} MB resident, and {keeper:.1f} MB private to its keeper"
    yield Figure(
        "idle runner: memory",
        measured,
        f"{python:.1f} MB, bare Python",
        "30 MB",
        resident + keeper < 30,
    )
    yield Figure("idle runner: CPU", f"{share:.3%} of a core", "", "0.1%", share < 0.001)


def _cpu(process):
    """Seconds on a core. Linux counts them more finely here than in `cpu_times`."""
    if sys.platform != "linux":
        return sum(process.cpu_times()[:2])
    with open(f"/proc/{process.pid}/schedstat") as stat:
        return int(stat.read().split()[0]) / 1e9
