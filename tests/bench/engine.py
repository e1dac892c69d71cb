"""The command's start-up, an idle runner, and a runner at full stream."""

import json
import subprocess
import sys
import time

import psutil

from tests.bench.figure import Figure, medians, ms, scratch, seconds

STREAM = """
from sage_core.runtime import events
KIND = "script"
async def start(agent): pass
async def inject(turn):
    async with turn.spawn(["cat", turn.prompt]) as child:
        async for line in child.json_lines():
            turn.emit(events.token(line["text"]))
"""
EVENTS = 500_000
IDLE = 30


def figures():
    with scratch() as sage:
        sage("create", "w")
        sage("start", "w")
        sage.ask("w", "warm")
        yield from _start_up(sage)
        yield from _idle(sage)
        yield _stream(sage)


def _start_up(sage):
    def bare():
        subprocess.run([sys.executable, "-c", "pass"], env=sage.env, capture_output=True)

    for command in (("status",), ("send", "w", "x")):
        python, ours = medians(bare, lambda command=command: sage.run(*command))
        yield Figure(
            f"`sage {command[0]}`",
            f"{ms(ours)} ({ours / python:.1f}x)",
            f"{ms(python)}, `python -c pass`",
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


def _stream(sage):
    (sage.home / "runtimes/stream.py").write_text(STREAM)
    (lines := sage.root / "lines").write_text('{"type":"delta","text":"word "}\n' * EVENTS)
    sage("create", "s", "-r", "stream")
    task = sage.ask("s", str(lines))
    assert len(task["output"]) == 5 * EVENTS
    rate = EVENTS / (task["finished_at"] - task["started_at"])
    with lines.open() as file:
        parsed = EVENTS / seconds(lambda: [json.loads(line) for line in file])
    return Figure(
        "token events through one runner",
        f"{rate:,.0f} a second",
        f"{parsed:,.0f}, `json.loads` alone",
        "50,000",
        rate > 50_000,
    )
